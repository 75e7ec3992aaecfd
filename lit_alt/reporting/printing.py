"""The text that the `table` command prints, in each of its formats."""

import logging
from collections.abc import Sequence
from pathlib import Path

from lit_alt.errors import InputError, RunError
from lit_alt.reporting.formats import as_latex, as_markdown, as_tabular, as_terminal
from lit_alt.reporting.records import study_records
from lit_alt.reporting.tables import Table, paper_table, study_tables, tuning_table
from lit_alt.reporting.tidy_csv import csv_of, rounded
from lit_alt.study.groups import Study
from lit_alt.utils.files import check_is_ours

log = logging.getLogger(__name__)

RANKING_MARK = "lit_alt ranking"

LAYOUTS = {
    "terminal": as_terminal,
    "markdown": as_markdown,
    "latex": as_latex,
    "tabular": as_tabular,
}
FORMATS = (*LAYOUTS, "csv")


def tables_text(study: Study, form: str) -> str:
    """Lay out a study's tables. "tabular" has only those that go into a paper."""
    if form == "csv":
        return csv_of(map(rounded, study_records(study)))
    if form != "tabular":
        return _laid_out(study_tables(study), form)
    tunings = [table for each in study.comparisons if (table := tuning_table(each)).rows]
    return _laid_out([*tunings, paper_table(study)], form)


def ranking_text(study: Study, form: str, folder: Path) -> str:
    """Lay out how well each measure ranks the gap, and draw that as ranking.png in the folder."""
    from lit_alt.reporting.figures.ranking import ranking_figure
    from lit_alt.reporting.figures.style import save_figure
    from lit_alt.reporting.ranking_tables import ranking_records, ranking_table
    from lit_alt.study.ranking import require_rankings  # These are slow to import.

    rankings = require_rankings(study)
    path = folder / "ranking.png"
    try:
        check_is_ours(path, RANKING_MARK.encode())
        save_figure(ranking_figure(rankings), path, metadata={"Title": RANKING_MARK})
        log.info(f"Wrote {path}")
    except (InputError, RunError) as error:
        log.warning(f"The figure is left out. {error}")
    if form == "csv":
        return csv_of(record for each in rankings for record in ranking_records(each))
    return _laid_out([ranking_table(each) for each in rankings], form)


def _laid_out(tables: Sequence[Table], form: str) -> str:
    return "\n\n\n".join(map(LAYOUTS[form], tables)) + "\n"
