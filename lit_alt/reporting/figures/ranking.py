"""Draws how well each measure ranks the gap."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from lit_alt.keys import GAP
from lit_alt.reporting.figures.style import FONT_POINTS, PaperFigure, plain, style_panel
from lit_alt.study.ranking import Ranking

WIDTH_INCHES, INCHES_PER_MEASURE, SCATTER_INCHES = 7, 0.15, 1.7
SCATTERED_MEASURES = 3
COLOURS = {False: "tab:blue", True: "0.45"}  # By whether the measure reads held-out labels.
# Each score's field, its title, and the least that it can be.
PANELS = (
    ("tau", "Kendall's τ", -1),
    ("granulated_tau", "Granulated τ", -1),
    ("information", "CMI", 0),
)


def ranking_figure(rankings: Sequence[Ranking]) -> Figure:
    """Draw each ranking's three scores, and under them the runs of its best label-free measures."""
    lists = [INCHES_PER_MEASURE * len(ranking.scores) + 0.8 for ranking in rankings]
    heights = [inches for own in lists for inches in (own, SCATTER_INCHES)]
    figure = PaperFigure(figsize=(WIDTH_INCHES, sum(heights)), layout="constrained")
    rows: Any = figure.subfigures(len(heights), 1, height_ratios=heights)
    for ranking, upper, lower in zip(rankings, rows[::2], rows[1::2], strict=True):
        upper.suptitle(
            f"{plain(ranking.name, 60, 1)}: {len(ranking.results)} runs\n"
            "Random measures stay in the shaded band 95% of the time. † reads held-out labels.",
            fontsize=FONT_POINTS,
        )
        panels = upper.subplots(1, len(PANELS))
        for axes, (field, title, least) in zip(panels, PANELS, strict=True):
            style_panel(axes, title)
            _draw_scores(axes, ranking, field, least)
        names = [plain(s.name, 40, 1) + (" †" if s.reads_labels else "") for s in ranking.scores]
        panels[0].set_yticks(range(len(names)), names)
        best = (s.name for s in ranking.scores if s.tau is not None and not s.reads_labels)
        for axes in lower.subplots(1, SCATTERED_MEASURES, sharey=True):
            _draw_runs(axes, ranking, next(best, None))
    return figure


def _draw_scores(axes: Any, ranking: Ranking, field: str, least: float) -> None:
    axes.set(xlim=(least - 0.04, 1.04), ylim=(len(ranking.scores), -1))
    axes.set_yticks(range(len(ranking.scores)), [])
    if (limit := getattr(ranking.random_limit, field)) is None:
        axes.set_xlabel("not defined on this grid")
        return
    axes.axvspan(least * limit, limit, color="0.88", zorder=0)
    for place, score in enumerate(ranking.scores):
        colour = COLOURS[score.reads_labels]
        if (value := getattr(score, field)) is not None:
            axes.plot(value, place, "o", markersize=4, color=colour)
        if field == "tau" and score.interval:
            axes.hlines(place, *score.interval, color=colour)


def _draw_runs(axes: Any, ranking: Ranking, name: str | None) -> None:
    style_panel(axes, "")
    axes.set_visible(name is not None)
    if name:
        results = [result for result in ranking.results if name in result]
        axes.plot([result[name] for result in results], [result[GAP] for result in results], ".")
        axes.set(xlabel=plain(name, 36), ylabel="held-out − training error")
        axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))
        axes.label_outer()
