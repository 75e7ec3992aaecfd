"""The settings that vary over a grid of runs, and how each alone would order the runs."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from lit_alt.runs.identity import Settings, digest, is_under
from lit_alt.study.row_names import value_of
from lit_alt.utils.grouping import partition

CLASS_SECTIONS = "model.regularizer", "model.backbone", "model.optimizer"
# Where one of these is null, the run has all the images.
SIZES = "data.train_size", "data.labelled_size"


class Factor(NamedTuple):
    """A setting that varies, or several that vary together.

    `levels` numbers each run's value of it. `numbers` holds the values, if they are numbers.
    """

    name: str
    levels: list[int]
    numbers: list[float] | None

    def as_measure(self, gaps: Sequence[float]) -> list[float] | None:
        """Return a value for each run that orders the runs by this setting alone.

        Values that are no numbers are ordered by their mean gap. That needs several runs of each,
        or the order would be that of the gaps themselves.
        """
        if self.numbers:
            return self.numbers
        by_level = partition(range(len(gaps)), lambda run: self.levels[run])
        if min(map(len, by_level)) < 2:
            return None
        means = {self.levels[runs[0]]: fmean(gaps[run] for run in runs) for runs in by_level}
        return [means[level] for level in self.levels]


def factors_of(runs: Sequence[Settings]) -> list[Factor]:
    """Return each setting that varies between runs.

    Where the class varies, it counts as one setting with its arguments. So do settings that always
    change together. Those under `bounds` change no network, and do not count.
    """
    keys = list(dict.fromkeys(key for run in runs for key in run if not is_under(key, ("bounds",))))
    parts = {key: [key] for key in keys}
    for section in CLASS_SECTIONS:
        if len({run.get(f"{section}.class_path") for run in runs}) > 1:
            own = [key for key in keys if is_under(key, (section,))]
            parts = {name: part for name, part in parts.items() if name not in own} | {section: own}
    names_by_levels = defaultdict(list)
    for name, own in parts.items():
        values = [digest([run.get(key) for key in own]) for run in runs]
        if len(set(values)) > 1:
            names_by_levels[tuple(map(values.index, values))].append(name)
    return [
        Factor(" with ".join(names), list(levels), _numbers(runs, names))
        for levels, names in names_by_levels.items()
    ]


def size_in(settings: Settings, key: str) -> Any:
    """Return a setting's value, with infinity for a number of images that has no limit."""
    value = value_of(settings, key)
    return math.inf if value is None and key in SIZES else value


def _numbers(runs: Sequence[Settings], keys: Sequence[str]) -> list[float] | None:
    """The runs' values of the first of these keys that is a number in them all."""
    for key in keys:
        values = [size_in(run, key) for run in runs]
        if all(isinstance(value, int | float) for value in values):
            return values
    return None
