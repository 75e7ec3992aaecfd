"""A slot's worker as the sweep sees it. fork_server.py is the program that it runs."""

import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path

from lit_alt.sweep.job import fit_environment, own_modules

# Elsewhere it is not safe to fork after these imports, and each run starts a new interpreter.
PRELOADED = ("lit_alt.cli.run_commands", "lit_alt.sweep.warm_up") if sys.platform == "linux" else ()


class Worker:
    """A process that runs one command at a time, each in a child of its own.

    Args:
        slot: The environment variables that confine it to its share of the machine.
        log: The file that gets its own output, such as the error of an import.
    """

    def __init__(self, slot: Mapping[str, str], log: Path) -> None:
        self.connection, other_end = Pipe()
        program = [sys.executable, "-m", "lit_alt.sweep.fork_server", str(other_end.fileno())]
        with other_end, log.open("ab") as output:
            self._process = subprocess.Popen(
                [*program, *PRELOADED],
                env=fit_environment(own_modules() | dict(slot)),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                pass_fds=[other_end.fileno()],
                start_new_session=True,  # Ctrl-C is for the sweep, which then stops its workers.
            )

    def start(self, command: list[str], log: Path) -> None:
        """Begin `python -m COMMAND`, with its output added to the log."""
        with suppress(ConnectionError):  # `has_finished` will tell of the worker's death.
            self.connection.send((command, log))

    def has_finished(self) -> bool:
        """Whether the command has ended, or else the worker itself."""
        if not self.connection.poll():
            return False
        try:
            self.connection.recv()
        except (EOFError, ConnectionError):
            self._process.wait()
        return True

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        """Ask the worker to stop its command, if it has one, and to end."""
        self.connection.close()
        self._process.terminate()

    def join(self) -> None:
        self._process.wait()
