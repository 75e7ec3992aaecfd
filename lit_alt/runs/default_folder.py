"""The run folder of a command that names none."""

import glob
import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from lit_alt.errors import InputError
from lit_alt.runs.escaping import escaped
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.identity import differences, without_added_defaults
from lit_alt.runs.migrations import what_was_corrected
from lit_alt.runs.origins import Origins
from lit_alt.runs.stored import stored_config

log = logging.getLogger(__name__)

RUNS = Path("runs")
HASH_LENGTH = 8

Nested = dict[str, Any]


def earlier_folders(
    name: str, config: Nested, add_defaults: Callable[[Nested], Nested]
) -> Iterator[RunFolder]:
    """Yield the default folders that hold a run with these settings.

    A folder's name changes when Lightning or a user's class gains an argument. It is then
    recognised by its settings, after `add_defaults` has filled in the new argument.
    """
    plain = _named(name, config)
    if _has_begun(plain):
        yield plain
    for sibling, stored in _siblings(name):
        if sibling.path == plain.path or not _has_begun(sibling):
            continue
        # Adding defaults is slow and imports the run's classes, so most siblings are spared it.
        changed = differences(stored, config, "exact").values()
        if all(then is None or isinstance(then, list) for then, _ in changed):
            with suppress(InputError):  # Another run's faults are not this command's.
                if not changed or not differences(add_defaults(stored), config, "exact"):
                    yield sibling


def new_folder(
    name: str, config: Nested, corrections: Sequence[str], origins: Origins
) -> RunFolder:
    """Return the folder for a new run, which is the same whenever the command is repeated.

    It is named for the settings and the corrections. If a run from other code or other starting
    weights has that name, it is named for its origins too.
    """
    for sibling, stored in _siblings(name):
        if explanation := what_was_corrected(stored, config):
            log.warning(
                f"This starts a new run, and leaves {sibling.path} as it is.\n{explanation}"
            )
    folder = _named(name, config, *corrections)
    if corrections and _has_begun(earlier := _named(name, config)):
        log.info(f"This is another run than {earlier.path}, by: {', '.join(corrections)}.")
    if _has_begun(folder):
        log.info(f"This is another run than {folder.path}, by its code or its starting weights.")
        return _named(name, config, *corrections, *origins.values())
    return folder


def _named(name: str, config: Nested, *more: str) -> RunFolder:
    text = OmegaConf.to_yaml(escaped(without_added_defaults(config))) + "\n".join(more)
    return RunFolder(RUNS / f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:HASH_LENGTH]}")


def _siblings(name: str) -> Iterator[tuple[RunFolder, Nested]]:
    """Yield the default folders of this name whose settings can be read, with those settings."""
    for path in sorted(RUNS.glob(f"{glob.escape(name)}-{'[0-9a-f]' * HASH_LENGTH}")):
        if stored := stored_config(RunFolder(path)):
            yield RunFolder(path), stored


def _has_begun(folder: RunFolder) -> bool:
    return folder.is_finished() or folder.checkpoint.exists()
