"""The commands that only read stored runs. None of them imports PyTorch."""

from lit_alt.cli.flags import OptionParser
from lit_alt.files import expand_home
from lit_alt.reporting.formats import as_latex, as_markdown, as_terminal
from lit_alt.reporting.panels import SCATTERED
from lit_alt.reporting.tables import study_tables
from lit_alt.reporting.tidy_csv import as_csv
from lit_alt.runs.groups import read_study

LAYOUTS = {"terminal": as_terminal, "markdown": as_markdown, "latex": as_latex}


def table(arguments: list[str]) -> None:
    parser = _folder_parser("table")
    parser.add_argument("--format", choices=[*LAYOUTS, "csv"], default="terminal")
    options = parser.parse_args(arguments)
    study = read_study(options.folder)
    if options.format == "csv":
        print(as_csv(study), end="")
    else:
        print(*map(LAYOUTS[options.format], study_tables(study)), sep="\n\n\n")


def report(arguments: list[str]) -> None:
    from lit_alt.reporting.report import write_report  # matplotlib is slow to import.

    parser = _folder_parser("report")
    parser.add_argument("--out", type=expand_home)
    parser.add_argument("--term", default=SCATTERED[0])
    print(f"Wrote {write_report(**vars(parser.parse_args(arguments)))}")


def dashboard(arguments: list[str]) -> None:
    parser = _folder_parser("dashboard", nargs="?")
    parser.add_argument("--project")
    parser.add_argument("--entity")
    options = parser.parse_args(arguments)
    study = read_study(options.folder) if options.folder else None

    from lit_alt.reporting.dashboard import create_dashboard  # wandb is slow to import.

    print(f"W&B workspace: {create_dashboard(study, options.entity, options.project)}")


def _folder_parser(command: str, nargs: str | None = None) -> OptionParser:
    parser = OptionParser(command)
    parser.add_argument("folder", metavar="DIR", type=expand_home, nargs=nargs)
    return parser
