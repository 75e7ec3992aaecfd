"""When one rank ends, all do: soon, with a short message, and with no process left behind."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lightning.pytorch import Trainer

from lit_alt.errors import InputError, RunError
from lit_alt.training.heartbeat import Heartbeat

LAUNCHER_PID = "LIT_ALT_LAUNCHER_PID"
EXIT_GRACE_S = 30.0
GLOO_LOST_A_PEER = re.compile(r"gloo.*(by peer|Broken pipe)")
REMEDY = "Its own output may say why. Repeat the command to go on from the last checkpoint."


@contextmanager
def ranks_end_together(trainer: Trainer) -> Iterator[None]:
    if trainer.world_size == 1:
        yield
        return
    # Lightning's launcher watches the ranks that it starts, but they don't watch it.
    launcher = os.environ.get(LAUNCHER_PID) if trainer.local_rank and os.name == "posix" else None
    if "LOCAL_RANK" not in os.environ:
        os.environ[LAUNCHER_PID] = str(os.getpid())

    def end_if_alone(silent: list[int]) -> None:
        if launcher and os.getppid() != int(launcher):
            _end_now(trainer, "The process that started this rank has ended.")
        if silent:
            _end_now(trainer, f"Rank {silent[0]} has ended, or no longer answers.")

    heartbeat = Heartbeat(trainer.global_rank, trainer.world_size, end_if_alone)
    heartbeat.start()
    finished = False
    try:
        yield
        finished = True
    except RuntimeError as error:
        if GLOO_LOST_A_PEER.search(str(error)):
            raise RunError(f"Another rank has ended. {REMEDY}") from error
        raise
    finally:
        heartbeat.stop(finished)
        end_launched_ranks(trainer, EXIT_GRACE_S if finished else 0)
        os.environ.pop(LAUNCHER_PID, None)


def end_launched_ranks(trainer: Trainer, grace_s: float = 0) -> None:
    """End the processes that Lightning's launcher started from this one, if there are any."""
    watched: list[subprocess.Popen[bytes]] = getattr(trainer.strategy.launcher, "procs", [])
    # Lightning answers the death of a process in this list with SIGKILL to this one, which would
    # lose its message and its exit status.
    processes, watched[:] = list(watched), []
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(grace_s)
        process.kill()
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(EXIT_GRACE_S)


def check_relaunchable(trainer: Trainer) -> None:
    """Refuse several devices where Lightning cannot start ranks by running this program again."""
    cluster = getattr(trainer.strategy, "cluster_environment", None)
    if trainer.world_size == 1 or (cluster and cluster.creates_processes_externally):
        return
    if hasattr(sys, "ps1") or not hasattr(sys.modules["__main__"], "__file__"):
        raise InputError(
            "Several devices cannot be used from a notebook or an interactive session. "
            "Call lit_alt from a script, use the command line, or set trainer.devices to 1."
        )


def _end_now(trainer: Trainer, cause: str) -> None:
    """The main thread may be waiting in a collective, where no exception can reach it."""
    try:
        end_launched_ranks(trainer)
        print(f"\nerror: {cause} {REMEDY}", file=sys.stderr, flush=True)
    finally:
        os._exit(1)
