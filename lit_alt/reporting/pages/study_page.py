"""The report of a folder of runs."""

from collections.abc import Sequence
from typing import Any

from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from lit_alt.keys import describe
from lit_alt.reporting import tables
from lit_alt.reporting.chart_list import ERROR_CURVES, SCATTERED, Chart
from lit_alt.reporting.figures.curves import MOST_CURVES, method_curves, read_curves
from lit_alt.reporting.figures.method_looks import Looks, looks_of
from lit_alt.reporting.figures.ranking import ranking_figure
from lit_alt.reporting.figures.results import gap_figure, overview_figure, tuning_figure
from lit_alt.reporting.pages import sentences
from lit_alt.reporting.pages.markup import (
    Pictures,
    chart_sections,
    png_url,
    render_page,
    svg_url,
    svg_urls,
)
from lit_alt.reporting.ranking_tables import ranking_table
from lit_alt.study.groups import Comparison, Group, Study
from lit_alt.study.ranking import rank_measures
from lit_alt.study.selection import with_every_setting

# These keep the page of a large sweep small and quick. They count comparisons.
MOST_WITH_ALL_CHARTS, MOST_WITH_ERROR_CURVES = 3, 60


def study_page(study: Study, term: str = SCATTERED[0]) -> str:
    """Return the page of a folder of runs. Of many comparisons, each gets fewer charts."""
    comparisons, looks = study.comparisons, looks_of(study.comparisons)
    groups = [group for each in comparisons for group in each.groups]
    in_full = len(comparisons) <= MOST_WITH_ALL_CHARTS
    views = {
        group.family: run.folder.views
        for group in groups
        for run in group.trials[:1]
        if run.folder.views.exists()
    }
    rankings = rank_measures(with_every_setting(study))
    return render_page(
        "study.html.j2",
        name=study.name,
        opening=sentences.about_study(study, in_full),
        summary=len(comparisons) > 1 and tables.paper_table(study),
        in_full=in_full,
        scatters={} if in_full else _scatters(groups, term, looks),
        parts=[_part(each, term, looks, len(comparisons)) for each in comparisons],
        rankings=[ranking_table(ranking) for ranking in rankings],
        ranking_figure=rankings and svg_url(ranking_figure(rankings)),
        views={name: url for name in [*views][:MOST_CURVES] if (url := png_url(views[name]))},
        unknown=tables.unknown_runs(study),
    )


def _part(comparison: Comparison, term: str, looks: Looks, among: int) -> dict[str, Any]:
    notes: list[str] = []
    methods = read_curves(comparison, notes) if among <= MOST_WITH_ERROR_CURVES else []

    def draw(chart: Chart) -> Figure | None:
        return method_curves(chart, methods, looks)

    if among <= MOST_WITH_ALL_CHARTS and comparison.trials:
        leading = {
            "Each seed's result": overview_figure([comparison], None, looks),
            "Tuning": tuning_figure([comparison], looks),
        }
        pictures = svg_urls(leading.items()) | _scatters(comparison.groups, term, looks)
        sections = chart_sections(draw)
        if (key := comparison.metric) != "test/error":
            sections = {"": svg_urls([(key, draw(Chart("", (key,))))])} | sections
    else:
        pictures, sections = {}, {"": svg_urls([(ERROR_CURVES.title, draw(ERROR_CURVES))])}
    return {
        "name": comparison.name,
        "opening": sentences.about_comparison(comparison),
        "pictures": pictures,
        "tables": tables.tables_of(comparison),
        "colours": {group.name: to_hex(looks[group.family]["color"]) for group, _ in methods},
        "notes": notes,
        "sections": {name: drawn for name, drawn in sections.items() if drawn},
    }


def _scatters(groups: Sequence[Group], term: str, looks: Looks) -> Pictures:
    return svg_urls(
        (f"The gap against the {describe(key).label}", gap_figure(groups, key, looks))
        for key in dict.fromkeys([term, *SCATTERED])
    )
