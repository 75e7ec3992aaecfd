"""Loads experiment files and overrides into a `Config`."""

import inspect
import json
import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from lit_alt.config.merging import Dotted, Section, compose, is_null
from lit_alt.config.parser import dump, parse
from lit_alt.config.resolved import Config
from lit_alt.config.unused_settings import is_used, lost_flags, overridden_files, variables_of
from lit_alt.config.yaml_files import check_nesting, parse_value, read_layers
from lit_alt.errors import InputError
from lit_alt.runs.escaping import escaped
from lit_alt.runs.identity import Purpose, describe_differences, flatten
from lit_alt.runs.migrations import what_was_corrected

log = logging.getLogger(__name__)

LARGEST_INTEGER = 2**63 - 1
# A flag's text that is read at once: a mapping, which is merged key by key, or a list with a
# number such as 010, which the parser would take for octal.
READ_AT_ONCE = re.compile(r"\s*(\{|\[(.*[\s,\[])?0\d+\s*[,\]])")
# The other spellings that the parser reads by YAML 1.1's rules: +010 and 0_10 as 8, 1:30 as 90.
OCTAL_OR_SEXAGESIMAL = re.compile(
    r"(?<=['\[, ])(\+0[\d_]+|-?0\d*_[\d_]*|[-+]?\d[\d_]*(?::\d+)+(?:\.\d*)?)(?=['\], ])"
)
Files = str | Path | Sequence[str | Path]
# As pairs, a key may come more than once, as `trainer.callbacks+` does on a command line.
Overrides = Mapping[str, Any] | Sequence[tuple[str, Any]] | None


def load_config(
    files: Files,
    overrides: Overrides = None,
    *,
    run_dir: str | Path | None = None,
    base: Section | None = None,
    ignore: Sequence[str] = (),
    fixed: Mapping[str, Any] | None = None,
) -> Config:
    """Merge `base`, the files and the overrides, in that order, and check the result.

    `ignore` names top-level keys that belong to a command rather than to the run. `fixed` gives
    whole values, by keys such as model.regularizer, that replace whatever was merged. So the
    classes that they replace are never imported.
    """
    by_file = [(path, read_layers(path)) for path in as_paths(files)]
    flags = override_layers(overrides)
    file_layers = [layer for _, own in by_file for layer in own]
    layers = [escaped(base or {}), *file_layers, *flags]
    merged = compose(layers)
    used = {key: value for key, value in merged.items() if key not in ignore}
    for key, value in (fixed or {}).items():
        section, name = key.split(".")
        used[section] = (used.get(section) or {}) | {name: value}
    config = check_settings(used)
    for warning in chain(overridden_files(by_file, flags), lost_flags(flags, merged)):
        log.warning(warning)
    for key in variables_of(flags):
        if not is_used(key, layers, merged):
            log.warning(f"--{key} has no effect: nothing in this experiment uses it.")
    name = "+".join(path.stem for path, _ in by_file) or "run"
    return replace(config, name=name, run_dir=Path(run_dir) if run_dir else config.run_dir)


def check_settings(merged: Section) -> Config:
    """Check merged settings against the classes that they name, and add their defaults."""
    parsed, backbone = parse(merged)
    settings = dump(parsed)
    _refuse_misread_numbers(repr(merged), repr([settings, parsed.run_dir]))
    for key, value in flatten(settings):
        if isinstance(value, int) and abs(value) > LARGEST_INTEGER:
            raise InputError(f"{key} is too large. A whole number must be below 2^63.")
    sizes = tuple((key, str(size)) for key, size in backbone.given_sizes.items())
    run_dir = Path(parsed.run_dir) if parsed.run_dir else None
    return Config(json.dumps(settings), run_dir=run_dir, stated_sizes=sizes)


def _refuse_misread_numbers(given: str, parsed: str) -> None:
    """Refuse a text such as +010 that the parser has made a number. As a name it stays text."""
    for text in OCTAL_OR_SEXAGESIMAL.findall(given):
        if text not in parsed and (number := str(yaml.safe_load(text))) in parsed:
            raise InputError(f"{text} would be read as {number}. Write the number in plain digits.")


def given_values(files: Files, overrides: Overrides, keys: Sequence[str]) -> dict[str, str]:
    """Return, as text, the value that the files or overrides give to each top-level key."""
    layers = [layer for path in as_paths(files) for layer in read_layers(path)]
    layers += override_layers(overrides)
    merged = compose({key: layer[key] for key in keys if key in layer} for layer in layers)
    return {key: str(value) for key, value in merged.items() if not is_null(value)}


def with_current_defaults(stored: Section) -> Section:
    """A stored run's settings, with the default of each key that has been added since."""
    return dump(parse(stored)[0])


def changes_from(stored: Section, config: Config, purpose: Purpose) -> str:
    """Lines that say how `config` differs from a stored run's settings, or "" if it does not."""
    # Parsing is slow and imports the run's classes, so it is left until a difference shows.
    if not describe_differences(stored, config.settings, purpose):
        return ""
    stored = with_current_defaults(stored)
    changes = describe_differences(stored, config.settings, purpose)
    return changes and f"{changes}\n{what_was_corrected(stored, config.settings)}".rstrip()


def as_paths(files: Files) -> list[Path]:
    names = files if isinstance(files, list | tuple) else [files]
    if not all(isinstance(name, str | os.PathLike) for name in names):
        raise InputError(
            f"An experiment is a file or a list of files, not {files!r:.60}. "
            "Give settings as the second argument."
        )
    return [Path(name) for name in names]  # type: ignore[arg-type]


def override_pairs(overrides: Overrides) -> list[tuple[str, Any]]:
    """Return the overrides in order, with each value as plain data."""
    pairs: Any = list(overrides.items()) if isinstance(overrides, Mapping) else overrides or []
    if not isinstance(pairs, list | tuple) or not all(
        isinstance(pair, tuple) and len(pair) == 2 for pair in pairs
    ):
        raise InputError('Overrides must be a dict, such as {"trainer.max_epochs": 30}.')
    for key, value in pairs:
        check_nesting({key: value}, f"--{key!s:.60}")
    return [(str(key), _plain(value, key)) for key, value in pairs]


def override_layers(overrides: Overrides) -> list[Section]:
    """Turn each override into a nested section, ready to be merged."""
    layers = []
    for key, value in override_pairs(overrides):
        # Other text stays text until the parser knows its type: a folder may be called 2024.
        if isinstance(value, str) and READ_AT_ONCE.match(value):
            value = parse_value(value, f"--{key}")
        for part in reversed(key.split(".")):
            value = Dotted({part: value})
        layers.append(value)
    return layers


def _plain(value: Any, key: str) -> Any:
    if inspect.isclass(value) or inspect.isfunction(value):
        if "<" in value.__qualname__:
            raise InputError(f"{key}: define {value.__name__} at the top level of a module.")
        return f"{value.__module__}.{value.__qualname__}"
    if hasattr(value, "tolist"):  # NumPy's and PyTorch's numbers and arrays.
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {name: _plain(item, key) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item, key) for item in value]
    if not isinstance(value, bool | int | float | str | None):
        raise InputError(
            f"{key} cannot be a {type(value).__name__} object, which config.yaml could not record. "
            f"Give its class, and its arguments as {key}.NAME."
        )
    return value
