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

from lit_alt.config.resolved import Config
from lit_alt.errors import InputError
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.manifest import SweepFolder

FIT = (sys.executable, "-m", "lit_alt", "fit")
POLL_S = 0.2
EXIT_GRACE_S = 25.0
REQUEUE_GRACE_S = 10.0
# Inherited by every run, these would make them all one run in W&B.
OF_ONE_WANDB_RUN = ("WANDB_RUN_ID", "WANDB_NAME", "WANDB_SWEEP_ID", "WANDB_SWEEP_PARAM_PATH")
# Lightning leaves these in a script that has used several devices. A run would join its ranks.
OF_ONE_RANK = ("LOCAL_RANK", "NODE_RANK", "MASTER_PORT", "WORLD_SIZE")


def fit_arguments(out: SweepFolder, run: Config) -> list[str]:
    """The flags with which `fit` trains a run of the sweep."""
    path = run.folder.path.absolute()
    return [f"--config={out.config_file(path.name).absolute()}", f"--run_dir={path}"]


class FitJob(Checkpointable):
    """Trains one run. If it is requeued it does the same again, and `fit` resumes.

    Args:
        sweep_lock: A file that the sweep keeps locked. The run stops once the lock is free, which
            happens however the sweep ends. Without one, the run outlives the sweep.
    """

    def __init__(
        self,
        out: SweepFolder,
        run: Config,
        environment: Mapping[str, str],
        sweep_lock: Path | None = None,
    ) -> None:
        self.folder = RunFolder(run.folder.path.absolute())
        self.log, self.command = self.folder.log, [*FIT, *fit_arguments(out, run)]
        # A script's own modules must be importable in the run's process too.
        own = [path for path in sys.path if not path.startswith((sys.prefix, sys.base_prefix))]
        self.environment = {"PYTHONPATH": os.pathsep.join(filter(None, own)), **environment}
        self.sweep_lock = sweep_lock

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
        dropped = {*OF_ONE_WANDB_RUN, *OF_ONE_RANK}
        inherited = {key: os.environ[key] for key in os.environ.keys() - dropped}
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
        if not self.sweep_lock and status in (
            -signal.SIGUSR2,
            -signal.SIGTERM,
            128 + signal.SIGTERM,
        ):
            # SLURM signals fit as well. Stay for the signal on which submitit requeues this job.
            time.sleep(REQUEUE_GRACE_S)
        if status:
            raise subprocess.CalledProcessError(status, self.command)

    def _is_being_trained(self) -> bool:
        """Whether a `fit` holds the folder: one started by hand, or whose job was killed."""
        with suppress(InputError), self.folder.locked():
            return False
        return True

    def _is_abandoned(self) -> bool:
        if self.sweep_lock:
            with suppress(Timeout), FileLock(self.sweep_lock, timeout=0):
                return True
        return False
