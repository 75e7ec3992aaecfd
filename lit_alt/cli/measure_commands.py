"""The commands that predict and certify generalization without held-out labels."""

import logging
from pathlib import Path

from lit_alt import api
from lit_alt.cli.flags import OptionParser, parse_flags
from lit_alt.cli.run_commands import with_run_dir
from lit_alt.errors import InputError
from lit_alt.evaluation import certify as certificates
from lit_alt.evaluation.measure import measure as measure_run
from lit_alt.evaluation.trained import open_trained
from lit_alt.reporting.certificate_text import best_of_several, certificate_lines
from lit_alt.reporting.formats import printable
from lit_alt.runs.stored import checked_result
from lit_alt.utils.files import expand_home
from lit_alt.utils.text_table import aligned

log = logging.getLogger(__name__)


def measure(arguments: list[str]) -> None:
    folder, rest = _folder_and_rest("measure", arguments)
    flags, runs = parse_flags(rest), api.load_runs(folder)
    if not (finished := [run for run in runs if run.result]):
        raise InputError(f"No run in {folder} has finished. Repeat its fit or sweep command.")
    if len(finished) < len(runs):
        log.warning(f"Unfinished runs are left out: {len(runs) - len(finished)} of {len(runs)}.")
    for run in finished:
        values = measure_run(run.path, flags.files, flags.overrides)
        print(*aligned([(key, f"{value:.6g}") for key, value in values.items()]), sep="\n")


def certify(arguments: list[str]) -> None:
    folder, rest = _folder_and_rest("certify", arguments)
    parser = OptionParser("certify")
    parser.add_argument("--surrogate")
    parser.add_argument("--images")
    parser.add_argument("--delta", type=float, default=0.05)
    parser.add_argument("--max_images", type=int)
    parser.add_argument("--encoder_size", type=int)
    options, rest = parser.parse_known_args(rest)
    flags = parse_flags(rest)
    trained = open_trained(folder, files=flags.files, overrides=flags.overrides)
    certificate = certificates.certify(trained, **vars(options))
    print(*map(printable, certificate_lines(certificate)), sep="\n")
    result = checked_result(trained.folder)
    if result["certificate"]["of"] > 1:
        print(f"\n{best_of_several(result, certificate['grouped'])}")
    print(f"\nThe certificate is in {trained.folder.certificate}")
    if trained.folder.report.exists():
        from lit_alt.reporting.report import write_report  # matplotlib is slow to import.

        write_report(folder)


def _folder_and_rest(command: str, arguments: list[str]) -> tuple[Path, list[str]]:
    """Take the folder, which comes first or as --run_dir, from the other arguments."""
    parser = OptionParser(command)
    parser.add_argument("--run_dir", type=expand_home, required=True)
    options, rest = parser.parse_known_args(with_run_dir(arguments))
    return options.run_dir, rest
