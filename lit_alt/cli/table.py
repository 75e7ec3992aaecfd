"""`table DIR`: the runs' results over their seeds. It does not import torch."""

from collections.abc import Sequence

from lit_alt.cli.folder_arguments import FolderParser
from lit_alt.reporting.formats import as_latex, as_markdown, as_terminal
from lit_alt.reporting.groups import read_study
from lit_alt.reporting.tables import study_tables
from lit_alt.reporting.tidy_csv import as_csv

LAYOUTS = {"terminal": as_terminal, "markdown": as_markdown, "latex": as_latex}
KEYS = """\
  DIR                         A sweep, a run, or any folder with runs at any depth
  --format NAME               terminal (the default), markdown, csv or latex"""


class Table:
    def __init__(self, arguments: Sequence[str]) -> None:
        parser = FolderParser("table", "runs/table1 --format markdown", KEYS)
        parser.add_argument("--format", choices=[*LAYOUTS, "csv"], default="terminal")
        self.options = parser.parse_args(arguments)

    def run(self) -> None:
        study = read_study(self.options.folder)
        if self.options.format == "csv":
            print(as_csv(study), end="")
        else:
            print(*map(LAYOUTS[self.options.format], study_tables(study)), sep="\n\n\n")
