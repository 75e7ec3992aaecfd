"""What submitit runs: a small process that looks after one `fit`.

`fit` gets a process of its own because DDP starts its other ranks by repeating the command line.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout
from submitit.helpers import Checkpointable

from lit_alt.errors import InputError
from lit_alt.sweep.plan import Run, SweepFolder

FIT = (sys.executable, "-m", "lit_alt", "fit")
POLL_S = 0.2
EXIT_GRACE_S = 25.0
REQUEUE_GRACE_S = 10.0
# Inherited by every run, these would make them all one run in W&B.
OF_ONE_WANDB_RUN = ("WANDB_RUN_ID", "WANDB_NAME", "WANDB_SWEEP_ID", "WANDB_SWEEP_PARAM_PATH")


class FitJob(Checkpointable):
    """Requeued, it does the same again, and `fit` resumes from its own checkpoint.

    Args:
        leash: A file that the sweep keeps locked. The run stops once the lock is free, which
            happens however the sweep ends. Without one, the run outlives the sweep.
    """

    def __init__(
        self, out: SweepFolder, run: Run, environment: Mapping[str, str], leash: Path | None = None
    ) -> None:
        out = SweepFolder(out.path.absolute())
        self.folder, self.log = out.of(run), out.log_of(run)
        self.command = [*FIT, *out.fit_arguments(run)]
        self.environment, self.leash = environment, leash

    def __call__(self) -> None:
        self.folder.path.mkdir(parents=True, exist_ok=True)
        # fit has a lock too, but takes it only after its imports, and fails if it must wait.
        turn = FileLock(self.folder.path / ".job.lock", timeout=0)
        while not self._is_abandoned():
            with suppress(Timeout), turn:
                if self.folder.is_finished():
                    return
                if not self._is_being_trained():
                    self._fit()
                    return
            time.sleep(POLL_S)

    def _fit(self) -> None:
        inherited = {key: os.environ[key] for key in os.environ if key not in OF_ONE_WANDB_RUN}
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                self.command,
                env={**inherited, **self.environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        try:
            while process.poll() is None and not self._is_abandoned():
                time.sleep(POLL_S)
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(EXIT_GRACE_S)
            process.kill()
        status = process.wait()
        if status < 0:  # As when memory runs out. The log would just break off.
            with self.log.open("a") as note:
                print(
                    f"\nfit was ended by signal {-status}: {signal.strsignal(-status)}", file=note
                )
        if not self.leash and status in (-signal.SIGUSR2, -signal.SIGTERM, 128 + signal.SIGTERM):
            # SLURM signals fit as well. Stay for the signal on which submitit requeues this job.
            time.sleep(REQUEUE_GRACE_S)
        if status:
            raise subprocess.CalledProcessError(status, self.command)

    def _is_being_trained(self) -> bool:
        """By a `fit` that someone started by hand, or whose job was killed."""
        with suppress(InputError), self.folder.locked():
            return False
        return True

    def _is_abandoned(self) -> bool:
        if self.leash:
            with suppress(Timeout), FileLock(self.leash, timeout=0):
                return True
        return False
