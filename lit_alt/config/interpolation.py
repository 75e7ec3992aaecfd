"""Fills in `${...}`, after checking that the result stays small."""

import re
from collections.abc import Iterator
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from lit_alt.errors import InputError

MOST_CHARACTERS_FILLED_IN = 100_000
REFERENCE = re.compile(r"""\$\{(?:oc\.[\w.]+:)?[\s'"]*(\.*)([\w.\[\]-]+)""")

Place = tuple[str, ...]


def fill_in(settings: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of the settings with each `${...}` replaced by its value."""
    try:
        _check_growth(dict(_places(settings)))
        resolved: Any = OmegaConf.to_container(OmegaConf.create(settings), resolve=True)
    except RecursionError:
        raise InputError(
            "Too many ${...} refer to each other in turn. Shorten the chain."
        ) from None
    except OmegaConfBaseException as error:
        key = str(error.full_key).replace("init_args.", "")
        problem = str(error).partition("\n")[0]
        raise InputError(
            f"Cannot fill in {key}: {problem}. Define it, or give first the experiment that does."
        ) from error
    return resolved


def _check_growth(values: dict[Place, Any]) -> None:
    """Refuse references that multiply, on which OmegaConf would spend hours or all memory."""
    sizes: dict[Place, int] = {}

    def size(place: Place) -> int:
        while place not in values:  # The rest of the key lies behind another reference.
            place = place[:-1]
        if place not in sizes:
            sizes[place] = 0  # OmegaConf reports a cycle, and a key that is missing.
            within = _places(values[place], place) if place else ()
            sizes[place] = sum(len(str(value)) + growth(own, value) for own, value in within)
        return sizes[place]

    def growth(place: Place, value: Any) -> int:
        references = REFERENCE.findall(value) if isinstance(value, str) else []
        return sum(
            size((*place[: -len(dots)], *re.findall(r"[\w-]+", key))) for dots, key in references
        )

    total = 0
    for place, value in values.items():
        total += growth(place, value)
        if total > MOST_CHARACTERS_FILLED_IN:
            raise InputError(
                f"Cannot fill in {'.'.join(place):.80}: ${{...}} may add at most "
                f"{MOST_CHARACTERS_FILLED_IN:,} characters to a config. Use fewer references."
            )


def _places(node: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Yield the node and everything below it, each with the keys that lead to it."""
    yield place, node
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _places(child, (*place, str(key)))
