"""What submitit runs on a cluster's node: a small process that looks after one `fit`."""

import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress

from submitit.helpers import Checkpointable

from lit_alt.config.resolved import Config
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.manifest import SweepFolder
from lit_alt.sweep.job import (
    EXIT_GRACE_S,
    POLL_S,
    fit_command,
    fit_environment,
    note_signal,
    own_modules,
    take_turn,
)

REQUEUE_GRACE_S = 10.0


class FitJob(Checkpointable):
    """Trains one run. If it is requeued it does the same again, and `fit` resumes."""

    def __init__(self, out: SweepFolder, run: Config, environment: Mapping[str, str]) -> None:
        self.folder = RunFolder(run.folder.path.absolute())
        self.command = [sys.executable, "-m", *fit_command(out, run)]
        self.environment = own_modules() | dict(environment)

    def __call__(self) -> None:
        while not (turn := take_turn(self.folder)):
            time.sleep(POLL_S)
        try:
            status = 0 if self.folder.is_finished() else self._fit()
        finally:
            turn.release()
        if status in (-signal.SIGUSR2, -signal.SIGTERM, 128 + signal.SIGTERM):
            # SLURM signals fit as well. Stay for the signal on which submitit requeues this job.
            time.sleep(REQUEUE_GRACE_S)
        if status:
            raise subprocess.CalledProcessError(status, self.command)

    def _fit(self) -> int:
        with self.folder.log.open("ab") as log:
            process = subprocess.Popen(
                self.command,
                env=fit_environment(self.environment),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        try:
            process.wait()
        finally:  # submitit exits from its signal handler, once it has requeued the job.
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(EXIT_GRACE_S)
            process.kill()
        note_signal(self.folder.log, process.wait())
        return process.returncode
