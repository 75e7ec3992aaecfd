"""The look that all figures share. A panel is as wide as one column of a paper."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from lit_alt.keys import is_per_cent
from lit_alt.reporting.formats import printable
from lit_alt.utils.files import atomic_writer

PANEL_INCHES = (3.3, 2.5)
FONT_POINTS = 8
FIGURE_DPI = 200
MOST_CLASSES = 20
STEPS = (1, 2, 5, 10)  # Between ticks, times a power of ten.

# A user's matplotlibrc may hand all text to LaTeX, which would read names as commands.
NO_LATEX: Any = {"text.usetex": False}


class PaperFigure(Figure):
    """A figure whose PDF embeds TrueType fonts. Conferences reject matplotlib's usual Type 3."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*arguments, **options)


def figure_of(*titles: str, panel: tuple[float, float] = PANEL_INCHES) -> tuple[Figure, list[Any]]:
    """Make a row of titled panels. It uses no pyplot, so it opens no window."""
    figure = PaperFigure(figsize=(panel[0] * len(titles), panel[1]), layout="constrained")
    panels = list(figure.subplots(1, len(titles), squeeze=False)[0])
    for axes, title in zip(panels, titles, strict=True):
        style_panel(axes, title)
    return figure, panels


def style_panel(axes: Any, title: str) -> None:
    axes.set_title(plain(title, 38), loc="left", fontsize=FONT_POINTS, fontweight="bold")
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=FONT_POINTS)
    for axis in axes.xaxis, axes.yaxis:
        axis.label.set_fontsize(FONT_POINTS)
        axis.offsetText.set_fontsize(FONT_POINTS)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)


def add_legend(axes: Any, **options: Any) -> float:
    """Put the legend under the axis's label, where it covers nothing. Returns its inches.

    `options` are matplotlib's, and give it another place.
    """
    labels = axes.get_legend_handles_labels()[1]
    below = {"loc": "upper center", "bbox_to_anchor": (0.42, 0), "borderaxespad": 3.6}
    look = {"frameon": False, "fontsize": FONT_POINTS, "columnspacing": 1, "labelspacing": 0.3}
    if labels:
        axes.legend(**look | (options or {"ncols": _legend_columns(labels), **below}))
    return legend_inches(labels)


def legend_inches(labels: Sequence[str]) -> float:
    lines = sum(label.count("\n") + 1 for label in labels)
    return 0.15 * math.ceil(lines / _legend_columns(labels))


def legend_label(text: str, width: int = 36) -> str:
    """Wrap a name for a legend, which would leave out one that starts with an underscore."""
    wrapped = plain(text, width)
    return f" {wrapped}" if wrapped.startswith("_") else wrapped


def share_ranges(panels: Sequence[Any], directions: str) -> None:
    """Give panels the same range in "x", "y" or "xy", even if they are in different figures."""
    drawn = [axes for axes in panels if axes.has_data()]
    corners = [corner for axes in drawn for corner in axes.dataLim.get_points()]
    for axes in drawn:
        axes.update_datalim(corners, updatex="x" in directions, updatey="y" in directions)
        axes.autoscale_view()


def count_equal_points(axes: Any) -> None:
    """Write "×3" beside a point that is drawn three times."""
    points = Counter((x, y) for line in axes.lines for x, y in line.get_xydata())
    for point, count in points.items():
        if count > 1:
            place = {"xytext": (3, 3), "textcoords": "offset points"}
            axes.annotate(f"×{count}", point, fontsize=FONT_POINTS - 1, **place)


def list_classes(axes: Any, values: dict[int, float], names: Sequence[str] | None) -> list[int]:
    """Name classes down the vertical axis, and return them. Of many, only the highest are kept."""
    classes = sorted(values)
    if len(classes) > MOST_CLASSES:
        classes = sorted(classes, key=values.__getitem__, reverse=True)[:MOST_CLASSES]
        axes.set_ylabel(f"the {MOST_CLASSES} highest of {len(values)} classes")
    labels = [names[y] if names and y < len(names) else y for y in classes]
    axes.set_yticks(range(len(classes)), [plain(str(label), 20, lines=1) for label in labels])
    axes.set_ylim(len(classes) - 0.4, -0.6)
    axes.figure.set_figheight(max(PANEL_INCHES[1], 1 + 0.14 * len(classes)))
    return classes


def set_unit(axis: Any, key: str) -> None:
    """Write an axis's ticks in per cent, if that is the key's unit."""
    if is_per_cent(key):
        axis.set_major_formatter(lambda value, _: f"{round(100 * value, 9):zg}%".replace("-", "−"))


def plain(text: str, width: int, lines: int = 5) -> str:
    """Wrap a user's text. Between dollar signs, matplotlib would read it as mathematics."""
    wrapped = fill(printable(text), width, max_lines=lines, placeholder="…", break_on_hyphens=False)
    return wrapped.replace("$", r"\$")


def save_figure(figure: Figure, path: Path, **options: Any) -> None:
    """Write a figure in the format that the path's suffix names."""
    with atomic_writer(path) as file:
        figure.savefig(file, format=path.suffix[1:], dpi=FIGURE_DPI, **options)


def _legend_columns(labels: Sequence[str]) -> int:
    return 2 if max(map(len, labels), default=0) <= 20 else 1
