"""The `report` command: a page or one figure, for a run or for all the runs in a folder."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from matplotlib import rc_context

from lit_alt.errors import InputError
from lit_alt.keys import GAP_KEYS, KEYS
from lit_alt.reporting.chart_list import SCATTERED
from lit_alt.reporting.figures.choice import chosen_figure
from lit_alt.reporting.figures.style import NO_LATEX, save_figure
from lit_alt.reporting.pages.markup import PAGE_MARK
from lit_alt.reporting.pages.run_page import run_page
from lit_alt.reporting.pages.study_page import study_page
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.inputs import check_not_input
from lit_alt.runs.stored import checked_result, find_runs, is_run_folder, read_rows
from lit_alt.study.groups import read_study
from lit_alt.study.selection import check_recorded, select
from lit_alt.utils.files import check_is_ours, write_text

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")


@rc_context(NO_LATEX)
def write_report(
    folder: Path,
    out: Path | None = None,
    term: str = SCATTERED[0],
    figure: str | None = None,
    x: str | None = None,
    **view: Any,
) -> Path:
    """Write the page of a run or of a folder of runs, or one figure, and return its path.

    `view` holds the arguments of `selection.select`.
    """
    run = RunFolder(folder)
    _check_choice(out or run.report, figure, x)
    if out is None:
        out = run.report
        check_is_ours(out, PAGE_MARK)
    elif out.exists():
        _check_is_no_input(out, folder)
    _check_term(folder, term)
    if out.suffix in FIGURE_SUFFIXES:
        save_figure(chosen_figure(folder, figure, term, x, view), out)
    elif is_run_folder(folder):
        result = checked_result(run) if os.path.lexists(run.result) else None
        write_text(out, run_page(run, read_rows(run, result), result))
    else:
        write_text(out, study_page(select(folder, **view), term))
    return out


def _check_choice(out: Path, figure: str | None, x: str | None) -> None:
    if out.suffix not in (".html", *FIGURE_SUFFIXES):
        raise InputError(f"--out must end in .html, {', '.join(FIGURE_SUFFIXES)}: {out}")
    if figure == "setting" and not x:
        raise InputError("--figure setting needs --x and a setting, such as --x data.train_size.")
    if x and figure != "setting":
        raise InputError("--x is the horizontal axis of --figure setting. Give both, or neither.")
    if figure and out.suffix == ".html":
        raise InputError("--figure needs a picture's name as --out, such as figure.pdf.")


def _check_is_no_input(out: Path, folder: Path) -> None:
    for run in find_runs(folder):
        if run.config:
            check_not_input(out, run.config, run.folder)


def _check_term(folder: Path, term: str) -> None:
    if term not in KEYS:
        study = None
        with suppress(InputError):
            study = read_study(folder)
        check_recorded("--term", term, study, known=[*KEYS, *GAP_KEYS])
