"""Loads the configs of a sweep's runs quickly, by checking alike ones only once."""

import json
import logging
import re
from dataclasses import replace
from functools import cache
from typing import Any

from lit_alt.config.loading import LARGEST_INTEGER, check_settings, override_layers
from lit_alt.config.merging import Section, compose
from lit_alt.config.resolved import Config
from lit_alt.config.unused_settings import is_used, lost_flags, overridden_files, variables_of
from lit_alt.config.yaml_files import read_layers
from lit_alt.sweep.grid import Experiment

log = logging.getLogger(__name__)

# Only spellings that the parser is sure to read as Python does.
NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e-\d+)?")

Place = tuple[str, ...]


class RunLoader:
    """Gives the same settings as `load_config`, but spares most runs the parser, which is slow.

    A run that differs from a checked one only in numbers gets a copy with its own numbers.
    """

    def __init__(self) -> None:
        self.variables: dict[str, bool] = {}  # Whether any run uses each `vars` key that is set.
        self._read = cache(read_layers)
        self._warn_once = cache(log.warning)
        self._checked: dict[str, tuple[Config, dict[Place, int | float]]] = {}

    def load(self, experiment: Experiment, overrides: list[tuple[str, Any]]) -> Config:
        files = [(path, self._read(path)) for path in experiment.files]
        flags = override_layers(overrides)
        layers = [*(layer for _, own in files for layer in own), *flags]
        merged = compose(layers)
        for key in variables_of(flags):
            self.variables[key] = self.variables.get(key) or is_used(key, layers, merged)
        numbers: dict[Place, int | float] = {}
        outline = json.dumps(_take_numbers(merged, (), numbers))
        if outline in self._checked and (run := _renumbered(*self._checked[outline], numbers)):
            return run
        self._checked[outline] = (run := check_settings(merged)), numbers
        for warning in *overridden_files(files, flags), *lost_flags(flags, merged):
            self._warn_once(warning)
        return run


def _take_numbers(node: Any, place: Place, numbers: dict[Place, int | float]) -> Any:
    """Return the settings with each number's type in its place, and note it in `numbers`."""
    if isinstance(node, dict):
        return {key: _take_numbers(child, (*place, key), numbers) for key, child in node.items()}
    if NUMBER.fullmatch(str(node)) and abs(number := json.loads(str(node))) <= LARGEST_INTEGER:
        numbers[place] = number
        return [type(node).__name__, type(number).__name__]
    return node


def _renumbered(
    checked: Config, before: dict[Place, int | float], after: dict[Place, int | float]
) -> Config | None:
    """The config with other numbers, or None if the parser did not keep one of them as it was."""
    settings = checked.settings
    for (*path, name), number in after.items() - before.items():
        section: Section = settings
        for key in path:
            section = section[key] if isinstance(section.get(key), dict) else {}
        kept = section.get(name)
        if type(kept) not in (type(number), float) or kept != before[(*path, name)]:
            return None
        section[name] = type(kept)(number)
    return replace(checked, as_json=json.dumps(settings))
