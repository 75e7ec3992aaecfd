"""Reads and checks a sweep file, or a dict with the same keys."""

import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lit_alt.config.loading import override_layers, override_pairs
from lit_alt.config.parser import LARGEST_SEED
from lit_alt.config.yaml_files import read_layers
from lit_alt.errors import InputError, check_range, did_you_mean
from lit_alt.runs.identity import flatten
from lit_alt.sweep.grid import Experiment, as_text, expand
from lit_alt.utils.files import expand_home

Pairs = list[tuple[str, Any]]
Source = str | Path | Mapping[str, Any]

MOST_RUNS = 10_000
EXAMPLES = {
    "experiments": "[experiments/cifar10_dual.yaml]",
    "seeds": "[0, 1, 2]",
    "overrides": "{trainer.max_epochs: 30}",
    "grid": "{model.optimizer.lr: [0.1, 0.03]}",
}
SET_BY_THE_SWEEP = {
    "seed_everything": "Use `seeds:`, or --seeds.",
    "run_dir": "Use --out.",
    "config": "List the files under `experiments:`.",
    "print_config": "Use --dry_run.",
}


class SweepFile:
    """A sweep's experiments and seeds.

    With `extends:`, the lists are replaced, and `overrides` and `grid` merge key by key.
    """

    def __init__(self, source: Source, seeds: Sequence[int] | None, given: Pairs) -> None:
        """`seeds` and the overrides in `given` are the caller's, and replace the file's."""
        self.given = given
        self.path: Path | None = None  # A dict has none.
        if isinstance(source, Mapping):
            self.label, self._layers = "The dict", _layers_of(source)
        elif isinstance(source, str | os.PathLike):
            self.path = expand_home(source)
            self.label, self._layers = str(self.path), read_layers(self.path)
        else:
            raise InputError(f"Give a sweep file's path, or a dict, not a {type(source).__name__}.")
        self._check_keys()
        self._shared = [*_as_typed(self._items("overrides")), *given]
        grid = dict(self._items("grid"))
        if not all(values and isinstance(values, list) for values in grid.values()):
            raise self._wrong_shape("grid", "a list of values for each dotted key")
        _check_overrides(self._shared, given, grid)
        seeds, listed = self._list("seeds") if seeds is None else seeds, self._list("experiments")
        self._check_size(math.prod(map(len, (seeds, listed, *grid.values()))))

        self.seeds = list(seeds)
        if not self.seeds or not all(type(seed) is int for seed in self.seeds):
            raise self._wrong_shape("seeds", "a list of whole numbers")
        for seed in self.seeds:
            check_range("A sweep's seed", seed, 0, LARGEST_SEED)
        self._check_distinct("seed", self.seeds)
        entries = [self._files(entry) for entry in listed]
        self.experiments = list(expand(entries, grid))
        self._check_distinct("experiment", [experiment.name for experiment in self.experiments])

    def overrides(self, experiment: Experiment, seed: int) -> Pairs:
        """One run's overrides. The grid's come last, so that the run's name is true of it."""
        # A class goes before its arguments, since naming a class drops them.
        point = sorted(experiment.point.items(), key=lambda item: _depth(item[0]))
        return [*self._shared, *_as_typed(point), ("seed_everything", seed)]

    def contents(self) -> dict[str, Any]:
        """The whole sweep as one file would hold it, without the caller's overrides."""
        return {
            "experiments": self._list("experiments"),
            "seeds": self.seeds,
            "overrides": dict(self._items("overrides")),
            "grid": dict(self._items("grid")),
        }

    def _check_keys(self) -> None:
        keys = [str(key) for layer in self._layers for key in layer]
        unknown = [key for key in keys if key not in EXAMPLES]
        if "experiments" not in keys and {"data", "model"} & set(keys):
            raise InputError(
                f"{self.label} is an experiment, not a sweep. Run it with fit, "
                "or list it under `experiments:` in a sweep file."
            )
        for key in unknown:
            is_of_fit = key.partition(".")[0] in ("data", "model", "trainer", "bounds", "vars")
            hint = "Put it under `overrides:`." if is_of_fit else did_you_mean(key, EXAMPLES)
            raise InputError(f"{self.label}: {key} is not a key of a sweep. {hint}")

    def _check_size(self, runs: int) -> None:
        if runs > MOST_RUNS:
            count = f"{runs:,}" if runs < 10**15 else "over 10^15"
            raise InputError(
                f"{self.label} has {count} runs (experiments × grid values × seeds), and the limit "
                f"is {MOST_RUNS:,}. Use fewer values, or split it into several sweeps."
            )

    def _list(self, key: str) -> list[Any]:
        value = next((layer[key] for layer in reversed(self._layers) if key in layer), None)
        if not value or not isinstance(value, list):
            raise self._wrong_shape(key, "a list of one or more")
        return value

    def _items(self, key: str) -> list[tuple[str, Any]]:
        sections = [layer.get(key) or {} for layer in self._layers]
        if not all(isinstance(section, dict) for section in sections):
            raise self._wrong_shape(key, "`key: value` pairs")
        return [(str(name), value) for section in sections for name, value in section.items()]

    def _files(self, entry: Any) -> list[Path]:
        names = entry if isinstance(entry, list) else [entry]
        if not names or not all(isinstance(name, str) for name in names):
            raise self._wrong_shape("experiments", "files, or lists of files to merge")
        return [self._find(name) for name in names]

    def _find(self, name: str) -> Path:
        """Find a file, nearest first, so that a copy of `experiments/` uses its own files."""
        file = expand_home(name)
        if self.path and self.path.is_file():
            beside = self.path.resolve().parent
            for candidate in beside / file, beside.parent / file:
                if candidate.is_file():
                    return candidate
        try:
            read_layers(file)
        except InputError as error:
            if file.is_file():
                raise
            place = "neither beside it nor in" if self.path else "not in"
            raise InputError(
                f"{self.label} lists {name}, which is {place} the working folder. Correct the path."
            ) from error
        return file

    def _check_distinct(self, kind: str, values: Sequence[Any]) -> None:
        value, count = Counter(values).most_common(1)[0]
        if count > 1:
            raise InputError(
                f"{self.label}: the {kind} {value} comes up twice in the sweep. "
                "Remove one, or make them differ."
            )

    def _wrong_shape(self, key: str, shape: str) -> InputError:
        return InputError(f"{self.label}: {key} must hold {shape}. Write `{key}: {EXAMPLES[key]}`.")


def _layers_of(sweep: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A dict as plain data, after the layers of any files that it extends."""
    contents = dict(override_pairs(sweep))
    parents = contents.pop("extends", None) or []
    layers = []
    for parent in parents if isinstance(parents, list) else [parents]:
        layers += read_layers(Path(str(parent)))
    return [*layers, contents]


def _depth(key: str) -> int:
    if key == "model.param_groups":  # Another optimizer drops these, as it does the arguments.
        return _depth("model.optimizer.lr")
    return key.removesuffix(".class_path").count(".")


def _as_typed(pairs: Pairs) -> Pairs:
    """Values as text, like those of flags, so that the type of each key decides their meaning."""
    return [(key, as_text(value)) for key, value in pairs]


def _check_overrides(shared: Pairs, given: Pairs, grid: Mapping[str, Any]) -> None:
    for key in SET_BY_THE_SWEEP.keys() & {*dict(shared), *grid}:
        raise InputError(f"{key} cannot be set for the runs of a sweep. {SET_BY_THE_SWEEP[key]}")
    given_keys = {key for layer in override_layers(given) for key, _ in flatten(layer)}
    for key in given_keys & {key.replace("init_args.", "") for key in grid}:
        raise InputError(f"--{key} is a key of the sweep's grid. Change its values in the file.")
