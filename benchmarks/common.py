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
    """Times `steps` steps after `warm_up`, and then the held-out pass after its first batch."""

    def __init__(self, warm_up: int, steps: int) -> None:
        self.warm_up, self.steps, self.total = warm_up, steps, warm_up + steps
        self.done = 0
        self.times: dict[int, float] = {}  # By the number of steps done.
        self.heldout_images, self.heldout_start, self.heldout_s = 0, 0.0, 0.0

    def on_train_start(self, *_: Any) -> None:
        self.times[0] = now()

    def on_train_batch_end(self, trainer: Any = None, *_: Any, **__: Any) -> None:
        self.done += 1
        if self.done in (1, self.warm_up, self.total):
            self.times[self.done] = now()
        if trainer and self.done == self.total:
            trainer.should_stop = True

    def on_validation_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, *_: Any, **__: Any
    ) -> None:
        if self.heldout_start:
            self.heldout_images += len(outputs)
            self.heldout_s = now() - self.heldout_start
        else:
            self.heldout_start = now()

    @property
    def step_s(self) -> float:
        if self.total not in self.times:
            raise SystemExit(f"An epoch has only {self.done} steps. Lower --steps.")
        return (self.times[self.total] - self.times[self.warm_up]) / self.steps


def now() -> float:
    """Return the time, once the device has done all that it was asked to."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def peak_host_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def in_new_process(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call the function so that it inherits no memory, allocator settings or compiled code."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def parts_of(flags: list[str]) -> Parts:
    """Build what `fit` would from these flags."""
    parsed = parse_flags(flags)
    return build(load_config(parsed.files, parsed.overrides))
