"""The report of one run."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from lit_alt.keys import GAP_KEYS, KEYS, describe, table_name
from lit_alt.reporting.certificate_text import certificate_lines
from lit_alt.reporting.chart_list import Chart, own_charts
from lit_alt.reporting.figures.curves import Rows, run_curves
from lit_alt.reporting.pages import sentences
from lit_alt.reporting.pages.markup import chart_sections, png_url, render_page, svg_urls
from lit_alt.reporting.summary import bound_table, caveats, headline
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.stored import stored_config
from lit_alt.runs.validity import status_of
from lit_alt.study.findings import numbers_of


def run_page(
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
    rows = [numbers_of(row, result) for row in rows]
    measured = next((row for row in rows[::-1] if "bound/ramp/train" in row), {})
    newest = result or {**measured, "config": stored_config(folder) if folder else {}}
    later = _later_work(folder) if folder and result else {}

    def draw(chart: Chart) -> Figure | None:
        return run_curves(chart, rows, newest)

    own = own_charts({key for row in rows for key in row})
    return render_page(
        "run.html.j2",
        name=name,
        headline=headline(result) if result else f"Unfinished. Epochs so far: {len(rows)}",
        opening=sentences.about_run(result) if result else [],
        caveats=caveats(result) if result else [],
        hardware=result and result["hardware"],
        epoch=newest.get("epoch"),
        bound_table=bound_table(newest),
        sections=chart_sections(draw) | {"Other values": svg_urls((c.title, draw(c)) for c in own)},
        views=png_url(views),
        values=list(_described_values(newest)),
        config=config,
        **later,
    )


def _described_values(values: Mapping[str, Any]) -> Iterable[tuple[str, float, str, str, str]]:
    """Yield each recorded number with its meaning, equation and status. A user's own have none."""
    names, order = values.get("data", {}).get("class_names") or [], [*KEYS]
    keys = [key for key in numbers_of(values) if key not in (*GAP_KEYS, "format_version", "seed")]
    for key in sorted(keys, key=lambda key: [*order, table_name(key)].index(table_name(key))):
        meaning, equation = describe(key)[:2]
        if (label := re.search(r"/class_(?:error/)?(\d+)$", key)) and int(label[1]) < len(names):
            meaning = meaning.replace("class Y", f"the class {names[int(label[1])]}")
        yield key, values[key], meaning, equation, status_of(key, values)


def _later_work(folder: RunFolder) -> dict[str, Any]:
    """Read the figures of `analyze` and the sentences of `certify`, where a run has them."""
    pictures = {path.stem: png_url(path) for path in sorted(folder.path.glob("analysis/*.png"))}
    found: dict[str, Any] = {"analysis": {name: url for name, url in pictures.items() if url}}
    try:
        certificate = json.loads((folder.path / "certificate.json").read_bytes())
        found["certificate"] = certificate_lines(certificate)
    except FileNotFoundError:
        pass
    except (OSError, ValueError, KeyError, TypeError):
        found["certificate"] = ["certificate.json cannot be read. Repeat the certify command."]
    return found
