"""Tells a rank that is gone from one that is slow, which a timeout on collectives cannot."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress

import torch.distributed as dist

BEAT_INTERVAL_S = 1.0
MOST_MISSED_BEATS = 30
FINISHED = "-1"


class Heartbeat:
    """Each rank counts up in the job's store from a thread, and watches the others' counts.

    Time is counted in this process's own ticks, so a job that is suspended as a whole survives.
    """

    def __init__(self, rank: int, world_size: int, on_tick: Callable[[list[int]], None]) -> None:
        """`on_tick` is called from a thread, with the ranks that have fallen silent."""
        self._rank = rank
        self._world_size = world_size
        self._on_tick = on_tick
        self._tick = 0
        self._last_heard: dict[int, int] = {}
        self._finished = False
        self._stopping = threading.Event()
        # Two threads, because a call to a store whose machine has vanished never returns.
        self._threads = [threading.Thread(target=f, daemon=True) for f in (self._beat, self._watch)]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self, finished: bool) -> None:
        """Unless this rank has `finished`, the others will take its silence for a failure."""
        self._finished = finished
        self._stopping.set()
        for thread in self._threads:
            thread.join(5 * BEAT_INTERVAL_S)

    def _watch(self) -> None:
        while not self._stopping.wait(BEAT_INTERVAL_S):
            self._tick += 1
            oldest = self._tick - MOST_MISSED_BEATS
            silent = [rank for rank, tick in self._last_heard.copy().items() if tick < oldest]
            # A rank that cannot hear itself has lost the store, which is on rank 0's machine.
            self._on_tick([0] if self._rank in silent else sorted(silent))

    def _beat(self) -> None:
        # torchrun's store is there from the start. Otherwise it comes with the process group.
        while not (os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True" or _ranks_have_met()):
            if self._stopping.wait(BEAT_INTERVAL_S):
                return
        self._last_heard[self._rank] = self._tick
        with suppress(dist.DistError):  # The silence that follows is the report.
            store, counts = _job_store(), [0] * self._world_size
            while True:
                counts = [self._listen(store, rank, count) for rank, count in enumerate(counts)]
                if self._stopping.wait(BEAT_INTERVAL_S):
                    break
            if self._finished:
                store.set(str(self._rank), FINISHED)
                store.add(str(self._rank), 0)  # Unlike set, this waits for an answer.

    def _listen(self, store: dist.Store, rank: int, previous: int) -> int:
        count = store.add(str(rank), int(rank == self._rank))
        if count < 0:
            self._last_heard.pop(rank, None)
        elif count != previous:
            self._last_heard[rank] = self._tick
        elif _ranks_have_met():  # Until then, one that has never beaten may still be importing.
            self._last_heard.setdefault(rank, self._tick)
        return count


def _ranks_have_met() -> bool:
    return dist.is_initialized() and "MASTER_PORT" in os.environ


def _job_store() -> dist.Store:
    """Connect to the job's store. PyTorch's own connection is held by any call that waits."""
    store = dist.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    return dist.PrefixStore(f"lit_alt/heartbeat/{attempt}", store)
