"""The report of a folder of runs: a comparison, a tuning sweep or a ranking of measures."""

from collections.abc import Sequence
from typing import Any

from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from lit_alt.keys import TEST_ERROR, describe
from lit_alt.reporting import tables
from lit_alt.reporting.chart_list import ERROR_CURVES, SCATTERED, Chart
from lit_alt.reporting.figures.curves import method_curves, read_curves
from lit_alt.reporting.figures.method_looks import Looks, looks_of
from lit_alt.reporting.figures.ranking import ranking_panels
from lit_alt.reporting.figures.results import gap_figure, overview_figure, tuning_figure
from lit_alt.reporting.pages.facts import data_title, study_facts
from lit_alt.reporting.pages.markup import Pictures, chart_sections, png_url, render_page, svg_urls
from lit_alt.reporting.pages.study_answers import (
    Answer,
    about_all,
    about_comparison,
    about_ranking,
)
from lit_alt.reporting.pages.words import counted
from lit_alt.reporting.ranking_tables import ranking_table
from lit_alt.runs.names import method_name
from lit_alt.runs.stored import StoredRun
from lit_alt.study.groups import Comparison, Group, Study
from lit_alt.study.meaning import used_settings
from lit_alt.study.ranking import Ranking, rank_measures
from lit_alt.study.selection import with_every_setting
from lit_alt.utils.statistics import FEWEST_RANKED

# These keep the page of a large sweep small and quick. They count comparisons.
MOST_WITH_ALL_CHARTS, MOST_WITH_ERROR_CURVES = 3, 60
MOST_VIEWS = 12


def study_page(study: Study, term: str = SCATTERED[0]) -> str:
    """Return the page of a folder of runs. Of many comparisons, each gets fewer charts."""
    comparisons, looks = study.comparisons, looks_of(study.comparisons)
    in_full = len(comparisons) <= MOST_WITH_ALL_CHARTS
    groups = _groups(study)
    every_setting = with_every_setting(study)
    runs = [run for group in _groups(every_setting) for run in group.trials + group.missing]
    rankings = rank_measures(every_setting)
    # A grid with nothing to compare within a setting is there to rank measures.
    is_grid = len(comparisons) > 1 and all(len(each.groups) == 1 for each in comparisons)
    is_tuning = any(group.candidates for group in groups)
    ranking_leads = bool(rankings) and (_has_measures(runs) or is_grid) and not is_tuning
    return render_page(
        "study.html.j2",
        name=study.name,
        status=_status(runs + study.unknown),
        subject=_subject(runs, len(comparisons)),
        answers=_answers(comparisons, rankings if ranking_leads else [], in_full),
        facts=study_facts(runs),
        summary=tables.paper_table(study) if len(comparisons) > 1 else None,
        in_full=in_full,
        scatters={} if in_full else _scatters(groups, term, looks),
        parts=[_part(each, term, looks, len(comparisons)) for each in comparisons],
        rankings=[_ranking_part(ranking) for ranking in rankings],
        ranking_leads=ranking_leads and not in_full,
        views=_views(groups),
        unknown=tables.unknown_runs(study),
    )


def _groups(study: Study) -> list[Group]:
    return [group for each in study.comparisons for group in each.groups]


def _has_measures(runs: Sequence[StoredRun]) -> bool:
    return any(key.startswith("measure/") for run in runs for key in run.result)


def _status(runs: Sequence[StoredRun]) -> str:
    finished = sum(bool(run.result) for run in runs)
    if finished == len(runs):
        return f"Finished: {counted(finished, 'run')}"
    return f"Unfinished: {finished:,} of {counted(len(runs), 'run')} done"


def _subject(runs: Sequence[StoredRun], comparisons: int) -> str:
    if not runs:
        return ""
    methods = _named_or_counted([method_name(used_settings(run)) for run in runs], "method")
    data = _named_or_counted([data_title(run) for run in runs], "data set")
    seeds = counted(len({run.seed for run in runs}), "seed")
    among = f" in {comparisons} comparisons," if comparisons > 1 else ""
    return f"{methods} on {data},{among} with {seeds}."


def _named_or_counted(names: Sequence[str], noun: str) -> str:
    distinct = list(dict.fromkeys(names))
    return " and ".join(distinct) if len(distinct) <= 2 else counted(len(distinct), noun)


def _answers(
    comparisons: Sequence[Comparison], rankings: Sequence[Ranking], in_full: bool
) -> list[tuple[str, Answer]]:
    """Return the answers that open the page, each with its title if there are several."""
    of_rankings = [(each.name, about_ranking(each)) for each in rankings]
    if in_full:
        answers = [(each.name, about_comparison(each)) for each in comparisons] + of_rankings
    else:
        answers = [*of_rankings, ("All comparisons", about_all(comparisons))]
    return answers if len(answers) > 1 else [("", answer) for _, answer in answers]


def _part(comparison: Comparison, term: str, looks: Looks, among: int) -> dict[str, Any]:
    """Gather what the page shows of one comparison, which is one of `among`."""
    methods, notes = read_curves(comparison) if among <= MOST_WITH_ERROR_CURVES else ([], [])

    def draw(chart: Chart) -> Figure | None:
        return method_curves(chart, methods, looks, fewest_epochs=1 if chart == ERROR_CURVES else 2)

    if among <= MOST_WITH_ALL_CHARTS and comparison.trials:
        pictures = _results(comparison, looks) | _scatters(comparison.groups, term, looks)
        sections = chart_sections(draw)
        if (key := comparison.metric) != TEST_ERROR:
            sections = {"": svg_urls([(key, draw(Chart("", (key,))))])} | sections
    else:
        pictures, sections = {}, {"": svg_urls([(ERROR_CURVES.title, draw(ERROR_CURVES))])}
    return {
        "name": comparison.name,
        "answer": about_comparison(comparison),
        "pictures": pictures,
        "tables": tables.tables_of(comparison),
        "colours": {group.name: to_hex(looks[group.family]["color"]) for group, _ in methods},
        "notes": notes,
        "sections": {name: drawn for name, drawn in sections.items() if drawn},
    }


def _results(comparison: Comparison, looks: Looks) -> Pictures:
    figures = [("Tuning", tuning_figure([comparison], looks))]
    is_one_tuned_row = len(comparison.groups) == 1 and comparison.groups[0].candidates
    if len(comparison.trials) > 1 and not is_one_tuned_row:
        figures.append(("Each seed's result", overview_figure([comparison], None, looks)))
    return svg_urls(figures)


def _scatters(groups: Sequence[Group], term: str, looks: Looks) -> Pictures:
    keys = {f"The gap against the {describe(key).label}": key for key in (term, *SCATTERED)}
    return svg_urls(
        (title, gap_figure(groups, key, looks, FEWEST_RANKED)) for title, key in keys.items()
    )


def _ranking_part(ranking: Ranking) -> dict[str, Any]:
    return {"pictures": svg_urls(ranking_panels(ranking).items()), "table": ranking_table(ranking)}


def _views(groups: Sequence[Group]) -> Pictures:
    """Read the sample views of one run of each method."""
    paths = {group.family: group.trials[0].folder.views for group in groups if group.trials}
    urls = {name: png_url(paths[name]) for name in list(paths)[:MOST_VIEWS]}
    return {name: url for name, url in urls.items() if url}
