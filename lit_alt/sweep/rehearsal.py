"""Tries a step of each experiment on this machine, which may be unable to train it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from lightning.pytorch.plugins.environments import LightningEnvironment

from lit_alt.config.resolved import Config
from lit_alt.data import ImageDataModule, Split
from lit_alt.data.benchmarks import Benchmark
from lit_alt.runs.identity import digest, flatten
from lit_alt.sweep.planning import Sweep, checking, with_bar
from lit_alt.training.build import instantiate, make_data
from lit_alt.training.cost import images_trained_on
from lit_alt.training.process import contained
from lit_alt.training.trainer import build_trainer
from lit_alt.training.trial import try_parts
from lit_alt.utils.text_table import aligned

# The keys whose fractional values do not change the amount of work.
TUNED = re.compile(r"model\.(?!backbone\.(?!dropout))|bounds\.|data\.label_noise")


def rehearse(sweep: Sweep) -> str:
    """Try the experiments, and return a table of their runs and floating-point operations."""
    experiments = {run.name: run for run in sweep.runs}
    kinds, to_try = _choose_trials(experiments.values())
    operations = {}
    for name in with_bar([name for name in experiments if name in to_try], "Trying a step"):
        with checking(name):
            operations[kinds[name]] = _operations(experiments[name])
    cost = {name: operations[kind] for name, kind in kinds.items()}
    runs, left = (Counter(run.name for run in part) for part in (sweep.runs, sweep.unfinished()))
    rows = [[name, count, count - left[name], f"{cost[name]:.1e}"] for name, count in runs.items()]
    lines = aligned([["experiment", "runs", "finished", "FLOPs a run"], *rows])
    total, to_do = (sum(cost[name] for name in part.elements()) for part in (runs, left))
    count = "1 run" if runs.total() == 1 else f"{runs.total()} runs"
    summary = f"{count}, {total:.1e} floating-point operations of training"
    remaining = f"; {left.total()} to go, at most {to_do:.1e}" if left != runs else ""
    return "\n".join([*lines, f"{summary}{remaining}."])


def _choose_trials(runs: Iterable[Config]) -> tuple[dict[str, str], set[str]]:
    """Return the kind of each experiment, and the names of those to try.

    Experiments of one kind do the same work: they differ only in rates and weights. One of each
    kind is tried. So are the least and the greatest of each such number, which a class may refuse.
    """
    kinds, values = {}, defaultdict[Any, dict[str, float]](dict)
    for run in runs:
        settings = dict(flatten(run.settings), seed_everything=None)
        for key, value in settings.items():
            if isinstance(value, float) and TUNED.match(key):
                owner = settings.get(f"{key.rpartition('.')[0]}.class_path")
                values[owner, key][run.name] = value
                # A weight of 0 may spare a pass, and a mixup above 0 changes the labels.
                settings[key] = key.startswith("model.optimizer.") or bool(value)
        kinds[run.name] = digest(settings)
    first_of_kind: dict[str, str] = {}
    for name, kind in kinds.items():
        first_of_kind.setdefault(kind, name)
    to_try = set(first_of_kind.values())
    for by_name in values.values():
        for extreme in min(by_name.values()), max(by_name.values()):
            holders = [name for name, value in by_name.items() if value == extreme]
            if to_try.isdisjoint(holders):
                to_try.add(holders[0])
    return kinds, to_try


@contained()
def _operations(run: Config) -> float:
    data, model, bounds, arguments = instantiate(run, data=_without_download(make_data(run)))
    if run.may_use_gpu:
        arguments["accelerator"] = "cpu"  # A cluster's login node has no GPU.
    # The runs are not part of any SLURM job that this command is in.
    arguments["plugins"] = arguments["plugins"] or [LightningEnvironment()]
    trainer = build_trainer(arguments, [bounds], logger=None)
    data.prepare_data()
    return try_parts(model, data, trainer) * images_trained_on(trainer, data)


def _without_download(data: ImageDataModule) -> ImageDataModule:
    if isinstance(data, Benchmark) and not (data.root.is_file() or data.is_under_root()):
        data.__class__ = type(type(data).__name__, (_BlackImages, type(data)), {})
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
