"""Draws a metric against a setting, with a line and a band for each method."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from lit_alt.reporting.figures.method_looks import Looks, named_looks
from lit_alt.reporting.figures.results import metric_label
from lit_alt.reporting.figures.style import (
    PANEL_INCHES,
    PaperFigure,
    add_legend,
    legend_inches,
    legend_label,
    plain,
    set_unit,
    share_ranges,
    style_panel,
)
from lit_alt.runs.names import label
from lit_alt.study.groups import Comparison
from lit_alt.study.setting_lines import Line, in_order, is_number, lines_along

MOST_TICKS = 7


def setting_figure(comparisons: Sequence[Comparison], key: str) -> Figure | None:
    """Stack a panel for each comparison, all with the same ranges. None if there is no point."""
    found = [(each, lines) for each in comparisons if (lines := lines_along(each, key))]
    if not found:
        return None
    every_line = [line for _, lines in found for line in lines]
    looks = named_looks((line.name, line.group) for line in every_line)
    values = in_order([v for line in every_line if not line.is_level for v, _ in line.points])
    heights = [2.3 + legend_inches([legend_label(ln.name) for ln in lines]) for _, lines in found]
    figure = PaperFigure(figsize=(PANEL_INCHES[0], sum(heights)), layout="constrained")
    parts = figure.subfigures(len(found), height_ratios=heights, squeeze=False)
    panels = [part.subplots() for part in parts.flat]
    for axes, (each, lines) in zip(panels, found, strict=True):
        style_panel(axes, each.name)
        _set_up_axis(axes, key, values)
        for line in lines:
            _draw(axes, line, values, looks)
        axes.set_ylabel(plain(f"{metric_label(each.groups, each.metric)}, mean ± sd", 30))
        set_unit(axes.yaxis, each.metric)
        add_legend(axes)
    share_ranges(panels, "xy")
    return figure


def _places(values: Sequence[Any]) -> list[float]:
    """Place numbers at their values. If any value is no number, space them all evenly."""
    return list(values) if all(map(is_number, values)) else list(range(len(values)))


def _set_up_axis(axes: Any, key: str, values: Sequence[Any]) -> None:
    axes.set_xlabel(plain(key.removesuffix(".class_path"), 44, lines=1))
    are_numbers = all(map(is_number, values))
    if are_numbers and _suits_logarithm(values):
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    # Of many numbers, every few get a tick.
    step = math.ceil(len(values) / MOST_TICKS) if are_numbers and values else 1
    width = max(8, 40 // max(len(values[::step]), 1))
    names = [plain(_spelled(key, value), width, lines=2) for value in values]
    axes.set_xticks(_places(values)[::step], names[::step])


def _spelled(key: str, value: Any) -> str:
    """Write a value as the names of rows do."""
    return label("", {key: value}).partition("=")[2]


def _suits_logarithm(values: Sequence[float]) -> bool:
    """Whether ascending values are spaced more evenly on a logarithmic axis."""

    def unevenness(places: Any) -> float:
        steps = np.diff(places)
        return steps.std() / steps.mean()

    return len(values) > 2 and values[0] > 0 and unevenness(np.log(values)) < unevenness(values)


def _draw(axes: Any, line: Line, values: Sequence[Any], looks: Looks) -> None:
    places, look = _places(values), looks[line.name]
    if line.is_level:
        points = [(place, line.points[0][1]) for place in places]
        look = {"color": look["color"], "linestyle": "--"}
    else:
        points = [(places[values.index(value)], summary) for value, summary in line.points]
    points.sort(key=lambda point: point[0])
    x = [place for place, _ in points]
    means = np.array([summary.mean for _, summary in points])
    spread = np.array([summary.sd or 0 for _, summary in points])
    axes.plot(x, means, markersize=4, linewidth=1.2, label=legend_label(line.name), **look)
    band = {"color": look["color"], "alpha": 0.15}
    if len(x) == 1:  # A band through one point would have no width.
        axes.vlines(x, means - spread, means + spread, linewidth=6, **band)
    else:
        axes.fill_between(x, means - spread, means + spread, linewidth=0, **band)
