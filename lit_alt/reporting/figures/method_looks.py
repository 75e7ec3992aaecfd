"""The colour and the marker of each method."""

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

from matplotlib import colormaps

from lit_alt.runs.names import METHODS, method_name
from lit_alt.study.groups import Comparison, Group

# matplotlib's options for each family of groups.
Looks = dict[str, dict[str, Any]]

MARKERS = "osD^vPX"
BUILT_IN = [*METHODS.values(), "Dual-cutout (text)"]


def looks_of(comparisons: Sequence[Comparison]) -> Looks:
    """Give each family of groups its look."""
    return named_looks((group.family, group) for each in comparisons for group in each.groups)


def named_looks(named: Iterable[tuple[str, Group]]) -> Looks:
    """Give each name a look. The first name of a built-in method has the same in every study."""
    free_places = count(len(BUILT_IN))
    places: dict[str, int] = {}
    for name, group in named:
        if name in places:
            continue
        place = _built_in_place(group)
        is_taken = place in places.values()
        places[name] = next(free_places) if place is None or is_taken else place
    return {name: _look(place) for name, place in places.items()}


def _built_in_place(group: Group) -> int | None:
    name = method_name(group.settings)
    for spelling in name, name.partition(" (")[0]:
        if spelling in BUILT_IN:
            return BUILT_IN.index(spelling)
    return None


def _look(place: int) -> dict[str, Any]:
    # Ten strong colours, then their pale versions.
    colour = colormaps["tab20"]((2 * place + place // 10) % 20)
    return {"color": colour, "marker": MARKERS[place % len(MARKERS)]}
