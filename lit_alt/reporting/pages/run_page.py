"""The report of one run."""

import json
import re
from collections.abc import Mapping
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from lit_alt.keys import GAP_KEYS, KEYS, TRAINING_ERROR, describe, table_name
from lit_alt.reporting.certificate_text import stored_certificate_lines
from lit_alt.reporting.chart_list import Chart, own_charts
from lit_alt.reporting.figures.curves import Rows, run_curves
from lit_alt.reporting.figures.style import NO_LATEX
from lit_alt.reporting.pages import run_answer
from lit_alt.reporting.pages.facts import data_title, run_facts
from lit_alt.reporting.pages.markup import (
    PAGE_MARK,
    Pictures,
    chart_sections,
    png_url,
    render_page,
    svg_urls,
)
from lit_alt.reporting.pages.mistakes import class_errors, class_name, read_mistakes
from lit_alt.reporting.pages.words import counted
from lit_alt.reporting.summary import bound_table, caveats
from lit_alt.reporting.tables import Table
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.gaps import label_noise
from lit_alt.runs.names import method_name
from lit_alt.runs.stored import StoredRun, config_text, is_current, stored_config
from lit_alt.runs.validity import status_of
from lit_alt.study.findings import numbers_of
from lit_alt.utils.files import check_is_ours, write_text

Record = Mapping[str, Any]

# The headings of `summary.bound_table`'s columns, in words.
BOUND_HEADINGS = {
    "": "Loss",
    "train": "Training",
    "heldout": "Held-out",
    "product": "Theorem 1's bound on the gap",
    "certified": "Bound through Theorem 1",
    "direct": "Bound from held-out images",
}


def write_run_page(folder: RunFolder, rows: Rows, result: dict[str, Any]) -> None:
    """Write report.html into a run's folder, unless a file of the user's has that name."""
    check_is_ours(folder.report, PAGE_MARK)
    write_text(folder.report, run_page(folder, rows, result))


@rc_context(NO_LATEX)
def run_page(folder: RunFolder, rows: Rows, result: dict[str, Any] | None) -> str:
    """Return a run's page. With no `result`, it shows how far the run has come."""
    config = result["config"] if result else stored_config(folder)
    run = StoredRun(folder.path.resolve().name, folder, config, result or {})
    rows = [numbers_of(row, result or {"config": config}) for row in rows]
    newest = result or {**_last_measured(rows), "config": config}
    when = "after the last epoch" if result else f"after epoch {newest.get('epoch')}"
    return render_page(
        "run.html.j2",
        name=run.name,
        status=_status(result),
        subject=_subject(run, len(rows)),
        finished=_finished(folder, result) if result else None,
        facts=run_facts(run),
        bounds=_bounds(newest, when),
        sections=_charts(rows, newest),
        views=png_url(folder.views),
        values=_values(newest, when),
        config=config_text(folder),
    )


def _last_measured(rows: Rows) -> Record:
    """Return the last row that has bound terms, or else the last row."""
    measured = [row for row in rows if TRAINING_ERROR in row] or rows
    return measured[-1] if measured else {}


def _status(result: Record | None) -> str:
    if not result:
        return "Unfinished"
    return "Finished, stopped early" if result["stopped_early"] else "Finished"


def _subject(run: StoredRun, epochs: int) -> str:
    so_far = "" if run.result else f" Epochs so far: {epochs}."
    if not run.config:
        return f"Its config.yaml is damaged.{so_far}"
    data = data_title(run)
    if run.result.get("trained_elsewhere"):
        return f"A network that was trained elsewhere, on {data}."
    return f"{method_name(run.settings)} on {data}, seed {run.seed}.{so_far}"


def _finished(folder: RunFolder, result: Record) -> dict[str, Any]:
    """Gather what only a finished run has."""
    return {
        "tiles": run_answer.tiles_of(result),
        "bound_sentence": run_answer.bound_sentence(result),
        "caveats": caveats(result),
        "class_errors": class_errors(result),
        "mistakes": read_mistakes(folder, result),
        "certificate": stored_certificate_lines(folder, result),
        "analysis": _analysis(folder, result),
    }


def _bounds(record: Record, when: str) -> Table | None:
    if not (table := bound_table(record)):
        return None
    header = [BOUND_HEADINGS.get(term, term) for term in table[0]]
    confidence = run_answer.confidence_of(record)
    notes = [
        f"Unless it is marked, each of the last two bounds the true loss with {confidence} "
        "confidence, for an epoch chosen beforehand and a held-out split that did not steer "
        "training. Their keys end in certified and in direct.",
        "The bound through Theorem 1 is never the lower of the two: it explains the gap, and does "
        "not beat a test set.",
        run_answer.vacuous_sentence(record),
    ]
    if label_noise(record):
        notes.append("Here the held-out labels are clean, also in the gap that is bounded.")
    if images := record.get("variation/count"):
        notes.append(f"The variations rest on {counted(int(images), 'held-out image')}.")
    return Table(f"Bound terms {when}", header, table[1:], notes)


def _charts(rows: Rows, record: Record) -> dict[str, Pictures]:
    """Draw the curves. A single point says no more than the table of values, and takes time."""
    if len(rows) < 2:
        return {}

    def draw(chart: Chart) -> Figure | None:
        return run_curves(chart, rows, record, fewest_epochs=2)

    own = own_charts({key for row in rows for key in row})
    return chart_sections(draw) | {"Other values": svg_urls((c.title, draw(c)) for c in own)}


def _values(record: Record, when: str) -> Table:
    """List each recorded number with its meaning, equation and status. A user's own have none."""
    places = {name: place for place, name in enumerate(KEYS)}
    keys = [key for key in numbers_of(record) if key not in (*GAP_KEYS, "format_version", "seed")]
    rows = []
    for key in sorted(keys, key=lambda key: places.get(table_name(key), len(places))):
        entry = describe(key)
        meaning = entry.meaning
        if label := re.search(r"/class_(?:error/)?(\d+)$", key):
            meaning = meaning.replace("class Y", f"the class {class_name(record, int(label[1]))}")
        rows.append([key, f"{record[key]:.5g}", status_of(key, record), meaning, entry.equation])
    return Table(f"All values {when}", ["Key", "Value", "Kind", "Meaning", "Equation"], rows)


def _analysis(folder: RunFolder, result: Record) -> Pictures:
    """Read the figures that `analyze` drew for these weights."""
    try:
        if not is_current(json.loads((folder.path / "analysis.json").read_bytes()), result):
            return {}
    except (OSError, ValueError, AttributeError):
        return {}
    paths = sorted(folder.path.glob("analysis/*.png"))
    return {path.stem: url for path in paths if (url := png_url(path))}
