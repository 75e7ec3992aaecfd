"""One self-contained HTML page, for a run or for all the runs in a folder."""

import base64
import io
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from lit_alt.errors import InputError, did_you_mean
from lit_alt.files import atomic_writer, write_text
from lit_alt.keys import KEYS
from lit_alt.reporting import figures
from lit_alt.reporting.figures import Rows
from lit_alt.reporting.formats import narrow_parts
from lit_alt.reporting.panels import SCATTERED, SECTIONS, Chart, with_gaps
from lit_alt.reporting.summary import bound_table, caveats, headline
from lit_alt.reporting.tables import tables_of, unknown_runs
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.groups import Comparison, Group, Study, read_study
from lit_alt.runs.stored import checked_result, config_text, is_run_folder

# Data addresses, by their titles.
Pictures = dict[str, str]

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
FIGURE_DPI = 150


def write_report(folder: Path, out: Path | None = None, term: str = SCATTERED[0]) -> Path:
    """Write the page of a run or of a folder of runs, or only the main figure. Returns its path."""
    run = RunFolder(folder)
    out = out or run.report
    if out.suffix not in (".html", *FIGURE_SUFFIXES):
        raise InputError(f"--out must end in .html, {', '.join(FIGURE_SUFFIXES)}: {out}")
    if term not in KEYS:
        advice = did_you_mean(term, KEYS, otherwise="docs/keys.md lists the keys.")
        raise InputError(f"--term {term} is not a recorded key. {advice}")
    if out.suffix in FIGURE_SUFFIXES:
        if not (finished := [each for each in read_study(folder).comparisons if each.trials]):
            raise InputError(f"No run in {folder} has finished, so there is no figure.")
        with atomic_writer(out) as file:
            figure = figures.overview_figure(finished, term)
            figure.savefig(file, format=out.suffix[1:], dpi=FIGURE_DPI)
    elif is_run_folder(folder):
        result = checked_result(run) if os.path.lexists(run.result) else None
        name, rows = folder.resolve().name, run.read_metrics()
        write_text(out, render_report(name, config_text(run), rows, result, run.views))
    else:
        write_text(out, render_study(read_study(folder), term))
    return out


def render_report(
    name: str, config: str, rows: Rows, result: Mapping[str, Any] | None, views: Path | None = None
) -> str:
    """A run's page. With no `result`, it shows how far the run has come."""
    rows = [with_gaps(row) for row in rows]
    newest = result or next((row for row in rows[::-1] if "bound/ramp/train" in row), {})
    return _render(
        "report.html.j2",
        name=name,
        headline=headline(result) if result else f"Unfinished. Epochs so far: {len(rows)}",
        caveats=caveats(result) if result else [],
        hardware=result and result["hardware"],
        epoch=newest.get("epoch"),
        bound_table=bound_table(newest),
        sections=_sections(lambda chart: figures.run_figure(chart, rows)),
        views=_png(views),
        keys=[(name, newest[name], key) for name, key in KEYS.items() if name in newest],
        config=config,
    )


def render_study(study: Study, term: str = SCATTERED[0]) -> str:
    parts = [_part(comparison, term) for comparison in study.comparisons]
    return _render("study.html.j2", name=study.name, parts=parts, unknown=unknown_runs(study))


def _part(comparison: Comparison, term: str) -> dict[str, Any]:
    groups, notes = comparison.groups, list[str]()
    methods = [list(_rows_of_seeds(group, notes)) for group in groups]
    scatters = (
        (f"The gap against {key}", figures.gap_figure(comparison, key))
        for key in SCATTERED
        if key != term
    )
    views = {
        group.name: next(filter(None, (_png(run.folder.views) for run in group.trials)), None)
        for group in groups
    }
    return {
        "name": comparison.name,
        "overview": comparison.trials and _svg(figures.overview_figure([comparison], term)),
        "tables": tables_of(comparison),
        "colours": {group.name: to_hex(figures.colour_of(i)) for i, group in enumerate(groups)},
        "notes": notes,
        "sections": {
            **_sections(lambda chart: figures.methods_figure(chart, methods)),
            "Gap against other terms": _pictures(scatters),
        },
        "views": {name: address for name, address in views.items() if address},
    }


def _rows_of_seeds(group: Group, notes: list[str]) -> Iterable[Rows]:
    for run in group.trials:
        try:
            rows = run.folder.read_metrics()
        except InputError:
            rows = []
        if rows:
            yield [with_gaps(row) for row in rows]
        else:
            notes.append(f"The curves leave out {run.name}: its metrics.jsonl cannot be read.")


def _sections(draw: Callable[[Chart], Figure | None]) -> dict[str, Pictures]:
    return {
        section: _pictures((chart.title, draw(chart)) for chart in charts)
        for section, charts in SECTIONS.items()
    }


def _pictures(titled: Iterable[tuple[str, Figure | None]]) -> Pictures:
    return {title: _svg(figure) for title, figure in titled if figure}


def _svg(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return _address("image/svg+xml", svg.getvalue())


def _png(path: Path | None) -> str | None:
    try:
        return _address("image/png", path.read_bytes()) if path else None
    except OSError:
        return None


def _address(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _render(template: str, **values: Any) -> str:
    templates = Environment(loader=PackageLoader("lit_alt.reporting", "."), autoescape=True)
    templates.globals["narrow_parts"] = narrow_parts
    page = templates.get_template(template).render(**values)
    return page.encode(errors="backslashreplace").decode()  # A path need not be valid UTF-8.
