"""The commands that only read stored runs. None of them imports PyTorch."""

from typing import Any

from lit_alt.cli.flags import OptionParser
from lit_alt.reporting.chart_list import SCATTERED
from lit_alt.reporting.printing import FORMATS, ranking_text, tables_text
from lit_alt.study.selection import select
from lit_alt.utils.files import expand_home

FIGURES = ("seeds", "gap", "curves", "setting", "tuning", "ranking")


def table(arguments: list[str]) -> None:
    parser = _folder_parser("table")
    parser.add_argument("--format", choices=FORMATS, default="terminal")
    parser.add_argument("--rank", action="store_true")
    options = _parse_view(parser, arguments)
    form, rank = options.pop("format"), options.pop("rank")
    study = select(**options)
    text = ranking_text(study, form, options["folder"]) if rank else tables_text(study, form)
    print(text, end="")


def report(arguments: list[str]) -> None:
    from lit_alt.reporting.report import write_report  # matplotlib is slow to import.

    parser = _folder_parser("report")
    parser.add_argument("--out", type=expand_home)
    parser.add_argument("--term", default=SCATTERED[0])
    parser.add_argument("--figure", choices=FIGURES)
    parser.add_argument("--x")
    print(f"Wrote {write_report(**_parse_view(parser, arguments))}")


def dashboard(arguments: list[str]) -> None:
    parser = _folder_parser("dashboard", nargs="?")
    parser.add_argument("--project")
    parser.add_argument("--entity")
    options = parser.parse_args(arguments)
    study = select(options.folder) if options.folder else None

    from lit_alt.reporting.wandb_dashboard import create_dashboard  # wandb is slow to import.

    print(f"W&B workspace: {create_dashboard(study, options.entity, options.project)}")


def _folder_parser(command: str, nargs: str | None = None) -> OptionParser:
    parser = OptionParser(command)
    parser.add_argument("folder", metavar="DIR", type=expand_home, nargs=nargs)
    return parser


def _parse_view(parser: OptionParser, arguments: list[str]) -> dict[str, Any]:
    """Parse the arguments, with those that choose the rows, their names and the metric."""
    parser.add_argument("--metric", action="append")
    parser.add_argument("--by", action="append")
    parser.add_argument("--label", action="append", nargs=2, dest="labels", default=[])
    parser.add_argument("--only", action="append", default=[])
    options = vars(parser.parse_args(arguments))
    return options | {"labels": dict(options["labels"])}
