"""The program of a slot's worker: it does the slow imports once, and forks a child for each run.

The worker itself computes nothing, and imports none of the user's modules. So every run starts from
the same state, and whatever it changes, leaks or breaks ends with its own process.

    python -m lit_alt.sweep.fork_server DESCRIPTOR [MODULE ...]

It imports the modules, reads requests from the descriptor, and answers each with an exit status.
The sweep holds the other end, so the worker and its run stop however the sweep ends.
"""

import atexit
import ctypes
import gc
import importlib
import io
import os
import runpy
import signal
import sys
import threading
import time
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from lit_alt.sweep.job import EXIT_GRACE_S, note_signal

POLL_S = 0.02
PR_SET_PDEATHSIG = 1


def main() -> None:
    descriptor, *modules = sys.argv[1:]
    _preload(modules)
    with Connection(int(descriptor)) as sweep:
        command = _serve(sweep)
    if not command:
        return
    if modules:
        _run(command)
    else:
        os.execv(sys.executable, [sys.executable, "-m", *command])


def _preload(modules: list[str]) -> None:
    # Should an import ask whether there is a GPU, this keeps CUDA usable after a fork.
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
    gc.disable()
    for name in modules:
        importlib.import_module(name)
    gc.freeze()  # A collection in a child would copy every page that holds these objects.
    gc.enable()


def _serve(sweep: Connection) -> list[str] | None:
    """Fork for each request. Returns the command in a child, and None in the worker at its end."""
    with suppress(EOFError, ConnectionError):
        while True:
            command, log = sweep.recv()
            sys.stdout.flush()
            # Python warns of threads: those of NumPy's BLAS, which prepares them for a fork.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                child = os.fork()
            if not child:
                _set_up_child(log)
                return command
            status = _look_after(child, sweep)
            note_signal(log, status)
            sweep.send(status)
    return None


def _set_up_child(log: Path) -> None:
    os.setsid()
    if sys.platform == "linux":  # Stop if the worker is killed.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
    with log.open("ab") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())


def _run(command: list[str]) -> None:
    sys.argv = command
    try:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        if stop.code:
            raise
    _exit_early_if_tidy()


def _exit_early_if_tidy() -> None:
    """Spare Python taking its modules apart, which is slow, unless a thread or file needs that."""
    if sum(not thread.daemon for thread in threading.enumerate()) > 1:
        return
    atexit._run_exitfuncs()
    gc.collect()
    # This lists only what the run has made: the worker's objects are frozen.
    if not any(type(item) is io.FileIO and not item.closed for item in gc.get_objects()):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


def _look_after(child: int, sweep: Connection) -> int:
    """Wait for a run, or stop it if the sweep has ended. Returns its exit status."""
    before = signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The run must end first.
    deadline = None
    while (status := _exit_status(child)) is None:
        if deadline is None:
            if sweep.poll(POLL_S):  # All that can arrive during a run is the connection's end.
                os.kill(child, signal.SIGTERM)
                deadline = time.monotonic() + EXIT_GRACE_S
        elif time.monotonic() < deadline:
            time.sleep(POLL_S)
        else:
            os.kill(child, signal.SIGKILL)
    # Processes that the run left behind would hold on to the slot's memory and GPUs.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child, signal.SIGKILL)
    signal.signal(signal.SIGTERM, before)
    return status


def _exit_status(child: int) -> int | None:
    ended, status = os.waitpid(child, os.WNOHANG)
    return os.waitstatus_to_exitcode(status) if ended else None


if __name__ == "__main__":
    main()
