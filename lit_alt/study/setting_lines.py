"""Follows each method's metric along the values of one setting."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lit_alt.config.settings import is_optional
from lit_alt.errors import InputError, did_you_mean
from lit_alt.runs.identity import METHOD, digest
from lit_alt.runs.names import label
from lit_alt.runs.stored import StoredRun
from lit_alt.study.findings import summary_of
from lit_alt.study.groups import Comparison, Group
from lit_alt.study.meaning import used_settings
from lit_alt.study.row_names import value_of
from lit_alt.utils.grouping import partition
from lit_alt.utils.statistics import Summary


class Line(NamedTuple):
    """A method's metric at each value of the setting. `group` is that of its first point.

    A method that does not take the setting has one point, and is a level to compare others with.
    """

    name: str
    group: Group
    points: list[tuple[Any, Summary]]
    is_level: bool


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def varied_settings(runs: Sequence[StoredRun]) -> dict[str, list[Any]]:
    """Return the values of each setting that differs between runs which have it."""
    distinct = [same[0] for same in partition(map(used_settings, runs), digest)]
    varied = {}
    for key in dict.fromkeys(key for settings in distinct for key in settings):
        values = [value_of(own, key) for own in distinct if key in own or is_optional(key)]
        if len(values := in_order(values)) > 1:
            varied[key] = values
    return varied


def in_order(values: Sequence[Any]) -> list[Any]:
    """Return each value once: the numbers in ascending order, and then the others as they came."""
    distinct = [same[0] for same in partition(values, digest)]
    return sorted(filter(is_number, distinct)) + [v for v in distinct if not is_number(v)]


def checked_setting(key: str, runs: Sequence[StoredRun]) -> str:
    """Return the key that `--x` names, as settings spell it. The runs must differ in it."""
    names = {varied.removesuffix(".class_path"): varied for varied in varied_settings(runs)}
    name = key.replace(".init_args", "").removesuffix(".class_path")
    if not names:
        raise InputError("The runs differ in no setting, so --x has nothing to show. Sweep a grid.")
    if name not in names:
        advice = did_you_mean(name, names, otherwise=f"They differ in {', '.join(names):.300}.")
        raise InputError(f"--x {key} is no setting in which the runs differ. {advice}")
    return names[name]


def lines_along(comparison: Comparison, key: str) -> list[Line]:
    """Join the rows that differ only in a setting. The comparison needs a row for each value."""

    def name_of(group: Group) -> str:
        return _without(group.family, key, value_of(group.settings, key))

    lines = []
    for groups in partition(comparison.groups, name_of):
        points = [
            (value_of(group.settings, key), summary)
            for group in groups
            if (summary := summary_of(group, comparison.metric))
        ]
        if points:
            is_level = key.startswith(f"{METHOD}.") and not any(key in g.settings for g in groups)
            lines.append(Line(name_of(groups[0]), groups[0], points, is_level))
    return lines


def _without(name: str, key: str, value: Any) -> str:
    """Take the part that states a setting out of a row's name."""
    part = label("", {key: value})
    return f"{name}, ".replace(f"{part}, ", ", ").removesuffix(", ")
