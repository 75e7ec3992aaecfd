"""Draws the figure that `report --figure` names."""

from pathlib import Path

from matplotlib.figure import Figure

from lit_alt.errors import InputError
from lit_alt.reporting.chart_list import (
    ERROR_CURVES,
    Chart,
)
from lit_alt.reporting.figures.curves import method_curves, read_curves
from lit_alt.reporting.figures.method_looks import looks_of
from lit_alt.reporting.figures.ranking import ranking_figure
from lit_alt.reporting.figures.results import gap_figure, overview_figure, tuning_figure
from lit_alt.study.groups import Study
from lit_alt.study.ranking import TOO_FEW, rank_measures
from lit_alt.study.selection import with_every_setting

MOST_COMPARISONS = 60


def chosen_figure(folder: Path, study: Study, name: str | None, term: str) -> Figure:
    if not (finished := [each for each in study.comparisons if each.trials]):
        raise InputError(f"No run in {folder} has finished, so there is no figure.")
    looks = looks_of(study.comparisons)
    if name == "ranking":
        if not (rankings := rank_measures(with_every_setting(study))):
            raise InputError(TOO_FEW)
        return ranking_figure(rankings)
    if len(finished) > (most := 1 if name == "curves" else MOST_COMPARISONS):
        raise InputError(
            f"There are {len(finished)} comparisons, and this figure holds {most}. "
            "Choose with --only, or join them with --by."
        )
    if name == "curves":
        metric = finished[0].metric
        chart = ERROR_CURVES if metric == "test/error" else Chart("", (metric,))
        drawn = method_curves(chart, read_curves(finished[0], []), looks, named=True)
    elif name == "gap":
        drawn = gap_figure([g for each in finished for g in each.groups], term, looks)
    elif name == "tuning":
        drawn = tuning_figure(finished, looks)
    else:
        drawn = overview_figure(finished, None if name == "seeds" else term, looks)
    if not drawn:
        raise InputError(f"The runs in {folder} recorded nothing for --figure {name}.")
    return drawn
