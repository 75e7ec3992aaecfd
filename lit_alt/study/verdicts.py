"""What won a comparison or a tuning grid, and whether the seeds can tell it from chance."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from lit_alt.keys import describe
from lit_alt.study.findings import best_first, values_by_seed
from lit_alt.study.groups import Group
from lit_alt.study.row_names import value_of
from lit_alt.study.setting_lines import is_number
from lit_alt.utils.statistics import Difference, difference, without_float_noise


class Lead(NamedTuple):
    """The best group's metric minus a rival's. It is clear if its whole interval is a gain."""

    rival: Group
    difference: Difference
    is_clear: bool


class Verdict(NamedTuple):
    """The best of `among` groups, with its lead over the runner-up and then over the first row."""

    best: Group
    among: int
    leads: list[Lead]
    is_tie: bool


class Edge(NamedTuple):
    """A chosen value beyond which the grid did not look. `end` is "lowest" or "highest"."""

    key: str
    value: Any
    end: str


def verdict_on(groups: Sequence[Group], key: str) -> Verdict | None:
    """Find the best group. None if the groups cannot be ordered by the key."""
    if not (ranked := best_first(groups, key)):
        return None
    best, rivals = ranked[0], ranked[1:2]
    baseline = next(group for group in groups if values_by_seed(group, key))
    if not any(baseline is group for group in ranked[:2]):
        rivals.append(baseline)
    leads = [lead_over(best, rival, key) for rival in rivals]
    means = [without_float_noise(fmean(values_by_seed(group, key).values())) for group in ranked]
    return Verdict(best, len(ranked), leads, is_tie=means.count(means[0]) > 1)


def lead_over(best: Group, rival: Group, key: str) -> Lead:
    found = difference(values_by_seed(best, key), values_by_seed(rival, key))
    low, high = found.interval or (0, 0)
    return Lead(rival, found, low > 0 if describe(key).better == "higher" else high < 0)


def grid_edges(chosen: Group) -> list[Edge]:
    """List the numbers that tuning chose at an end of their range. Nothing lies below 0."""
    tried = [candidate for candidate in chosen.candidates if candidate.trials]
    edges = []
    for key in dict.fromkeys(key for candidate in tried for key in candidate.settings):
        value = value_of(chosen.settings, key)
        values = [value_of(candidate.settings, key) for candidate in tried]
        if not all(map(is_number, values)) or len(set(values)) == 1:
            continue
        if value == max(values):
            edges.append(Edge(key, value, "highest"))
        elif value == min(values) != 0:
            edges.append(Edge(key, value, "lowest"))
    return edges
