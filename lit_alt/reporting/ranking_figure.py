"""Draws how well each measure ranks the gap."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from lit_alt.reporting.charts import style_panel
from lit_alt.reporting.formats import printable
from lit_alt.reporting.panels import GAP
from lit_alt.reporting.ranking import TERMS, Ranking

WIDTH_INCHES, INCHES_PER_MEASURE, FEWEST_ROWS = 13, 0.24, 12
COLOURS = {False: "tab:blue", True: "0.45"}  # By whether the measure reads held-out labels.
# Each score's field, its title, and the least that it can be.
PANELS = (
    ("tau", "Kendall's τ", -1),
    ("granulated_tau", "Granulated τ", -1),
    ("information", "CMI", 0),
)


def ranking_figure(rankings: Sequence[Ranking]) -> Figure:
    """Draw a row for each ranking: the three scores, and the best label-free measure's runs."""
    heights = [INCHES_PER_MEASURE * max(len(r.scores), FEWEST_ROWS) + 1.1 for r in rankings]
    figure = Figure(figsize=(WIDTH_INCHES, sum(heights)), layout="constrained")
    rows = figure.subfigures(len(rankings), 1, squeeze=False, height_ratios=heights)[:, 0]
    for ranking, row in zip(rankings, rows, strict=True):
        row.suptitle(
            f"{printable(ranking.name)}: {len(ranking.results)} runs. Random measures stay in the "
            "shaded band 95% of the time. † reads held-out labels.",
            parse_math=False,
        )
        *panels, scatter = row.subplots(1, 4, width_ratios=(4, 3, 3, 4))
        for axes, (field, title, least) in zip(panels, PANELS, strict=True):
            style_panel(axes, title)
            _draw_scores(axes, ranking, field, least)
        names = [printable(s.name) + " †" * TERMS.get(s.name, False) for s in ranking.scores]
        panels[0].set_yticks(range(len(names)), names, parse_math=False)
        _draw_best(scatter, ranking)
    return figure


def _draw_scores(axes: Any, ranking: Ranking, field: str, least: float) -> None:
    axes.set(xlim=(least - 0.04, 1.04), ylim=(len(ranking.scores), -1))
    axes.set_yticks(range(len(ranking.scores)), [])
    if (limit := getattr(ranking.random_limit, field)) is None:
        axes.text(0.5, 0.5, "not defined\non this grid", ha="center", transform=axes.transAxes)
        return
    axes.axvspan(least * limit, limit, color="0.88", zorder=0)
    for place, score in enumerate(ranking.scores):
        colour = COLOURS[TERMS.get(score.name, False)]
        if (value := getattr(score, field)) is not None:
            axes.plot(value, place, "o", color=colour)
        if field == "tau" and score.interval:
            axes.hlines(place, *score.interval, color=colour)


def _draw_best(axes: Any, ranking: Ranking) -> None:
    style_panel(axes, "The best without held-out labels")
    names = (s.name for s in ranking.scores if s.tau is not None and not TERMS.get(s.name))
    if best := next(names, None):
        results = [result for result in ranking.results if best in result]
        axes.plot([result[best] for result in results], [result[GAP] for result in results], "o")
        axes.set_xlabel(printable(best), parse_math=False)
    axes.set_ylabel("held-out − training error")
    axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))
