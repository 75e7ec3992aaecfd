"""`report DIR`: one HTML page for a run or a sweep, or the sweep's main figure."""

import os
from collections.abc import Sequence
from pathlib import Path

from lit_alt.cli.folder_arguments import FolderParser
from lit_alt.cli.suggestions import did_you_mean
from lit_alt.errors import InputError
from lit_alt.files import atomic_writer, expand_home, write_text
from lit_alt.keys import KEYS
from lit_alt.reporting.groups import read_study
from lit_alt.reporting.panels import SCATTERED
from lit_alt.reporting.runs import checked_result, config_text, is_run_folder
from lit_alt.run_folder import RunFolder

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
FIGURE_DPI = 150
HELP_KEYS = f"""\
  DIR                         A run, finished or not, a sweep, or any folder with runs
  --out FILE.html             By default report.html in DIR
  --out FILE.png              Only the figure of test errors and gaps; also .pdf and .svg
  --term KEY                  What that figure plots the gap against: {SCATTERED[0]}"""


class Report:
    def __init__(self, arguments: Sequence[str]) -> None:
        parser = FolderParser("report", "runs/table1", HELP_KEYS)
        parser.add_argument("--out", type=expand_home)
        parser.add_argument("--term", default=SCATTERED[0])
        options = parser.parse_args(arguments)
        self.folder, self.term = RunFolder(options.folder), options.term
        self.out: Path = options.out or self.folder.report
        if self.out.suffix not in (".html", *FIGURE_SUFFIXES):
            raise InputError(f"--out must end in .html, {', '.join(FIGURE_SUFFIXES)}: {self.out}")
        if self.term not in KEYS:
            advice = did_you_mean(self.term, KEYS, otherwise="docs/keys.md lists the keys.")
            raise InputError(f"--term {self.term} is not a recorded key. {advice}")

    def run(self) -> None:
        if self.out.suffix in FIGURE_SUFFIXES:
            self._write_figure()
        else:
            write_text(self.out, self._page())
        print(f"Wrote {self.out}")

    def _page(self) -> str:
        from lit_alt.reporting.report import render_report, render_study  # Slow, for --help.

        folder = self.folder
        if not is_run_folder(folder.path):
            return render_study(read_study(folder.path), self.term)
        result = checked_result(folder) if os.path.lexists(folder.result) else None
        name, rows = folder.path.resolve().name, folder.read_metrics()
        return render_report(name, config_text(folder), rows, result, folder.views)

    def _write_figure(self) -> None:
        from lit_alt.reporting.figures import overview_figure

        study = read_study(self.folder.path)
        if not (finished := [comparison for comparison in study.comparisons if comparison.trials]):
            raise InputError(f"No run in {self.folder.path} has finished, so there is no figure.")
        with atomic_writer(self.out) as file:
            figure = overview_figure(finished, self.term)
            figure.savefig(file, format=self.out.suffix[1:], dpi=FIGURE_DPI)
