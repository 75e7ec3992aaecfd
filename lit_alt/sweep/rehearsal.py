"""Tries a step of each experiment on this machine, which may be unable to train it."""

from collections import Counter
from typing import Any

import torch
from lightning.pytorch.plugins.environments import LightningEnvironment

from lit_alt.config.resolved import Config
from lit_alt.data import ImageDataModule, Split
from lit_alt.data.benchmarks import Benchmark
from lit_alt.sweep.planning import Sweep, checking, with_bar
from lit_alt.training.build import instantiate
from lit_alt.training.cost import images_trained_on
from lit_alt.training.process import contained
from lit_alt.training.trainer import build_trainer
from lit_alt.training.trial import try_parts


def rehearse(sweep: Sweep) -> str:
    """Try each experiment, and return a table of its runs and their floating-point operations."""
    cost = {}
    for name, run in with_bar({run.name: run for run in sweep.runs}.items(), "Trying a step"):
        with checking(name):
            cost[name] = _operations(run)
    runs, left = (Counter(run.name for run in part) for part in (sweep.runs, sweep.unfinished()))
    width = max(len(name) for name in (*runs, "experiment"))
    lines = [f"{'experiment':<{width}}  runs  finished  FLOPs a run"] + [
        f"{name:<{width}}  {count:>4}  {count - left[name]:>8}  {cost[name]:>11.1e}"
        for name, count in runs.items()
    ]
    total, to_do = (sum(cost[name] for name in part.elements()) for part in (runs, left))
    count = "1 run" if runs.total() == 1 else f"{runs.total()} runs"
    summary = f"{count}, {total:.1e} floating-point operations of training"
    remaining = f"; {left.total()} to go, at most {to_do:.1e}" if left != runs else ""
    return "\n".join([*lines, f"{summary}{remaining}."])


@contained()
def _operations(run: Config) -> float:
    data, model, bounds, arguments = instantiate(run, _without_download)
    if run.may_use_gpu:
        arguments["accelerator"] = "cpu"  # A cluster's login node has no GPU.
    # The runs are not part of any SLURM job that this command is in.
    arguments["plugins"] = arguments["plugins"] or [LightningEnvironment()]
    trainer = build_trainer(arguments, [bounds], logger=None)
    data.prepare_data()
    return try_parts(model, data, trainer) * images_trained_on(trainer, data)


def _without_download(data_class: type[ImageDataModule], **arguments: Any) -> ImageDataModule:
    data = data_class(**arguments)
    if isinstance(data, Benchmark) and not (data.root.is_file() or data.is_under_root()):
        return type(data_class.__name__, (_BlackImages, data_class), {})(**arguments)
    return data


class _BlackImages(Benchmark):
    """Black images in the official numbers, with which sizes are checked before any download."""

    def prepare_data(self) -> None:
        pass

    def read(self) -> tuple[Split, Split]:
        black = torch.zeros(self.image_shape, dtype=torch.uint8)
        train, test = (
            Split(black.expand(size, *black.shape), torch.arange(size) % self.num_classes)
            for size in self.official_sizes
        )
        return train, test
