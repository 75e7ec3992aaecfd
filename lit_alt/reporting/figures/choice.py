"""Draws the figure that `report --figure` names."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from lit_alt.errors import InputError
from lit_alt.keys import TEST_ERROR
from lit_alt.reporting.chart_list import ERROR_CURVES, Chart
from lit_alt.reporting.figures.curves import method_curves, read_curves
from lit_alt.reporting.figures.method_looks import looks_of
from lit_alt.reporting.figures.ranking import ranking_figure
from lit_alt.reporting.figures.results import gap_figure, overview_figure, tuning_figure
from lit_alt.reporting.figures.setting import setting_figure
from lit_alt.runs.stored import find_runs
from lit_alt.study.groups import Comparison, Study
from lit_alt.study.ranking import require_rankings
from lit_alt.study.selection import select
from lit_alt.study.setting_lines import checked_setting

MOST_COMPARISONS = 60


def chosen_figure(
    folder: Path, name: str | None, term: str, x: str | None, view: dict[str, Any]
) -> Figure:
    """Draw a figure of a folder's runs. `view` holds the arguments of `selection.select`."""
    if x:
        x = checked_setting(x, [run for run in find_runs(folder) if run.config])
        view = view | {"by": [*(view.get("by") or ()), x]}
    study = select(folder, **view)
    if not any(each.trials for each in study.comparisons):
        raise InputError(f"No run in {folder} has finished, so there is no figure.")
    if study.comparisons[0].further_metrics:
        raise InputError("A figure shows one --metric. Draw a figure for each.")
    if not (figure := _drawn(study, name, term, x)):
        raise InputError(f"The runs in {folder} recorded nothing for --figure {name}.")
    return figure


def _drawn(study: Study, name: str | None, term: str, x: str | None) -> Figure | None:
    if name == "ranking":
        return ranking_figure(require_rankings(study))
    finished = _finished(study, most=1 if name == "curves" else MOST_COMPARISONS)
    looks = looks_of(study.comparisons)
    if x:
        return setting_figure(finished, x)
    if name == "curves":
        metric = finished[0].metric
        chart = ERROR_CURVES if metric == TEST_ERROR else Chart("", (metric,))
        methods, _ = read_curves(finished[0])
        return method_curves(chart, methods, looks, named=True)
    if name == "gap":
        return gap_figure([group for each in finished for group in each.groups], term, looks)
    if name == "tuning":
        return tuning_figure(finished, looks)
    return overview_figure(finished, None if name == "seeds" else term, looks)


def _finished(study: Study, most: int) -> list[Comparison]:
    finished = [each for each in study.comparisons if each.trials]
    if len(finished) > most:
        raise InputError(
            f"There are {len(finished)} comparisons, and this figure holds {most}. "
            "Choose with --only, or join them with --by."
        )
    return finished
