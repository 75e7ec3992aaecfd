"""Finds the files and flags that merging leaves without effect."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lit_alt.config.merging import Section, compose
from lit_alt.errors import InputError
from lit_alt.runs.identity import flatten


def overridden_files(
    files: Sequence[tuple[Path, list[Section]]], flags: list[Section]
) -> Iterator[str]:
    """A warning for each file that changes nothing where it stands, but would if it came last."""
    for index, (path, own) in enumerate(files[:-1]):
        before, after = (
            [layer for _, layers in part for layer in layers]
            for part in (files[:index], files[index + 1 :])
        )
        orders = before + after, before + own + after, before + after + own
        without, merged, as_last = (_composed(layers + flags) for layers in orders)
        if merged and without == merged != as_last:
            yield f"{path} has no effect: a later --config overrides it all. Put it last."


def lost_flags(flags: list[Section], merged: Section) -> Iterator[str]:
    """A warning for each flag, other than those of `vars`, that `merged` does not show."""
    kept = [_as_prefix(key) for key, _ in flatten(merged)] + ["vars."]
    for key, _ in (item for flag in flags for item in flatten(flag)):
        own = _as_prefix(key)
        # A flag for the last item of a list has a longer key than the list.
        if not any(name.startswith(own) or own.startswith(name) for name in kept):
            yield f"--{key} has no effect: a later flag changes the class. Put that first."


def variables_of(flags: list[Section]) -> list[str]:
    """The keys under `vars` that the flags set."""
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
