"""The colour and the marker of each method."""

from collections.abc import Sequence
from itertools import count
from typing import Any

from matplotlib import colormaps

from lit_alt.runs.names import METHODS, method_name
from lit_alt.study.groups import Comparison

# matplotlib's options for each family of groups.
Looks = dict[str, dict[str, Any]]

MARKERS = "osD^vPX"


def looks_of(comparisons: Sequence[Comparison]) -> Looks:
    """Give each method its look. A built-in method has the same one in every study."""
    fixed = [*METHODS.values(), "Dual-cutout (text)"]
    free, places = count(len(fixed)), dict[str, int]()
    for group in (group for each in comparisons for group in each.groups):
        if group.family not in places:
            name = method_name(group.settings)
            name = name if name in fixed else name.partition(" (")[0]
            is_first = name in fixed and fixed.index(name) not in places.values()
            places[group.family] = fixed.index(name) if is_first else next(free)
    # Ten strong colours, then their pale versions.
    return {
        family: {
            "color": colormaps["tab20"]((2 * place + place // 10) % 20),
            "marker": MARKERS[place % len(MARKERS)],
        }
        for family, place in places.items()
    }
