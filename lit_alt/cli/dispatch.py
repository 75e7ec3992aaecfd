"""Chooses the command, and turns errors into short messages and exit statuses."""

import sys
import traceback
from collections.abc import Sequence

from lit_alt.cli.help_text import command_help, overview
from lit_alt.cli.process_setup import import_quickly, set_up_process
from lit_alt.errors import InputError, RunError, did_you_mean
from lit_alt.utils.version import __version__

# The module that holds each command's function. Only the one that is needed is imported.
COMMANDS = {
    **dict.fromkeys(("fit", "validate", "test", "predict", "analyze", "export"), "run_commands"),
    **dict.fromkeys(("table", "report", "dashboard"), "folder_commands"),
    **dict.fromkeys(("measure", "certify"), "measure_commands"),
    "sweep": "sweep_command",
    "init": "init_command",
}
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0 if it finished, 2 for bad input and 1 for a run that failed."""
    words = list(sys.argv[1:] if argv is None else argv)
    name, *arguments = [word for word in words if word != "--traceback"] or ["--help"]
    if name in ("-h", "--help", "--version"):
        print(f"lit_alt {__version__}" if name == "--version" else overview())
        return 0
    try:
        if name not in COMMANDS:
            raise InputError(f"{name} is not a command. {did_you_mean(name, COMMANDS)}")
        if {"-h", "--help"} & set(arguments):
            print(command_help(name))
            raise SystemExit(0)
        set_up_process()
        getattr(import_quickly(f"lit_alt.cli.{COMMANDS[name]}"), name)(arguments)
    except (InputError, RunError, KeyboardInterrupt) as error:
        if "--traceback" in words:
            traceback.print_exc()
        if isinstance(error, KeyboardInterrupt):
            print("\nInterrupted. Repeat the command to go on.", file=sys.stderr)
            return INTERRUPTED
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0
