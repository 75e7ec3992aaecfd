"""The run folder of a command that names none."""

import glob
import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from lit_alt.cli.compose import Section
from lit_alt.cli.config_files import read_layers
from lit_alt.errors import InputError
from lit_alt.run_folder import RunFolder

RUNS = Path("runs")
HASH_LENGTH = 8


def default_folder(name: str, settings: Section, resolve: Callable[[Section], Section]) -> Path:
    """The same for the same command, so that it resumes, and new for any other.

    A release that adds a key changes the hash. `resolve` adds that key's default to a stored
    run's settings, by which the run is then recognised.
    """
    digest = hashlib.sha256(OmegaConf.to_yaml(settings).encode()).hexdigest()[:HASH_LENGTH]
    own = RUNS / f"{name}-{digest}"
    siblings = sorted(RUNS.glob(f"{glob.escape(name)}-{'[0-9a-f]' * HASH_LENGTH}"))
    if own in siblings:
        return own
    for sibling in siblings:
        with suppress(InputError, OSError):  # Another run's faults are not this command's.
            stored = read_layers(RunFolder(sibling).config)[-1]
            # Resolving is slow, and imports the run's classes, so most siblings are spared it.
            may_match = _values(stored) <= _values(settings)
            if may_match and _values(resolve(stored)) == _values(settings):
                return sibling
    return own


def _values(node: Any, path: tuple[str | int, ...] = ()) -> set[tuple[Any, ...]]:
    """Each value with its place. By repr: a limit of 1 is one batch, and 1.0 is all of them."""
    if not isinstance(node, dict | list):
        return {(*path, repr(node))}
    children = node.items() if isinstance(node, dict) else enumerate(node)
    return {value for key, child in children for value in _values(child, (*path, key))}
