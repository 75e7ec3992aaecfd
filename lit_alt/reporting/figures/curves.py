"""Figures of what was recorded during training, for a run or for a comparison's methods."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lit_alt.errors import InputError
from lit_alt.keys import describe, table_name
from lit_alt.reporting.chart_list import Chart
from lit_alt.reporting.figures.method_looks import Looks
from lit_alt.reporting.figures.style import (
    STEPS,
    add_legend,
    figure_of,
    legend_label,
    list_classes,
    set_unit,
)
from lit_alt.runs.gaps import with_gaps
from lit_alt.runs.stored import read_rows
from lit_alt.runs.validity import NOT_CERTIFIED, VACUOUS, status_of
from lit_alt.study.findings import status_in
from lit_alt.study.groups import Comparison, Group

Rows = Sequence[Mapping[str, float]]
# Each group, with the rows of each of its seeds.
Methods = Sequence[tuple[Group, Sequence[Rows]]]

MOST_METHODS = 12
MOST_MARKERS = 30
MOST_POINTS = 400  # Over all of a chart's methods, for each key.


class Curve(NamedTuple):
    """Values against the epoch, with the half-width of their band."""

    epochs: np.ndarray
    values: np.ndarray
    spread: np.ndarray


def read_curves(comparison: Comparison) -> tuple[Methods, list[str]]:
    """Read the rows of each group's runs. Returns them, and notes on what is left out."""
    groups = [group for group in comparison.groups if group.trials]
    methods, notes = [], []
    if len(groups) > MOST_METHODS:
        notes.append(f"The curves are of the first {MOST_METHODS} of {len(groups)} rows.")
    for group in groups[:MOST_METHODS]:
        seeds = []
        for run in group.trials:
            try:
                rows = read_rows(run.folder, run.result)
            except InputError:
                rows = []
            if rows:
                seeds.append([with_gaps(row, run.result) for row in rows])
            elif not run.result.get("trained_elsewhere"):
                notes.append(f"The curves leave out {run.name}: its metrics.jsonl cannot be read.")
        methods.append((group, seeds))
    return methods, notes


def run_curves(
    chart: Chart, rows: Rows, result: Mapping[str, Any], fewest_epochs: int = 1
) -> Figure | None:
    """Draw a run's chart, with a band of one standard error. None if too little was recorded."""
    if chart.is_by_class:
        return _class_figure(chart, [([rows], {"marker": "o"})], result)
    curves = {key: _run_curve(key, rows) for key in chart.keys}
    if max(len(curve.epochs) for curve in curves.values()) < fewest_epochs:
        return None
    figure, (axes,) = figure_of(chart.title)
    for key, curve in curves.items():
        is_bound = key.endswith(("product", "certified", "direct"))
        label = _label(key, status_of(key, result))
        _draw(axes, curve, MOST_POINTS, linestyle="--" if is_bound else "-", label=label)
    return _against_epochs(figure, chart)


def method_curves(
    chart: Chart, methods: Methods, looks: Looks, named: bool = False, fewest_epochs: int = 1
) -> Figure | None:
    """Draw each method's mean over its seeds, with a band of one standard deviation.

    With `named`, the legend names the methods too. None if too little was recorded.
    """
    groups = [group for group, _ in methods]
    if chart.is_by_class:
        result = next((run.result for group in groups for run in group.trials), {})
        return _class_figure(chart, [(seeds, looks[g.family]) for g, seeds in methods], result)
    curves = {key: [_mean_curve(key, seeds) for _, seeds in methods] for key in chart.main_keys}
    lengths = {key: max((len(c.epochs) for c in own), default=0) for key, own in curves.items()}
    if max(lengths.values()) < fewest_epochs:
        return None
    figure, (axes,) = figure_of(chart.title)
    for key, style in zip([key for key in curves if lengths[key]], ("-", "--"), strict=False):
        for group, curve in zip(groups, curves[key], strict=True):
            colour = looks[group.family]["color"]
            _draw(axes, curve, MOST_POINTS // len(groups), color=colour, linestyle=style)
        axes.plot([], [], style, color="0.3", label=_label(key, status_in(groups, key)))
    if named:
        for group in groups:
            axes.plot([], [], color=looks[group.family]["color"], label=legend_label(group.family))
    return _against_epochs(figure, chart)


def _run_curve(key: str, rows: Rows) -> Curve:
    points = [(row["epoch"], row[key], row.get(f"{key}_stderr", 0)) for row in rows if key in row]
    return Curve(*np.array(points, dtype=float).reshape(-1, 3).T)


def _mean_curve(key: str, seeds: Sequence[Rows]) -> Curve:
    """Average over the seeds at the epochs that they all have, so that the means are comparable."""
    by_epoch = [{row["epoch"]: row[key] for row in rows if key in row} for rows in seeds]
    by_epoch = [own for own in by_epoch if own]
    if not by_epoch:
        return Curve(*np.empty((3, 0)))
    epochs = sorted(set.intersection(*map(set, by_epoch)))
    values = np.array([[own[epoch] for epoch in epochs] for own in by_epoch], dtype=float)
    spread = values.std(axis=0, ddof=1) if len(values) > 1 else np.zeros(len(epochs))
    return Curve(np.array(epochs), values.mean(axis=0), spread)


def _draw(axes: Any, curve: Curve, most: int, **look: Any) -> None:
    """Draw a curve through at most `most` evenly spaced epochs, the first and last among them."""
    if not (count := len(curve.epochs)):
        return
    kept = np.linspace(0, count - 1, min(most, count)).round().astype(int)
    epochs, values, spread = (column[kept] for column in curve)
    marker = "." if count <= MOST_MARKERS else ""
    (line,) = axes.plot(epochs, values, marker=marker, markersize=4, linewidth=1.2, **look)
    if spread.any():
        band = {"color": line.get_color(), "alpha": 0.15, "linewidth": 0}
        axes.fill_between(epochs, values - spread, values + spread, **band)


def _against_epochs(figure: Figure, chart: Chart) -> Figure:
    (axes,) = figure.axes
    axes.set_xlabel("epoch")
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=STEPS, integer=True, min_n_ticks=1))
    axes.update_datalim([(0, 0)], updatey=False)
    set_unit(axes.yaxis, chart.keys[0])
    # Fixed margins, in inches: they keep these charts aligned, and halve the time to draw one.
    below = 0.5 + add_legend(axes)
    height = below + 1.9
    figure.set_figheight(height)
    figure.set_layout_engine(None)
    figure.subplots_adjust(left=0.18, right=0.97, bottom=below / height, top=1 - 0.35 / height)
    return figure


def _label(key: str, status: str) -> str:
    label = describe(key).short_label
    if status in (VACUOUS, NOT_CERTIFIED):
        label += f" ({status})"
    return legend_label(label, 44)


def _class_figure(
    chart: Chart,
    methods: Sequence[tuple[Sequence[Rows], Mapping[str, Any]]],
    result: Mapping[str, Any],
) -> Figure | None:
    """Draw a point for each class and method. `methods` holds each one's seeds and its look."""
    means = [_class_means(chart, seeds) for seeds, _ in methods]
    highest = {y: max(own.get(y, 0) for own in means) for y in set().union(*means)}
    if not highest:
        return None
    figure, (axes,) = figure_of(chart.title)
    classes = list_classes(axes, highest, result.get("data", {}).get("class_names"))
    for own, (_, look) in zip(means, methods, strict=True):
        values = [own.get(label, np.nan) for label in classes]
        axes.plot(values, range(len(classes)), linestyle="", markersize=4, **look)
    axes.set_xlabel("variation, at the last measurement")
    return figure


def _class_means(chart: Chart, seeds: Sequence[Rows]) -> dict[int, float]:
    """Average each class over the seeds that sampled it, at their last measurement."""
    values = defaultdict(list)
    for rows in seeds:
        for row in reversed(rows):
            if keys := [key for key in row if table_name(key) in chart.keys]:
                for key in keys:
                    values[int(key.rpartition("_")[2])].append(row[key])
                break
    return {label: float(np.mean(own)) for label, own in values.items()}
