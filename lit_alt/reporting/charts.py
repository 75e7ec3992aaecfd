"""The look that all figures share."""

from typing import Any

from matplotlib.figure import Figure

PANEL_INCHES = (5.4, 3.4)


def figure_of(*titles: str, panel: tuple[float, float] = PANEL_INCHES) -> tuple[Figure, list[Any]]:
    """A row of titled panels. No pyplot, so no window and no global state."""
    figure = Figure(figsize=(panel[0] * len(titles), panel[1]), layout="constrained")
    panels = list(figure.subplots(1, len(titles), squeeze=False)[0])
    for axes, title in zip(panels, titles, strict=True):
        style_panel(axes, title)
    return figure, panels


def style_panel(axes: Any, title: str) -> None:
    axes.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)


def add_legend(axes: Any, **options: Any) -> None:
    axes.legend(frameon=False, fontsize="small", **options)
