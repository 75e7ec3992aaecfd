"""The benchmarks' default setting, their clock, and their fresh processes."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

import torch
from lightning.pytorch import Callback

from lit_alt.cli.flags import parse_flags
from lit_alt.config.loading import load_config
from lit_alt.training.build import Parts, build

Result = TypeVar("Result")

# Flags that a benchmark does not know go to `fit`, after these.
SETTING = (
    "--config=experiments/cifar100_dual.yaml",
    "--model.backbone.depth=16",
    "--model.backbone.width=1",
    "--bounds.every_n_epochs=0",
    "--trainer.enable_progress_bar=false",
)


class Stopwatch(Callback):
    """Times `steps` steps, after `warm_up` that it leaves out."""

    def __init__(self, warm_up: int, steps: int) -> None:
        self.marks, self.total = (warm_up, warm_up + steps), warm_up + steps
        self.done = 0
        self.times: list[float] = []

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self.done += 1
        if self.done in self.marks:
            self.times.append(now())

    @property
    def steps_per_second(self) -> float:
        if len(self.times) < 2:
            raise SystemExit(f"An epoch has only {self.done} steps. Lower --steps.")
        return (self.marks[1] - self.marks[0]) / (self.times[1] - self.times[0])


def now() -> float:
    """The time once the device has done all that it was asked to."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def peak_host_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def in_new_process(function: Callable[..., Result], *arguments: Any) -> Result:
    """So that no run inherits another's memory, allocator settings or compiled code."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def parts_of(flags: list[str]) -> Parts:
    """What `fit` would build from these flags."""
    parsed = parse_flags(flags)
    return build(load_config(parsed.files, parsed.overrides))
