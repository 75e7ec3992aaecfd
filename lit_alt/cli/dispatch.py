"""Chooses the command, and turns errors into short messages. It imports torch only to run one."""

import importlib
import sys
from collections.abc import Sequence

from lit_alt import __version__
from lit_alt.cli.help_text import overview
from lit_alt.cli.suggestions import did_you_mean
from lit_alt.errors import InputError, RunError

COMMANDS = {
    "fit": ("lit_alt.cli.fit", "Fit"),
    "validate": ("lit_alt.cli.evaluate", "Validate"),
    "test": ("lit_alt.cli.evaluate", "Test"),
    "predict": ("lit_alt.cli.evaluate", "Predict"),
    "analyze": ("lit_alt.cli.analyze", "Analyze"),
    "sweep": ("lit_alt.cli.sweep", "Sweep"),
    "table": ("lit_alt.cli.table", "Table"),
    "report": ("lit_alt.cli.report", "Report"),
    "dashboard": ("lit_alt.cli.dashboard", "Dashboard"),
    "init": ("lit_alt.cli.init", "Init"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0 if it finished, 2 for bad input and 1 for a run that failed."""
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help", "--version"):
        print(f"lit_alt {__version__}" if name == "--version" else overview())
        return 0
    try:
        if name not in COMMANDS:
            raise InputError(f"{name} is not a command. {did_you_mean(name, COMMANDS)}")
        module, command = COMMANDS[name]
        getattr(importlib.import_module(module), command)(arguments).run()
    except (InputError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0
