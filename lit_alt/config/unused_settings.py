"""Warns of a file or a flag that merging leaves without effect."""

import logging
from pathlib import Path

from lit_alt.config.merging import Section, compose
from lit_alt.errors import InputError
from lit_alt.runs.identity import flatten

log = logging.getLogger(__name__)


def warn_of_overridden_files(files: list[tuple[Path, list[Section]]]) -> None:
    merged = _composed([layer for _, layers in files for layer in layers])
    for index, (path, own) in enumerate(files[:-1]):
        others = [layer for _, layers in files[:index] + files[index + 1 :] for layer in layers]
        if _composed(others) == merged != _composed(others + own):
            log.warning(f"{path} has no effect: a later --config overrides it all. Put it last.")


def warn_of_lost_flags(layers: list[Section], flags: list[Section], merged: Section) -> None:
    """Warn of each flag that `merged` does not show. `layers` include the flags."""
    kept = [_as_prefix(key) for key, _ in flatten(merged)]
    for key, _ in (item for flag in flags for item in flatten(flag)):
        own = _as_prefix(key)
        if key.startswith("vars."):
            if _composed([*layers, {key: "something else"}]) == merged:
                log.warning(f"--{key} has no effect: nothing in this experiment uses it.")
        # A flag for the last item of a list has a longer key than the list.
        elif not any(name.startswith(own) or own.startswith(name) for name in kept):
            log.warning(f"--{key} has no effect: a later flag changes the class. Put that first.")


def _as_prefix(key: str) -> str:
    return f"{key.removesuffix('+')}.".replace(".dict_kwargs.", ".")


def _composed(layers: list[Section]) -> Section | None:
    try:
        return compose(layers)
    except InputError:
        return None
