"""How a run of a sweep is started, here or on SLURM: its command, its variables and its turn.

`fit` gets a process of its own because DDP starts its other ranks by repeating the command line.
"""

import os
import signal
import sys
from collections.abc import Mapping
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from lit_alt.config.resolved import Config
from lit_alt.errors import InputError
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.manifest import SweepFolder
from lit_alt.utils.openmp import waiting_defaults

FIT = ("lit_alt", "fit")  # What follows `python -m`.
POLL_S = 0.2
EXIT_GRACE_S = 25.0
# Inherited by every run, these would make them all one run in W&B.
OF_ONE_WANDB_RUN = ("WANDB_RUN_ID", "WANDB_NAME", "WANDB_SWEEP_ID", "WANDB_SWEEP_PARAM_PATH")
# Lightning leaves these in a script that has used several devices. A run would join its ranks.
OF_ONE_RANK = ("LOCAL_RANK", "NODE_RANK", "MASTER_PORT", "WORLD_SIZE")


def fit_command(out: SweepFolder, run: Config) -> list[str]:
    """The module that trains a run of the sweep, and its arguments."""
    path = run.folder.path.absolute()
    return [*FIT, f"--config={out.config_file(path.name).absolute()}", f"--run_dir={path}"]


def fit_environment(added: Mapping[str, str]) -> dict[str, str]:
    """This process's variables, without those that belong to one run, and with the added ones."""
    dropped = {*OF_ONE_WANDB_RUN, *OF_ONE_RANK}
    inherited = {name: value for name, value in os.environ.items() if name not in dropped}
    return {**inherited, **waiting_defaults(inherited), **added}


def own_modules() -> dict[str, str]:
    """The variable with which another process can import what this script can."""
    own = [path for path in sys.path if path and not path.startswith((sys.prefix, sys.base_prefix))]
    return {"PYTHONPATH": os.pathsep.join(own)}


def thread_limits(threads: int) -> dict[str, str]:
    return dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(max(threads, 1)))


def take_turn(folder: RunFolder) -> BaseFileLock | None:
    """Reserve a run's folder until the returned lock is released, or return None if it is in use.

    `fit` has a lock too, but takes it only after its imports, and fails if it must wait.
    """
    folder.path.mkdir(parents=True, exist_ok=True)
    turn = FileLock(folder.path / ".job.lock", timeout=0)
    try:
        turn.acquire()
        with folder.locked():  # A `fit` that was started by hand, or whose job was killed, has it.
            return turn
    except (Timeout, InputError):
        turn.release()
        return None


def note_signal(log: Path, status: int) -> None:
    """Name the signal that ended a run, as when memory ran out. Its log would just break off."""
    if status < 0:
        with log.open("a") as note:
            print(f"\nfit was ended by signal {-status}: {signal.strsignal(-status)}", file=note)
