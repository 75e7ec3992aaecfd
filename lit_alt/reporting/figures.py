"""Draws the charts of `panels`, for a run or for the methods of a comparison."""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from lit_alt.keys import table_name
from lit_alt.reporting.charts import PANEL_INCHES, add_legend, figure_of, style_panel
from lit_alt.reporting.findings import final_values
from lit_alt.reporting.formats import printable
from lit_alt.reporting.panels import GAP, Chart, kind_of
from lit_alt.runs.groups import Comparison

Rows = Sequence[Mapping[str, float]]

MOST_MARKERS = 40
STYLES = ("-", "--")
MARKERS = "osD^vPX"


def colour_of(index: int) -> tuple[float, float, float, float]:
    """Ten strong colours, then their pale versions."""
    return colormaps["tab20"]((2 * index + index // 10) % 20)


def run_figure(chart: Chart, rows: Rows) -> Figure | None:
    """A band is one standard error to each side. None if nothing was recorded."""
    figure, (axes,) = figure_of(chart.title)
    if chart.is_by_class:
        classes, values = _by_class(chart, [rows])
        axes.bar(classes, values, label=chart.keys[0])
        return _finished(figure, chart) if classes else None
    for key in chart.keys:
        epochs, values = _curves(key, [rows])
        if epochs:
            style = STYLES[key.endswith(("product", "certified", "direct"))]
            errors = np.array([row.get(f"{key}_stderr", 0) for row in rows if key in row])
            _line(axes, epochs, values[0], errors, linestyle=style, label=key)
    return _finished(figure, chart) if axes.lines else None


def methods_figure(chart: Chart, methods: Sequence[Sequence[Rows]]) -> Figure | None:
    """A colour for each method: the mean of its seeds, and their standard deviation as a band."""
    figure, (axes,) = figure_of(chart.title)
    for key, style in zip(chart.main_keys, STYLES, strict=False):
        drawn = len(axes.lines)
        for index, seeds in enumerate(methods):
            look = {"color": colour_of(index), "linestyle": style}
            if chart.is_by_class:
                classes, means = _by_class(chart, seeds)
                if classes:
                    axes.plot(classes, means, ".", color=look["color"])
                continue
            epochs, values = _curves(key, seeds)
            if epochs:
                spread = values.std(axis=0, ddof=1) if len(values) > 1 else np.zeros(1)
                _line(axes, epochs, values.mean(axis=0), spread, **look)
        if len(axes.lines) > drawn:
            axes.plot([], [], "." if chart.is_by_class else style, color="0.3", label=key)
    return _finished(figure, chart) if axes.lines else None


def overview_figure(comparisons: Sequence[Comparison], term: str) -> Figure:
    """A row for each comparison: every seed's test error, and its gap against the term."""
    width, height = PANEL_INCHES
    figure = Figure(figsize=(2 * width, (height + 0.4) * len(comparisons)), layout="constrained")
    rows = figure.subplots(len(comparisons), 2, squeeze=False)
    for comparison, (left, right) in zip(comparisons, rows, strict=True):
        _draw_errors(left, comparison)
        _draw_gaps(right, comparison, term)
    return figure


def gap_figure(comparison: Comparison, term: str) -> Figure | None:
    if not final_values(comparison.trials, term, GAP)[0]:
        return None
    figure, (axes,) = figure_of("")
    _draw_gaps(axes, comparison, term)
    return figure


def _draw_errors(axes: Any, comparison: Comparison) -> None:
    style_panel(axes, _text(f"{comparison.name}: test error by seed", 48))
    groups = comparison.groups
    for index, group in enumerate(groups):
        (errors,) = final_values(group.trials, "test/error")
        if errors:
            # Spread a little, so that equal errors do not hide each other.
            places = index + np.linspace(-0.2, 0.2, len(errors) + 2)[1:-1]
            axes.plot(errors, places, **_dots(index))
            axes.vlines(np.mean(errors), index - 0.3, index + 0.3, color="0.2", linewidth=1.2)
    names = [_text(group.name + " (missing)" * (not group.trials), 28) for group in groups]
    axes.set_yticks(range(len(groups)), names)
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.set_xlabel("test error (bar: mean)")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter(PercentFormatter(xmax=1))


def _draw_gaps(axes: Any, comparison: Comparison, term: str) -> None:
    style_panel(axes, "The observed gap of each run")
    for index, group in enumerate(comparison.groups):
        axes.plot(*final_values(group.trials, term, GAP), **_dots(index))
    if not final_values(comparison.trials, term, GAP)[0]:
        axes.text(0.5, 0.5, "not recorded", ha="center", transform=axes.transAxes)
    axes.set_xlabel(f"{term} ({kind_of(term)})")
    axes.set_ylabel("held-out − training error")
    axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))


def _dots(index: int) -> dict[str, Any]:
    return {"color": colour_of(index), "marker": MARKERS[index % len(MARKERS)], "linestyle": ""}


def _text(text: str, width: int) -> str:
    """Between dollar signs, matplotlib would read a user's name as mathematics."""
    return fill(printable(text), width, max_lines=4, placeholder=" …").replace("$", r"\$")


def _curves(key: str, seeds: Sequence[Rows]) -> tuple[list[float], Any]:
    """A row a seed, at the epochs that they share, so that each mean is over the same seeds."""
    curves = [{row["epoch"]: row[key] for row in rows if key in row} for rows in seeds]
    curves = [curve for curve in curves if curve]
    epochs = sorted(set.intersection(*map(set, curves))) if curves else []
    return epochs, np.array([[curve[epoch] for epoch in epochs] for curve in curves])


def _by_class(chart: Chart, seeds: Sequence[Rows]) -> tuple[list[int], list[Any]]:
    """Each class's mean over the seeds that sampled it, at their last measurement."""
    found: dict[int, list[float]] = {}
    for rows in seeds:
        measured = (
            [k for k in row.items() if table_name(k[0]) in chart.keys] for row in rows[::-1]
        )
        for key, value in next(filter(None, measured), []):
            found.setdefault(int(key.rpartition("_")[2]), []).append(value)
    return list(found), [np.mean(values) for values in found.values()]


def _line(axes: Any, epochs: list[float], values: Any, spread: Any, **look: Any) -> None:
    (line,) = axes.plot(epochs, values, marker="." * (len(epochs) <= MOST_MARKERS), **look)
    if spread.any():
        band = values - spread, values + spread
        axes.fill_between(epochs, *band, color=line.get_color(), alpha=0.15, linewidth=0)


def _finished(figure: Figure, chart: Chart) -> Figure:
    (axes,) = figure.axes
    axes.set_xlabel("class, at the last measurement" if chart.is_by_class else "epoch")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if chart.percent:
        axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))
    add_legend(axes)
    return figure
