"""Figures of finished runs' results, with a point for each run."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lit_alt.keys import GAP, HELDOUT_ERROR, describe
from lit_alt.reporting.cells import with_facts
from lit_alt.reporting.figures.method_looks import MARKERS, Looks
from lit_alt.reporting.figures.style import (
    FONT_POINTS,
    PANEL_INCHES,
    STEPS,
    PaperFigure,
    add_legend,
    count_equal_points,
    figure_of,
    legend_label,
    plain,
    set_unit,
    share_ranges,
    style_panel,
)
from lit_alt.study.findings import final_values, status_in
from lit_alt.study.groups import Comparison, Group, has_validation
from lit_alt.study.meaning import are_alike, facts_of
from lit_alt.utils.grouping import partition

MOST_ROWS = 40
LINE_INCHES, MARKER_INCHES, GAP_PANEL_INCHES = 0.13, 0.075, 2.2
MARKERS_ACROSS = 20  # How many fit side by side in a panel that has long names beside it.


def overview_figure(comparisons: Sequence[Comparison], term: str | None, looks: Looks) -> Figure:
    """Stack a panel of every seed's metric for each comparison, and one of its gaps by the term.

    Panels of one kind have the same ranges.
    """
    swarms = _swarms(comparisons)
    heights = []
    for swarm in swarms:
        heights += [swarm.inches, GAP_PANEL_INCHES] if term else [swarm.inches]
    figure = PaperFigure(figsize=(PANEL_INCHES[0], sum(heights)), layout="constrained")
    # In subfigures, one panel's long labels do not narrow the others.
    parts = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)
    panels = [part.subplots() for part in parts.flat]
    seed_panels = panels[::2] if term else panels
    for axes, swarm in zip(seed_panels, swarms, strict=True):
        swarm.draw(axes, looks)
    share_ranges(seed_panels, "x")
    if term:
        for axes, each in zip(panels[1::2], comparisons, strict=True):
            _draw_gaps(axes, each.groups, term, looks)
        share_ranges(panels[1::2], "xy")
    return figure


def tuning_figure(comparisons: Sequence[Comparison], looks: Looks) -> Figure | None:
    """Draw the validation error of every setting that was tried, with each method's best first."""
    tried = []
    for each in comparisons:
        if groups := [replace(c, family=g.family) for g in each.groups for c in g.candidates]:
            tried.append(replace(each, groups=groups, metric=HELDOUT_ERROR))
    return overview_figure(tried, None, looks) if tried else None


def gap_figure(
    groups: Sequence[Group], term: str, looks: Looks, fewest_runs: int = 1
) -> Figure | None:
    """Draw each run's gap against a term. None if too few runs have both."""
    if sum(len(final_values(group.trials, term, GAP)[0]) for group in groups) < fewest_runs:
        return None
    figure, (axes,) = figure_of("")
    _draw_gaps(axes, groups, term, looks)
    if len({group.family for group in groups}) <= len(MARKERS) + 1:
        figure.set_figheight(2.3 + add_legend(axes))
    return figure


def metric_name(groups: Sequence[Group], key: str) -> str:
    """Name a key in words, with what it is of in these groups."""
    runs = [run for group in groups for run in group.trials if key in run.result]
    if key == HELDOUT_ERROR and all(map(has_validation, runs)):
        return "validation error"
    facts = facts_of(runs[0], key) if runs and are_alike(runs, key) else {}
    return with_facts(describe(key).label, facts)


def metric_label(groups: Sequence[Group], key: str) -> str:
    """Name a key for an axis, with its status unless it is exact."""
    label = metric_name(groups, key)
    status = status_in(groups, key)
    return label if status in ("", "exact") else f"{label} ({status})"


class _Swarm:
    """A comparison's seeds, in a row for each group. Seeds that would overlap get separate lanes.

    `marker_width` is in the metric's unit. The vertical axis counts inches.
    """

    def __init__(self, comparison: Comparison, marker_width: float) -> None:
        self.comparison = comparison
        self.groups = comparison.groups[:MOST_ROWS]
        self.title = plain(comparison.name, 42)
        self.names = [_row_name(group) for group in self.groups]
        self.values = [final_values(group.trials, comparison.metric)[0] for group in self.groups]
        self.lanes = [_lanes(values, marker_width) for values in self.values]
        self.row_inches = [
            max(LINE_INCHES * _lines(name), MARKER_INCHES * len(set(lanes))) + 0.1
            for name, lanes in zip(self.names, self.lanes, strict=True)
        ]
        self.inches = 0.65 + LINE_INCHES * _lines(self.title) + sum(self.row_inches)

    def draw(self, axes: Any, looks: Looks) -> None:
        style_panel(axes, "")
        axes.figure.suptitle(self.title, fontsize=FONT_POINTS, fontweight="bold")
        centres = np.cumsum(self.row_inches) - np.array(self.row_inches) / 2
        rows = zip(self.groups, self.values, self.lanes, centres, strict=True)
        for group, values, lanes, centre in rows:
            if values:
                places = centre + MARKER_INCHES * (np.array(lanes) - max(lanes) / 2)
                axes.plot(values, places, linestyle="", markersize=4, **looks[group.family])
                ends = places.min() - MARKER_INCHES, places.max() + MARKER_INCHES
                axes.vlines(np.mean(values), *ends, color="0.2", linewidth=1, zorder=1)
        axes.set_yticks(centres, self.names)
        axes.set_ylim(sum(self.row_inches), 0)
        if len(self.groups) < len(self.comparison.groups):
            axes.set_ylabel(f"the first {MOST_ROWS} of {len(self.comparison.groups)} rows")
        metric = self.comparison.metric
        axes.set_xlabel(plain(f"{metric_label(self.groups, metric)} (bar: mean)", 30))
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=STEPS))
        set_unit(axes.xaxis, metric)


def _swarms(comparisons: Sequence[Comparison]) -> list[_Swarm]:
    values = [value for each in comparisons for value in final_values(each.trials, each.metric)[0]]
    span = max(values) - min(values) if values else 0
    return [_Swarm(each, span / MARKERS_ACROSS) for each in comparisons]


def _lanes(values: Sequence[float], width: float) -> list[int]:
    """Put each value in the first lane that has no other within `width` of it."""
    lanes: list[int] = []
    for value in values:
        placed = zip(values, lanes, strict=False)
        taken = {lane for other, lane in placed if abs(other - value) <= width}
        lanes.append(min(set(range(len(taken) + 1)) - taken))
    return lanes


def _row_name(group: Group) -> str:
    name = group.family if group.candidates else group.name
    name = re.sub(r"\b(model|data|trainer)\.[\w.]*?(?=\w+=)", "", name)  # A key's last part does.
    return plain(name if group.trials else f"{name} (missing)", 26)


def _lines(text: str) -> int:
    return text.count("\n") + 1


def _draw_gaps(axes: Any, groups: Sequence[Group], term: str, looks: Looks) -> None:
    style_panel(axes, "The observed gap of each run")
    for same in partition(groups, lambda group: group.family):
        terms, gaps = final_values([run for group in same for run in group.trials], term, GAP)
        if terms:
            look = {"label": legend_label(same[0].family), **looks[same[0].family]}
            axes.plot(terms, gaps, linestyle="", markersize=4, **look)
    if not axes.lines:
        axes.text(0.5, 0.5, "not recorded", ha="center", transform=axes.transAxes)
    count_equal_points(axes)
    axes.set_xlabel(plain(metric_label(groups, term), 44, lines=2))
    axes.set_ylabel("held-out − training error")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=STEPS))
    set_unit(axes.xaxis, term)
    set_unit(axes.yaxis, GAP)
