"""One self-contained HTML page, or one figure, for a run or for all the runs in a folder."""

import base64
import io
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from matplotlib import rc_context
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from lit_alt.errors import InputError
from lit_alt.keys import KEYS, table_name
from lit_alt.reporting import figures, report_summary, tables
from lit_alt.reporting.certificate_text import certificate_lines
from lit_alt.reporting.chart_list import (
    GAPS,
    SCATTERED,
    SECTIONS,
    Chart,
    own_charts,
    with_gaps,
    words_for,
)
from lit_alt.reporting.figure_style import save_figure
from lit_alt.reporting.figures import Looks, Rows
from lit_alt.reporting.ranking_figure import ranking_figure
from lit_alt.reporting.summary import bound_table, caveats, headline
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.stored import checked_result, config_text, is_run_folder, stored_config
from lit_alt.runs.validity import status_of
from lit_alt.study.findings import numbers_of
from lit_alt.study.groups import Comparison, Group, Study, read_study
from lit_alt.study.ranking import TOO_FEW, rank_measures, ranking_table
from lit_alt.study.selection import check_recorded, select, with_every_setting
from lit_alt.utils.files import write_text

# Data URLs, by their titles.
Pictures = dict[str, str]

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
ERROR_CURVES = SECTIONS["Error curves"][0]
# These keep the page of a large sweep small and quick. They count comparisons, and rows of one.
MOST_WITH_ALL_CHARTS, MOST_WITH_ERROR_CURVES, MOST_CURVES = 3, 60, 12


def write_report(
    folder: Path,
    out: Path | None = None,
    term: str = SCATTERED[0],
    figure: str | None = None,
    **view: Any,
) -> Path:
    """Write the page of a run or of a folder of runs, or one figure, and return its path.

    `view` holds the arguments of `selection.select`.
    """
    run = RunFolder(folder)
    out = out or run.report
    if out.suffix not in (".html", *FIGURE_SUFFIXES):
        raise InputError(f"--out must end in .html, {', '.join(FIGURE_SUFFIXES)}: {out}")
    if figure and out.suffix == ".html":
        raise InputError("--figure needs a picture's name as --out, such as figure.pdf.")
    if term not in KEYS:
        study = None
        with suppress(InputError):
            study = read_study(folder)
        check_recorded("--term", term, study, known=[*KEYS, *GAPS])
    if out.suffix in FIGURE_SUFFIXES:
        save_figure(_one_figure(folder, select(folder, **view), figure, term), out)
    elif is_run_folder(folder):
        result = checked_result(run) if os.path.lexists(run.result) else None
        name, rows = folder.resolve().name, run.read_metrics()
        write_text(out, render_report(name, config_text(run), rows, result, run.views, run))
    else:
        write_text(out, render_study(select(folder, **view), term))
    return out


def render_report(
    name: str,
    config: str,
    rows: Rows,
    result: Mapping[str, Any] | None,
    views: Path | None = None,
    folder: RunFolder | None = None,
) -> str:
    """Return a run's page. With no `result`, it shows how far the run has come.

    With `folder`, the page also shows what `analyze` and `certify` have left there.
    """
    rows = [numbers_of(row) for row in rows]
    measured = next((row for row in rows[::-1] if "bound/ramp/train" in row), {})
    newest = result or {**measured, "config": stored_config(folder) if folder else {}}
    later = _later_work(folder) if folder and result else {}

    def draw(chart: Chart) -> Figure | None:
        return figures.run_figure(chart, rows, newest)

    own = own_charts({key for row in rows for key in row})
    return _render(
        "report.html.j2",
        name=name,
        headline=headline(result) if result else f"Unfinished. Epochs so far: {len(rows)}",
        opening=report_summary.about_run(result) if result else [],
        caveats=caveats(result) if result else [],
        hardware=result and result["hardware"],
        epoch=newest.get("epoch"),
        bound_table=bound_table(newest),
        sections=_sections(draw) | {"Other values": _pictures((c.title, draw(c)) for c in own)},
        views=_png(views),
        values=list(_described_values(newest)),
        config=config,
        **later,
    )


def render_study(study: Study, term: str = SCATTERED[0]) -> str:
    """Return the page of a folder of runs. Of many comparisons, each gets fewer charts."""
    comparisons, looks = study.comparisons, figures.looks_of(study.comparisons)
    groups = [group for each in comparisons for group in each.groups]
    in_full = len(comparisons) <= MOST_WITH_ALL_CHARTS
    views = {
        group.family: run.folder.views
        for group in groups
        for run in group.trials[:1]
        if run.folder.views.exists()
    }
    rankings = rank_measures(with_every_setting(study))
    return _render(
        "study.html.j2",
        name=study.name,
        opening=report_summary.about_study(study, in_full),
        summary=len(comparisons) > 1 and tables.paper_table(study),
        in_full=in_full,
        scatters={} if in_full else _scatters(groups, term, looks),
        parts=[_part(each, term, looks, len(comparisons)) for each in comparisons],
        rankings=[ranking_table(ranking) for ranking in rankings],
        ranking_figure=rankings and _svg(ranking_figure(rankings)),
        views={name: url for name in [*views][:MOST_CURVES] if (url := _png(views[name]))},
        unknown=tables.unknown_runs(study),
    )


def _one_figure(folder: Path, study: Study, name: str | None, term: str) -> Figure:
    if not (finished := [each for each in study.comparisons if each.trials]):
        raise InputError(f"No run in {folder} has finished, so there is no figure.")
    looks = figures.looks_of(study.comparisons)
    if name == "ranking":
        if not (rankings := rank_measures(with_every_setting(study))):
            raise InputError(TOO_FEW)
        return ranking_figure(rankings)
    if len(finished) > (most := 1 if name == "curves" else MOST_WITH_ERROR_CURVES):
        raise InputError(
            f"There are {len(finished)} comparisons, and this figure holds {most}. "
            "Choose with --only, or join them with --by."
        )
    if name == "curves":
        metric = finished[0].metric
        chart = ERROR_CURVES if metric == "test/error" else Chart("", (metric,))
        drawn = figures.methods_figure(chart, _curves_of(finished[0], []), looks, named=True)
    elif name == "gap":
        drawn = figures.gap_figure([g for each in finished for g in each.groups], term, looks)
    elif name == "tuning":
        drawn = figures.tuning_figure(finished, looks)
    else:
        drawn = figures.overview_figure(finished, None if name == "seeds" else term, looks)
    if not drawn:
        raise InputError(f"The runs in {folder} recorded nothing for --figure {name}.")
    return drawn


def _part(comparison: Comparison, term: str, looks: Looks, among: int) -> dict[str, Any]:
    notes: list[str] = []
    methods = _curves_of(comparison, notes) if among <= MOST_WITH_ERROR_CURVES else []

    def draw(chart: Chart) -> Figure | None:
        return figures.methods_figure(chart, methods, looks)

    if among <= MOST_WITH_ALL_CHARTS and comparison.trials:
        leading = {
            "Each seed's result": figures.overview_figure([comparison], None, looks),
            "Tuning": figures.tuning_figure([comparison], looks),
        }
        pictures = _pictures(leading.items()) | _scatters(comparison.groups, term, looks)
        sections = _sections(draw)
        if (key := comparison.metric) != "test/error":
            sections = {"": _pictures([(key, draw(Chart("", (key,))))])} | sections
    else:
        pictures, sections = {}, {"": _pictures([(ERROR_CURVES.title, draw(ERROR_CURVES))])}
    return {
        "name": comparison.name,
        "opening": report_summary.about_comparison(comparison),
        "pictures": pictures,
        "tables": tables.tables_of(comparison),
        "colours": {group.name: to_hex(looks[group.family]["color"]) for group, _ in methods},
        "notes": notes,
        "sections": {name: drawn for name, drawn in sections.items() if drawn},
    }


def _curves_of(comparison: Comparison, notes: list[str]) -> list[tuple[Group, Sequence[Rows]]]:
    """Read the rows of each group's runs, and add to `notes` what the curves leave out."""
    groups = [group for group in comparison.groups if group.trials]
    if len(groups) > MOST_CURVES:
        notes.append(f"The curves are of the first {MOST_CURVES} of {len(groups)} rows.")
    methods: list[tuple[Group, Sequence[Rows]]] = []
    for group in groups[:MOST_CURVES]:
        seeds = []
        for run in group.trials:
            rows = []
            with suppress(InputError):
                rows = [with_gaps(row) for row in run.folder.read_metrics()]
            if rows:
                seeds.append(rows)
            elif not run.result.get("trained_elsewhere"):
                notes.append(f"The curves leave out {run.name}: its metrics.jsonl cannot be read.")
        methods.append((group, seeds))
    return methods


def _scatters(groups: Sequence[Group], term: str, looks: Looks) -> Pictures:
    return _pictures(
        (f"The gap against the {words_for(key)}", figures.gap_figure(groups, key, looks))
        for key in dict.fromkeys([term, *SCATTERED])
    )


def _described_values(values: Mapping[str, Any]) -> Iterable[tuple[str, float, str, str, str]]:
    """Yield each recorded number with its meaning, equation and status. A user's own have none."""
    names, order = values.get("data", {}).get("class_names") or [], [*KEYS]
    keys = [key for key in numbers_of(values) if key not in (*GAPS, "format_version", "seed")]
    for key in sorted(keys, key=lambda key: [*order, table_name(key)].index(table_name(key))):
        meaning, equation, _ = KEYS.get(table_name(key), ("", "", ""))
        if (label := re.search(r"/class_(?:error/)?(\d+)$", key)) and int(label[1]) < len(names):
            meaning = meaning.replace("class Y", f"the class {names[int(label[1])]}")
        yield key, values[key], meaning, equation, status_of(key, values)


def _later_work(folder: RunFolder) -> dict[str, Any]:
    """Read the figures of `analyze` and the sentences of `certify`, where a run has them."""
    pictures = {path.stem: _png(path) for path in sorted(folder.path.glob("analysis/*.png"))}
    found: dict[str, Any] = {"analysis": {name: url for name, url in pictures.items() if url}}
    try:
        certificate = json.loads((folder.path / "certificate.json").read_bytes())
        found["certificate"] = certificate_lines(certificate)
    except FileNotFoundError:
        pass
    except (OSError, ValueError, KeyError, TypeError):
        found["certificate"] = ["certificate.json cannot be read. Repeat the certify command."]
    return found


def _sections(draw: Callable[[Chart], Figure | None]) -> dict[str, Pictures]:
    return {
        section: _pictures((chart.title, draw(chart)) for chart in charts)
        for section, charts in SECTIONS.items()
    }


def _pictures(titled: Iterable[tuple[str, Figure | None]]) -> Pictures:
    return {title: _svg(figure) for title, figure in titled if figure}


def _svg(figure: Figure) -> str:
    """Encode a figure compactly: text stays text, and a path's points are rounded."""
    svg = io.StringIO()
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    text = re.sub(
        r' d="[^"]*"', lambda d: re.sub(r"(\.\d)\d+| (?=\n)", r"\1", d[0]), svg.getvalue()
    )
    return _data_url("image/svg+xml", re.sub(r"\n +", "\n", text).encode())


def _png(path: Path | None) -> str | None:
    try:
        return _data_url("image/png", path.read_bytes()) if path else None
    except OSError:
        return None


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _render(template: str, **values: Any) -> str:
    loader = PackageLoader("lit_alt.reporting", ".")
    templates = Environment(loader=loader, autoescape=True, trim_blocks=True)
    templates.tests["best"] = lambda cell: isinstance(cell, tables.Best)
    page = templates.get_template(template).render(**values)
    return page.encode(errors="backslashreplace").decode()  # A path need not be valid UTF-8.
