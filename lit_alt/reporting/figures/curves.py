"""Figures of what was recorded during training, for a run or for a comparison's methods."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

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
    list_classes,
    plain,
    set_unit,
)
from lit_alt.runs.gaps import with_gaps
from lit_alt.runs.validity import NOT_CERTIFIED, VACUOUS, status_of
from lit_alt.study.findings import status_in
from lit_alt.study.groups import Comparison, Group

Rows = Sequence[Mapping[str, float]]

MOST_CURVES = 12
MOST_MARKERS = 30
MOST_POINTS = 400  # Over all of a chart's methods, for each key.
STYLES = ("-", "--")


def read_curves(comparison: Comparison, notes: list[str]) -> list[tuple[Group, Sequence[Rows]]]:
    """Read the rows of each group's runs, and add to `notes` what the curves leave out."""
    groups = [group for group in comparison.groups if group.trials]
    if len(groups) > MOST_CURVES:
        notes.append(f"The curves are of the first {MOST_CURVES} of {len(groups)} rows.")
    methods: list[tuple[Group, Sequence[Rows]]] = []
    for group in groups[:MOST_CURVES]:
        seeds = []
        for run in group.trials:
            rows = []
            with suppress(InputError):
                rows = [with_gaps(row, run.result) for row in run.folder.read_metrics()]
            if rows:
                seeds.append(rows)
            elif not run.result.get("trained_elsewhere"):
                notes.append(f"The curves leave out {run.name}: its metrics.jsonl cannot be read.")
        methods.append((group, seeds))
    return methods


def run_curves(chart: Chart, rows: Rows, result: Mapping[str, Any]) -> Figure | None:
    """Draw a run's chart, with a band of one standard error. None if nothing was recorded."""
    if chart.is_by_class:
        return _class_figure(chart, [([rows], {"marker": "o"})], result)
    curves = {key: curve for key in chart.keys if (curve := _curves(key, [rows]))[0]}
    if not curves:
        return None
    figure, (axes,) = figure_of(chart.title)
    for key, (epochs, values) in curves.items():
        style = STYLES[key.endswith(("product", "certified", "direct"))]
        errors = np.array([row.get(f"{key}_stderr", 0) for row in rows if key in row])
        label = _legend(key, status_of(key, result))
        _line(axes, epochs, values[0], errors, MOST_POINTS, linestyle=style, label=label)
    return _against_epochs(figure, chart)


def method_curves(
    chart: Chart, methods: Sequence[tuple[Group, Sequence[Rows]]], looks: Looks, named: bool = False
) -> Figure | None:
    """Draw each method's mean over its seeds, with a band of one standard deviation."""
    groups = [group for group, _ in methods]
    if chart.is_by_class:
        result = next((run.result for group in groups for run in group.trials), {})
        return _class_figure(chart, [(seeds, looks[g.family]) for g, seeds in methods], result)
    curves = {key: [_curves(key, seeds) for _, seeds in methods] for key in chart.main_keys}
    curves = {key: found for key, found in curves.items() if any(epochs for epochs, _ in found)}
    if not curves:
        return None
    figure, (axes,) = figure_of(chart.title)
    for (key, found), style in zip(curves.items(), STYLES, strict=False):
        for group, (epochs, values) in zip(groups, found, strict=True):
            if epochs:
                spread = values.std(axis=0, ddof=1) if len(values) > 1 else np.zeros(len(epochs))
                look = {"color": looks[group.family]["color"], "linestyle": style}
                _line(axes, epochs, values.mean(axis=0), spread, MOST_POINTS // len(groups), **look)
        axes.plot([], [], style, color="0.3", label=_legend(key, status_in(groups, key)))
    for group in groups if named else ():
        axes.plot([], [], color=looks[group.family]["color"], label=plain(group.family, 36))
    return _against_epochs(figure, chart)


def _class_figure(
    chart: Chart,
    methods: Sequence[tuple[Sequence[Rows], Mapping[str, Any]]],
    result: Mapping[str, Any],
) -> Figure | None:
    means = [_by_class(chart, seeds) for seeds, _ in methods]
    if not (highest := dict(sorted(item for own in means for item in own.items()))):
        return None
    figure, (axes,) = figure_of(chart.title)
    classes = list_classes(axes, highest, result.get("data", {}).get("class_names"))
    for own, (_, look) in zip(means, methods, strict=True):
        values = [own.get(label, np.nan) for label in classes]
        axes.plot(values, range(len(classes)), linestyle="", markersize=4, **look)
    axes.set_xlabel("variation, at the last measurement")
    return figure


def _by_class(chart: Chart, seeds: Sequence[Rows]) -> dict[int, Any]:
    """Average each class over the seeds that sampled it, at their last measurement."""
    found: dict[int, list[float]] = {}
    for rows in seeds:
        measured = (
            [k for k in row.items() if table_name(k[0]) in chart.keys] for row in rows[::-1]
        )
        for key, value in next(filter(None, measured), []):
            found.setdefault(int(key.rpartition("_")[2]), []).append(value)
    return {label: np.mean(values) for label, values in found.items()}


def _curves(key: str, seeds: Sequence[Rows]) -> tuple[list[float], Any]:
    """Return a row for each seed, at the epochs that they share, so that means are comparable."""
    curves = [{row["epoch"]: row[key] for row in rows if key in row} for rows in seeds]
    curves = [curve for curve in curves if curve]
    epochs = sorted(set.intersection(*map(set, curves))) if curves else []
    return epochs, np.array([[curve[epoch] for epoch in epochs] for curve in curves], dtype=float)


def _line(axes: Any, epochs: list[float], values: Any, spread: Any, most: int, **look: Any) -> None:
    """Draw a curve through at most `most` evenly spaced epochs, the first and last among them."""
    kept = np.linspace(0, len(epochs) - 1, min(most, len(epochs))).round().astype(int)
    places, values, spread = np.array(epochs)[kept], values[kept], spread[kept]
    marker = "." * (len(epochs) <= MOST_MARKERS)
    (line,) = axes.plot(places, values, marker=marker, markersize=4, linewidth=1.2, **look)
    if spread.any():
        band = values - spread, values + spread
        axes.fill_between(places, *band, color=line.get_color(), alpha=0.15, linewidth=0)


def _against_epochs(figure: Figure, chart: Chart) -> Figure:
    (axes,) = figure.axes
    axes.set_xlabel("epoch")
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=STEPS, integer=True, min_n_ticks=1))
    axes.update_datalim([(0, 0)], updatey=False)
    set_unit(axes.yaxis, chart.keys[0])
    # Fixed margins, in inches: they keep these charts aligned, and halve the time to draw one.
    below = 0.5 + add_legend(axes)
    figure.set_figheight(height := below + 1.9)
    figure.set_layout_engine(None)
    figure.subplots_adjust(left=0.18, right=0.97, bottom=below / height, top=1 - 0.35 / height)
    return figure


def _legend(key: str, status: str) -> str:
    mark = f" ({status})" * (status in (VACUOUS, NOT_CERTIFIED))
    return plain(describe(key).short_label + mark, 44).lstrip("_")
