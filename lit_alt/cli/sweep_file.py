"""Reads and checks a sweep file."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from lit_alt.cli.config_files import read_layers
from lit_alt.cli.flags import parse_flags
from lit_alt.cli.suggestions import did_you_mean
from lit_alt.errors import InputError
from lit_alt.files import expand_home
from lit_alt.reporting.settings import flatten
from lit_alt.sweep.grid import Experiment, as_text, expand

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
    """With `extends:`, the lists are replaced, and `overrides` and `grid` merge key by key."""

    def __init__(self, path: Path, seeds: list[int] | None, flags: Sequence[str]) -> None:
        """`seeds` and `flags` are the command line's."""
        self.path, self._layers = path, read_layers(path)
        self._check_keys()
        self.seeds = seeds or self._list("seeds")
        if not all(type(seed) is int for seed in self.seeds):
            raise self._wrong_shape("seeds", "a list of whole numbers")
        self._check_distinct("seed", self.seeds)

        self._shared = [*_flags(self._items("overrides")), *flags]
        grid = dict(self._items("grid"))
        if not all(values and isinstance(values, list) for values in grid.values()):
            raise self._wrong_shape("grid", "a list of values for each dotted key")
        _check_flags(self._shared, flags, grid)
        entries = [self._files(entry) for entry in self._list("experiments")]
        self.experiments = list(expand(entries, grid))
        self._check_distinct("experiment", [experiment.name for experiment in self.experiments])

    def fit_arguments(self, experiment: Experiment, seed: int) -> list[str]:
        """The grid's values come last, so that a run's name is always true of it."""
        return [
            *(f"--config={file}" for file in experiment.files),
            *self._shared,
            # A class before its arguments, which naming it would drop.
            *_flags(sorted(experiment.point.items(), key=lambda item: _depth(item[0]))),
            f"--seed_everything={seed}",
        ]

    def _check_keys(self) -> None:
        keys = [str(key) for layer in self._layers for key in layer]
        unknown = [key for key in keys if key not in EXAMPLES]
        if "experiments" not in keys and {"data", "model"} & set(keys):
            raise InputError(
                f"{self.path} is an experiment, not a sweep. Run it with fit, "
                "or list it under `experiments:` in a sweep file."
            )
        for key in unknown:
            is_of_fit = key.partition(".")[0] in ("data", "model", "trainer", "bounds", "vars")
            hint = "Put it under `overrides:`." if is_of_fit else did_you_mean(key, EXAMPLES)
            raise InputError(f"{self.path}: {key} is not a key of a sweep. {hint}")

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
        """Nearest first, so that a copy of `experiments/` uses its own files from anywhere."""
        file, beside = expand_home(name), self.path.resolve().parent
        for candidate in beside / file, beside.parent / file:
            if self.path.is_file() and candidate.is_file():
                return candidate
        try:
            read_layers(file)
        except InputError as error:
            if file.is_file():
                raise
            raise InputError(
                f"{self.path} lists {name}, which is neither beside it nor in the working folder. "
                "Correct the path."
            ) from error
        return file

    def _check_distinct(self, kind: str, values: Sequence[Any]) -> None:
        value, count = Counter(values).most_common(1)[0]
        if count > 1:
            raise InputError(
                f"The {kind} {value} comes up twice in the sweep of {self.path}. "
                "Remove one, or make them differ."
            )

    def _wrong_shape(self, key: str, shape: str) -> InputError:
        return InputError(f"{self.path}: {key} must hold {shape}. Write `{key}: {EXAMPLES[key]}`.")


def _depth(key: str) -> int:
    return key.removesuffix(".class_path").count(".")


def _flags(settings: Iterable[tuple[str, Any]]) -> list[str]:
    return [f"--{key}={as_text(value)}" for key, value in settings]


def _check_flags(shared: Sequence[str], typed: Sequence[str], grid: Mapping[str, Any]) -> None:
    names = {flag[2:].partition("=")[0] for flag in shared if flag.startswith("--")}
    for key in SET_BY_THE_SWEEP.keys() & {*names, *grid}:
        raise InputError(f"{key} cannot be set for the runs of a sweep. {SET_BY_THE_SWEEP[key]}")
    typed_keys = {key for layer in parse_flags(typed).overrides for key, _ in flatten(layer)}
    for key in typed_keys & {key.replace("init_args.", "") for key in grid}:
        raise InputError(f"--{key} is a key of the sweep's grid. Change its values in the file.")
