"""Fills in `${...}`, after checking that the result stays small."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from lit_alt.config.yaml_files import DEEPEST_NESTING
from lit_alt.errors import InputError

MOST_CHARACTERS_FILLED_IN = 100_000
REFERENCE = re.compile(r"""\$\{(?:oc\.[\w.]+:)?[\s'"]*(\.*)([\w.\[\]-]+)""")

Place = tuple[str, ...]


class _Growth(NamedTuple):
    characters: int  # That the references in a value add to it.
    depth: int  # The longest chain of references that starts there.


def fill_in(settings: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of the settings with each `${...}` replaced by its value."""
    _check_references(dict(_places(settings)))
    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(settings), resolve=True)
    except OmegaConfBaseException as error:
        key = str(error.full_key).replace("init_args.", "")
        problem = str(error).partition("\n")[0]
        raise InputError(
            f"Cannot fill in {key}: {problem}. Define it, or give first the experiment that does."
        ) from error
    return resolved


def _check_references(values: dict[Place, Any]) -> None:
    """Refuse references that multiply or form a long chain, on which OmegaConf would founder."""
    growths: dict[Place, _Growth] = {}

    def growth_of(place: Place, chain: tuple[Place, ...]) -> _Growth:
        """Measure what filling in one value takes. `chain` holds the values that lead to it."""
        if place not in growths:
            growths[place] = _Growth(0, 0)  # OmegaConf reports a cycle.
            characters = depth = 0
            for target in _targets(place, values):
                if len(chain) == DEEPEST_NESTING:
                    raise _too_long_a_chain(chain[0])
                for own, value in _places(values[target], target):
                    inner = growth_of(own, (*chain, place))
                    characters += len(str(value)) + inner.characters
                    depth = max(depth, 1 + inner.depth)
                    if characters > MOST_CHARACTERS_FILLED_IN:
                        raise _too_many_characters(place)
            growths[place] = _Growth(characters, depth)
        return growths[place]

    total = 0
    for place in values:
        growth = growth_of(place, chain=())
        total += growth.characters
        if total > MOST_CHARACTERS_FILLED_IN:
            raise _too_many_characters(place)
        if growth.depth > DEEPEST_NESTING:
            raise _too_long_a_chain(place)


def _targets(place: Place, values: dict[Place, Any]) -> Iterator[Place]:
    """Yield the place that each reference in a value points to. OmegaConf reports a missing one."""
    value = values[place]
    for dots, key in REFERENCE.findall(value) if isinstance(value, str) else []:
        start = place[: -len(dots)] if dots else ()
        target = (*start, *re.findall(r"[\w-]+", key))
        while target not in values:  # The rest of the key lies behind another reference.
            target = target[:-1]
        if target:
            yield target


def _too_many_characters(place: Place) -> InputError:
    return InputError(
        f"Cannot fill in {'.'.join(place):.80}: ${{...}} may add at most "
        f"{MOST_CHARACTERS_FILLED_IN:,} characters to a config. Use fewer references."
    )


def _too_long_a_chain(place: Place) -> InputError:
    return InputError(
        f"Cannot fill in {'.'.join(place):.80}: a chain of ${{...}} may be at most "
        f"{DEEPEST_NESTING} references long. Use fewer references."
    )


def _places(node: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Yield the node and everything below it, each with the keys that lead to it."""
    yield place, node
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _places(child, (*place, str(key)))
