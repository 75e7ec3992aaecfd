"""Figures of finished runs' results, with a point for each run."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lit_alt.keys import GAP, HELDOUT_ERROR, describe
from lit_alt.reporting.figures.method_looks import MARKERS, Looks, looks_of
from lit_alt.reporting.figures.style import (
    FONT_POINTS,
    PANEL_INCHES,
    STEPS,
    PaperFigure,
    add_legend,
    figure_of,
    plain,
    set_unit,
    style_panel,
)
from lit_alt.study.findings import final_values, status_in
from lit_alt.study.groups import Comparison, Group, has_validation
from lit_alt.utils.grouping import partition

MOST_ROWS = 40


def overview_figure(
    comparisons: Sequence[Comparison], term: str | None, looks: Looks | None = None
) -> Figure:
    """Stack a panel of every seed's metric for each comparison, and one of its gaps by the term."""
    looks = looks or looks_of(comparisons)
    heights = [h for each in comparisons for h in [_height(each), *[2.2] * bool(term)]]
    figure = PaperFigure(figsize=(PANEL_INCHES[0], sum(heights)), layout="constrained")
    # In subfigures, one panel's long labels do not narrow the others.
    parts = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)
    panels = (part.subplots() for part in parts.flat)
    for each in comparisons:
        _draw_seeds(next(panels), each, looks)
        if term:
            _draw_gaps(next(panels), each.groups, term, looks)
    return figure


def tuning_figure(comparisons: Sequence[Comparison], looks: Looks) -> Figure | None:
    """Draw the validation error of every setting that was tried, with each method's best first."""
    tried = [
        replace(each, groups=groups, metric=HELDOUT_ERROR)
        for each in comparisons
        if (groups := [replace(c, family=g.family) for g in each.groups for c in g.candidates])
    ]
    return overview_figure(tried, None, looks) if tried else None


def gap_figure(groups: Sequence[Group], term: str, looks: Looks) -> Figure | None:
    """Draw each run's gap against a term. None if no run has both."""
    if not any(final_values(group.trials, term, GAP)[0] for group in groups):
        return None
    figure, (axes,) = figure_of("")
    _draw_gaps(axes, groups, term, looks)
    if len({group.family for group in groups}) <= len(MARKERS) + 1:
        figure.set_figheight(2.3 + add_legend(axes))
    return figure


def _names(comparison: Comparison) -> list[str]:
    groups = comparison.groups[:MOST_ROWS]
    names = ((g.family if g.candidates else g.name) + " (missing)" * (not g.trials) for g in groups)
    return [plain(re.sub(r"\b(model|data|trainer)\.[\w.]*?(?=\w+=)", "", n), 26) for n in names]


def _height(comparison: Comparison) -> float:
    names = _names(comparison)
    lines = max(name.count("\n") + 1 for name in names)
    return 0.6 + 0.13 * (plain(comparison.name, 42).count("\n") + 1 + len(names) * (lines + 0.6))


def _draw_seeds(axes: Any, comparison: Comparison, looks: Looks) -> None:
    style_panel(axes, "")
    title = {"fontsize": FONT_POINTS, "fontweight": "bold"}
    axes.figure.suptitle(plain(comparison.name, 42), **title)
    groups, metric = comparison.groups[:MOST_ROWS], comparison.metric
    for index, group in enumerate(groups):
        if values := final_values(group.trials, metric)[0]:
            # Spread a little, so that equal values do not hide each other.
            places = index + np.linspace(-0.3, 0.3, len(values) + 2)[1:-1]
            axes.plot(values, places, linestyle="", markersize=4, **looks[group.family])
            axes.vlines(np.mean(values), index - 0.35, index + 0.35, color="0.2", linewidth=1.2)
    axes.set_yticks(range(len(groups)), _names(comparison))
    axes.set_ylim(len(groups) - 0.5, -0.5)
    if len(groups) < len(comparison.groups):
        axes.set_ylabel(f"the first {MOST_ROWS} of {len(comparison.groups)} rows")
    axes.set_xlabel(plain(f"{_axis_label(groups, metric)} (bar: mean)", 30))
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=STEPS))
    set_unit(axes.xaxis, metric)


def _draw_gaps(axes: Any, groups: Sequence[Group], term: str, looks: Looks) -> None:
    style_panel(axes, "The observed gap of each run")
    for same in partition(groups, lambda group: group.family):
        points = final_values([run for group in same for run in group.trials], term, GAP)
        look = {"label": plain(same[0].family, 36) if points[0] else None, **looks[same[0].family]}
        axes.plot(*points, linestyle="", markersize=4, **look)
    if not any(len(line.get_xdata()) for line in axes.lines):
        axes.text(0.5, 0.5, "not recorded", ha="center", transform=axes.transAxes)
    axes.set_xlabel(plain(_axis_label(groups, term), 60, lines=1))
    axes.set_ylabel("held-out − training error")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=STEPS))
    set_unit(axes.xaxis, term)
    set_unit(axes.yaxis, GAP)


def _axis_label(groups: Sequence[Group], key: str) -> str:
    status = status_in(groups, key)
    is_validation = key == HELDOUT_ERROR and all(map(has_validation, groups[0].trials))
    words = "validation error" if is_validation else describe(key).label
    return words + f" ({status})" * (status not in ("", "exact"))
