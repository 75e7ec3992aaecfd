"""Keeps the ranks of a job together: they begin each call together, and if one fails all end.

Lightning starts the other ranks by running the program again, so each of them makes every call.
The process group lasts for one call, and between calls each process is an ordinary program.
"""

import atexit
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import torch.distributed as dist
from lightning.pytorch import Trainer
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from lit_alt.errors import InputError, RunError
from lit_alt.training.heartbeat import Heartbeat
from lit_alt.utils.lightning_fixes import (
    cluster_of,
    skip_closing_the_group_at_exit,
    take_launched_processes,
)

LAUNCHER_PID = "LIT_ALT_LAUNCHER_PID"
EXIT_GRACE_S = 30.0
POLL_S = 0.1
GLOO_LOST_A_PEER = re.compile(r"gloo.*(by peer|Broken pipe)")
REMEDY = "Its own output may say why. Repeat the command to go on from the last checkpoint."


@dataclass
class _Job:
    """What the ranks keep from one call to the next. They have a `store` once they have met."""

    launched: list["subprocess.Popen[bytes]"] = field(default_factory=list)
    store: Any = None
    backend: str = ""
    rank: int = 0
    world_size: int = 1
    calls: int = 0
    failed: bool = False

    def meet_again(self, world_size: int) -> None:
        """Wait for as long as the slowest rank needs to reach this call, and form a new group."""
        if world_size != self.world_size:
            raise InputError(
                f"This script already runs as {self.world_size} ranks, and cannot change to "
                f"{world_size}. Keep trainer.devices the same, or use another script."
            )
        self.calls += 1
        self.store.set(self.arrival(self.calls, self.rank), "")
        everyone = [self.arrival(self.calls, rank) for rank in range(world_size)]
        self.wait_until(lambda: self.store.check(everyone))
        store = dist.PrefixStore(f"lit_alt/group/{self.calls}", self.store)
        dist.init_process_group(self.backend, store=store, rank=self.rank, world_size=world_size)

    def part(self, trainer: Trainer) -> None:
        """End the group on all ranks at once, as NCCL requires, and keep its store."""
        self.store = self.store or dist.distributed_c10d._get_default_store()
        self.backend, self.rank = dist.get_backend(), trainer.global_rank
        self.world_size = trainer.world_size
        dist.destroy_process_group()

    def wait_until(self, ready: Callable[[], bool]) -> None:
        with suppress(dist.DistError):  # The store has ended with rank 0.
            while all(process.poll() is None for process in self.launched):
                if ready():
                    return
                time.sleep(POLL_S)
        raise RunError("Another rank has left the script. Every rank must make the same calls.")

    @staticmethod
    def arrival(call: int, rank: int) -> str:
        return f"lit_alt/arrival/{call}/{rank}"


_job = _Job()


@contextmanager
def ranks_end_together(trainer: Trainer) -> Iterator[None]:
    """Wrap a call that uses the Trainer, so that it leaves no rank waiting and no group open."""
    if _job.failed:
        raise RunError("An earlier call failed on several devices. Start the script again.")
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

    callers_group = dist.is_initialized()
    if _job.store and not callers_group:
        _job.meet_again(trainer.world_size)
    heartbeat = Heartbeat(trainer.global_rank, trainer.world_size, end_if_alone)
    heartbeat.start()
    try:
        yield
        trainer.strategy.barrier()  # No rank goes on until rank 0 has written the results.
    except BaseException as error:
        heartbeat.stop(finished=False)
        end_launched_ranks(trainer)
        skip_closing_the_group_at_exit()
        _job.failed = dist.is_initialized() and not callers_group
        if isinstance(error, RuntimeError) and GLOO_LOST_A_PEER.search(str(error)):
            raise RunError(f"Another rank has ended. {REMEDY}") from error
        raise
    finally:
        if not launcher:
            os.environ.pop(LAUNCHER_PID, None)
    heartbeat.stop(finished=True)
    _job.launched += take_launched_processes(trainer)
    if dist.is_initialized() and not callers_group:
        _job.part(trainer)


def leave_to_first_rank(trainer: Trainer, is_finished: Callable[[], bool]) -> None:
    """In a script that runs as several ranks, wait while rank 0 trains a run on one device."""
    if trainer.world_size == 1 and _job.rank:
        moved_on = [_job.arrival(_job.calls + 1, 0)]
        _job.wait_until(lambda: is_finished() or _job.store.check(moved_on))


def end_launched_ranks(trainer: Trainer) -> None:
    """Kill the processes that Lightning's launcher started from this one, if there are any."""
    if trainer.world_size > 1:
        _job.launched += take_launched_processes(trainer)
        _end_launched(grace_s=0)


@atexit.register
def _end_launched(grace_s: float = EXIT_GRACE_S) -> None:
    for process in _job.launched:
        with suppress(subprocess.TimeoutExpired):
            process.wait(grace_s)
        process.kill()
    for process in _job.launched:
        with suppress(subprocess.TimeoutExpired):
            process.wait(EXIT_GRACE_S)


def cluster_plugins() -> list[ClusterEnvironment]:
    """In a SLURM job of one process, have Lightning start the ranks. It would expect srun to."""
    without_srun = os.environ.get("ENVIRONMENT") == "BATCH" and "SLURM_STEP_ID" not in os.environ
    alone = os.environ.get("SLURM_NTASKS") == "1" or without_srun
    return [LightningEnvironment()] if alone and not TorchElasticEnvironment.detect() else []


def check_launcher_agrees(trainer: Trainer) -> None:
    """Refuse a Trainer with fewer or more ranks than torchrun or srun has started."""
    if TorchElasticEnvironment.detect():
        name, ranks, hint = "torchrun", int(os.environ.get("WORLD_SIZE", 1)), ""
        local = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    elif isinstance(cluster_of(trainer), SLURMEnvironment):
        name, ranks = "srun", int(os.environ.get("SLURM_NTASKS", 1))
        local = max(ranks // int(os.environ.get("SLURM_NNODES", 1)), 1)
        hint = " If each task is a run of its own, set SLURM_NTASKS=1 for it."
    else:
        return
    if ranks != trainer.num_devices * trainer.num_nodes:
        raise InputError(
            f"{name} started {ranks} ranks, {local} on this node. "
            f"Add --trainer.devices {local} --trainer.num_nodes {ranks // local}.{hint}"
        )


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
    """Exit from a thread, since no exception can reach a main thread that is in a collective."""
    try:
        end_launched_ranks(trainer)
        print(f"\nerror: {cause} {REMEDY}", file=sys.stderr, flush=True)
    finally:
        os._exit(1)
