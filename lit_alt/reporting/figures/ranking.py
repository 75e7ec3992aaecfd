"""Draws how well each measure ranks the gap."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from lit_alt.keys import GAP
from lit_alt.reporting.figures.style import (
    FONT_POINTS,
    PANEL_INCHES,
    PaperFigure,
    count_equal_points,
    figure_of,
    plain,
    set_unit,
    share_ranges,
    style_panel,
)
from lit_alt.study.ranking import Ranking, Score

WIDTH_INCHES, INCHES_PER_MEASURE, SCATTER_INCHES = 7, 0.15, 1.7
SCATTERED_MEASURES = 3
# Each score's field, with its title and the least that it can be.
SCORES = {
    "tau": ("Kendall's τ", -1),
    "granulated_tau": ("Granulated τ", -1),
    "information": ("CMI", 0),
}
HOW_TO_READ = (
    "Random measures stay in the shaded band 95% of the time. A dashed line is the best single "
    "setting's score. † reads held-out labels."
)


def ranking_figure(rankings: Sequence[Ranking]) -> Figure:
    """Draw each ranking's three scores, and under them the runs of its best label-free measures."""
    heights = []
    for ranking in rankings:
        heights += [INCHES_PER_MEASURE * len(ranking.scores) + 0.95, SCATTER_INCHES]
    figure = PaperFigure(figsize=(WIDTH_INCHES, sum(heights)), layout="constrained")
    rows: Any = figure.subfigures(len(heights), 1, height_ratios=heights)
    for ranking, upper, lower in zip(rankings, rows[::2], rows[1::2], strict=True):
        title = f"{plain(ranking.name, 60, 1)}: {len(ranking.results)} runs"
        upper.suptitle(f"{title}\n{plain(HOW_TO_READ, 100)}", fontsize=FONT_POINTS)
        panels = upper.subplots(1, len(SCORES))
        for axes, field in zip(panels, SCORES, strict=True):
            _draw_scores(axes, ranking, field)
        _name_measures(panels[0], ranking, width=40)
        best = label_free(ranking)
        for place, axes in enumerate(lower.subplots(1, SCATTERED_MEASURES, sharey=True)):
            axes.set_visible(place < len(best))
            if place < len(best):
                _draw_runs(axes, ranking, best[place].name)
                axes.label_outer()
    return figure


def ranking_panels(ranking: Ranking) -> dict[str, Figure]:
    """Draw a ranking's τ, and the runs of its two best label-free measures, each one panel wide."""
    height = INCHES_PER_MEASURE * len(ranking.scores) + 1.1
    scores, (axes,) = figure_of("", panel=(PANEL_INCHES[0], height))
    _draw_scores(axes, ranking, "tau")
    _name_measures(axes, ranking, width=30)
    scores.supxlabel(plain(HOW_TO_READ, 56), fontsize=FONT_POINTS - 1)
    figures, panels = {"The ranking of measures": scores}, []
    for score in label_free(ranking)[:2]:
        figure, (axes,) = figure_of("")
        _draw_runs(axes, ranking, score.name)
        figures[f"The gap against {score.name}"] = figure
        panels.append(axes)
    share_ranges(panels, "y")
    return figures


def label_free(ranking: Ranking) -> list[Score]:
    """List the scored measures that read no held-out labels, with the best first."""
    return [score for score in ranking.scores if score.tau is not None and not score.reads_labels]


def _draw_scores(axes: Any, ranking: Ranking, field: str) -> None:
    title, least = SCORES[field]
    style_panel(axes, title)
    axes.set(xlim=(least - 0.04, 1.04), ylim=(len(ranking.scores), -1))
    axes.set_yticks(range(len(ranking.scores)), [])
    if (limit := getattr(ranking.random_limit, field)) is None:
        axes.set_xlabel("not defined on this grid")
        return
    axes.axvspan(least * limit, limit, color="0.88", zorder=0)
    if ranking.best_setting and (value := getattr(ranking.best_setting, field)) is not None:
        axes.axvline(value, color="tab:orange", linestyle="--", linewidth=1)
    for place, score in enumerate(ranking.scores):
        colour = "0.45" if score.reads_labels else "tab:blue"
        if (value := getattr(score, field)) is not None:
            axes.plot(value, place, "o", markersize=4, color=colour)
        if field == "tau" and score.interval:
            axes.hlines(place, *score.interval, color=colour)


def _name_measures(axes: Any, ranking: Ranking, width: int) -> None:
    names = []
    for score in ranking.scores:
        name = plain(score.name.removeprefix("measure/"), width, lines=1)
        names.append(f"{name} †" if score.reads_labels else name)
    axes.set_yticks(range(len(names)), names)


def _draw_runs(axes: Any, ranking: Ranking, name: str) -> None:
    style_panel(axes, "")
    results = [result for result in ranking.results if name in result]
    axes.plot([result[name] for result in results], [result[GAP] for result in results], ".")
    count_equal_points(axes)
    axes.set(xlabel=plain(name, 36), ylabel="held-out − training error")
    set_unit(axes.yaxis, GAP)
