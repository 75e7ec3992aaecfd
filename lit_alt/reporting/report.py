"""The `report` command: a page or one figure, for a run or for all the runs in a folder."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from lit_alt.errors import InputError
from lit_alt.keys import GAP_KEYS, KEYS
from lit_alt.reporting.chart_list import SCATTERED
from lit_alt.reporting.figures.choice import chosen_figure
from lit_alt.reporting.figures.style import save_figure
from lit_alt.reporting.pages.run_page import run_page
from lit_alt.reporting.pages.study_page import study_page
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.stored import checked_result, config_text, is_run_folder
from lit_alt.study.groups import read_study
from lit_alt.study.selection import check_recorded, select
from lit_alt.utils.files import write_text

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")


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
        check_recorded("--term", term, study, known=[*KEYS, *GAP_KEYS])
    if out.suffix in FIGURE_SUFFIXES:
        save_figure(chosen_figure(folder, select(folder, **view), figure, term), out)
    elif is_run_folder(folder):
        result = checked_result(run) if os.path.lexists(run.result) else None
        name, rows = folder.resolve().name, run.read_metrics()
        write_text(out, run_page(name, config_text(run), rows, result, run.views, run))
    else:
        write_text(out, study_page(select(folder, **view), term))
    return out
