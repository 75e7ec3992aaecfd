"""Finds the files and flags that merging leaves without effect."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lit_alt.config.merging import Section, compose
from lit_alt.errors import InputError
from lit_alt.runs.identity import flatten


def overridden_files(
    files: Sequence[tuple[Path, list[Section]]], flags: list[Section]
) -> Iterator[str]:
    """Yield a warning for each file that has no effect, but would have one if it came last."""
    for index, (path, own) in enumerate(files[:-1]):
        before = [layer for _, layers in files[:index] for layer in layers]
        after = [layer for _, layers in files[index + 1 :] for layer in layers]
        merged = _composed(before + own + after + flags)
        without_it = _composed(before + after + flags)
        with_it_last = _composed(before + after + own + flags)
        if merged and merged == without_it and merged != with_it_last:
            yield f"{path} has no effect: a later --config overrides it all. Put it last."


def lost_flags(flags: list[Section], merged: Section) -> Iterator[str]:
    """Yield a warning for each flag that a later choice of class has dropped."""
    kept = [_as_prefix(key) for key, _ in flatten(merged)] + ["vars."]
    for key, _ in (item for flag in flags for item in flatten(flag)):
        own = _as_prefix(key)
        # A flag for the last item of a list has a longer key than the list.
        if not any(name.startswith(own) or own.startswith(name) for name in kept):
            yield f"--{key} has no effect: a later flag changes the class. Put that first."


def variables_of(flags: list[Section]) -> list[str]:
    """List the keys under `vars` that the flags set."""
    return [key for flag in flags for key, _ in flatten(flag) if key.startswith("vars.")]


def is_used(variable: str, layers: list[Section], merged: Section) -> bool:
    """Whether another value of the variable would give other settings than `merged`."""
    return _composed([*layers, {variable: "something else"}]) != merged


def _as_prefix(key: str) -> str:
    return f"{key}.".replace("+.", ".").replace(".dict_kwargs.", ".")


def _composed(layers: list[Section]) -> Section | None:
    try:
        return compose(layers)
    except InputError:
        return None
