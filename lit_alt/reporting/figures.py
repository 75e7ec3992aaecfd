"""Draws the charts of `panels`, for a run or for the methods of a comparison."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lit_alt.keys import table_name
from lit_alt.reporting import figure_style
from lit_alt.reporting.chart_list import GAP, Chart, is_per_cent, words_for
from lit_alt.reporting.figure_style import PANEL_INCHES, add_legend, figure_of, plain
from lit_alt.runs.names import METHODS, method_name
from lit_alt.runs.validity import NOT_CERTIFIED, VACUOUS, status_of
from lit_alt.study.findings import final_values, status_in
from lit_alt.study.groups import VALIDATION_ERROR, Comparison, Group, has_validation, partition

Rows = Sequence[Mapping[str, float]]
# The colour and the marker of each family of groups.
Looks = dict[str, dict[str, Any]]

MOST_MARKERS = 30
MOST_POINTS = 400  # Over all of a chart's methods, for each key.
MOST_ROWS = 40
STEPS = (1, 2, 5, 10)
STYLES = ("-", "--")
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


def run_figure(chart: Chart, rows: Rows, result: Mapping[str, Any]) -> Figure | None:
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


def methods_figure(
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


def overview_figure(
    comparisons: Sequence[Comparison], term: str | None, looks: Looks | None = None
) -> Figure:
    """Stack a panel of every seed's metric for each comparison, and one of its gaps by the term."""
    looks = looks or looks_of(comparisons)
    heights = [h for each in comparisons for h in [_height(each), *[2.2] * bool(term)]]
    figure = figure_style.PaperFigure(figsize=(PANEL_INCHES[0], sum(heights)), layout="constrained")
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
        replace(each, groups=groups, metric=VALIDATION_ERROR)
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
    figure_style.style_panel(axes, "")
    title = {"fontsize": figure_style.FONT_POINTS, "fontweight": "bold"}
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
    _set_unit(axes.xaxis, metric)


def _draw_gaps(axes: Any, groups: Sequence[Group], term: str, looks: Looks) -> None:
    figure_style.style_panel(axes, "The observed gap of each run")
    for same in partition(groups, lambda group: group.family):
        points = final_values([run for group in same for run in group.trials], term, GAP)
        look = {"label": plain(same[0].family, 36) if points[0] else None, **looks[same[0].family]}
        axes.plot(*points, linestyle="", markersize=4, **look)
    if not any(len(line.get_xdata()) for line in axes.lines):
        axes.text(0.5, 0.5, "not recorded", ha="center", transform=axes.transAxes)
    axes.set_xlabel(plain(_axis_label(groups, term), 60, lines=1))
    axes.set_ylabel("held-out − training error")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=STEPS))
    _set_unit(axes.xaxis, term)
    _set_unit(axes.yaxis, GAP)


def _class_figure(
    chart: Chart,
    methods: Sequence[tuple[Sequence[Rows], Mapping[str, Any]]],
    result: Mapping[str, Any],
) -> Figure | None:
    means = [_by_class(chart, seeds) for seeds, _ in methods]
    if not (highest := dict(sorted(item for own in means for item in own.items()))):
        return None
    figure, (axes,) = figure_of(chart.title)
    classes = figure_style.list_classes(axes, highest, result.get("data", {}).get("class_names"))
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
    _set_unit(axes.yaxis, chart.keys[0])
    # Fixed margins, in inches: they keep these charts aligned, and halve the time to draw one.
    below = 0.5 + add_legend(axes)
    figure.set_figheight(height := below + 1.9)
    figure.set_layout_engine(None)
    figure.subplots_adjust(left=0.18, right=0.97, bottom=below / height, top=1 - 0.35 / height)
    return figure


def _legend(key: str, status: str) -> str:
    mark = f" ({status})" * (status in (VACUOUS, NOT_CERTIFIED))
    return plain(words_for(key, brief=True) + mark, 44).lstrip("_")


def _axis_label(groups: Sequence[Group], key: str) -> str:
    status = status_in(groups, key)
    is_validation = key == VALIDATION_ERROR and all(map(has_validation, groups[0].trials))
    words = "validation error" if is_validation else words_for(key)
    return words + f" ({status})" * (status not in ("", "exact"))


def _set_unit(axis: Any, key: str) -> None:
    if is_per_cent(key):
        axis.set_major_formatter(lambda value, _: f"{round(100 * value, 9):zg}%".replace("-", "−"))
