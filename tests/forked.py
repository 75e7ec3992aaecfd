"""Real processes that start at once, because they are forked from a server that did the imports.

The server computes nothing, so its children inherit no threads of OpenMP, autograd or CUDA.
"""

import atexit
import ctypes
import inspect
import multiprocessing
import os
import pickle
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from lit_alt.training import heartbeat
from tests.helpers import ROOT, without_charts

PATIENCE_S = 300


class Ending(NamedTuple):
    status: int | None  # None for a process that was not waited for.
    output: str


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Python:
    """`python ARGUMENTS`, in a session of its own. Leaving the `with` block kills that session.

    Args:
        arguments: A script or `-m MODULE`, and then its arguments.
        ranks: With more than one, the further ranks that Lightning starts are forked too.
        patches: Values to set first, by import path, since `monkeypatch` does not reach it.
        environment: Variables to add to those of the test.
    """

    def __init__(self, arguments, *, ranks=1, patches=None, **environment):
        context = _forkserver()
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "output")
        self._log.touch()
        # The process and its ranks hold one end of this pipe, which closes with the last of them.
        self._all_ended, alive = context.Pipe(duplex=False)
        environment = {**os.environ, "PYTHONPATH": str(ROOT), **environment}
        words = list(map(str, arguments))
        self._process = context.Process(
            target=_be_python, args=(words, environment, ranks, patches or {}, self._log, alive)
        )
        with alive, _root_on_path():
            self._process.start()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.kill()
        self._all_ended.close()
        self._folder.cleanup()

    def kill(self):
        """Kill this process alone, and not those that it has started."""
        self._process.kill()
        self._process.join()

    def wait(self):
        """Wait until the process and all its ranks have ended."""
        assert self._all_ended.poll(PATIENCE_S), self.ending().output
        self._process.join(PATIENCE_S)
        return self.ending()

    def ending(self):
        return Ending(self._process.exitcode, self._log.read_text())


def run_python(arguments, status=0, **options):
    """Run `Python` to its end, check its exit status, and return its output."""
    with Python(arguments, **options) as process:
        ending = process.wait()
    assert ending.status == status, ending.output
    return ending.output


def run_command(arguments, status=0, **options):
    """Run `python -m lit_alt ARGUMENTS` to its end, check its status, and return its output."""
    return run_python(["-m", "lit_alt", *arguments], status, **options)


def run_ranks(arguments, ranks=1, *, wait_for=None, **environment):
    """Run the command on each rank, as a cluster would. `{rank}` in an argument is filled in."""
    environment = {"MASTER_PORT": str(free_port()), **environment}
    command = ["-m", "lit_alt", *map(str, arguments), f"--trainer.devices={ranks}"]
    with ExitStack() as stack:
        processes = []
        for rank in range(ranks):
            words = [word.replace("{rank}", str(rank)) for word in command]
            process = Python(words, LOCAL_RANK=str(rank), **environment)
            processes.append(stack.enter_context(process))
        for rank in wait_for or range(ranks):
            processes[rank].wait()
        return [process.ending() for process in processes]


def results_of_ranks(function, ranks, folder):
    """Call the function on each rank, in the folder, and return what each returned."""
    environment = {**os.environ, "MASTER_PORT": str(free_port()), "PL_GLOBAL_SEED": "0"}
    with _root_on_path():
        pool = _forkserver().Pool(ranks)
    with pool:
        calls = [(function, rank, environment, folder) for rank in range(ranks)]
        results = pool.starmap_async(_call_as_rank, calls, chunksize=1).get(2 * PATIENCE_S)
    return [pickle.loads(result) for result in results]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def _forkserver():
    if sys.platform != "linux":
        pytest.skip("forks a process that has imported torch")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.preloaded"])
    return context


def _root_on_path():
    """The server starts with the first process, and must find `tests`."""
    return mock.patch.dict(os.environ, PYTHONPATH=str(ROOT))


def _call_as_rank(function, rank, environment, folder):
    os.environ.update(environment, LOCAL_RANK=str(rank))
    os.chdir(folder)
    with without_charts():
        return pickle.dumps(function())  # The pool would open a file for each tensor.


def _be_python(words, environment, ranks, patches, log, alive):
    os.setsid()
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    _obey_file_permissions()
    for name, value in patches.items():
        mock.patch(name, value).start()
    with without_charts(), _ranks_in_reserve(ranks - 1) as asked_of_this_rank:
        _run(*(asked_of_this_rank or (words, environment)))


def _run(words, environment):
    """Do what a new interpreter would do with these arguments and variables."""
    os.environ.clear()
    os.environ.update(environment)
    heartbeat.BEAT_INTERVAL_S = float(os.environ.get("BEAT_INTERVAL_S", heartbeat.BEAT_INTERVAL_S))
    try:
        if words[0] == "-m":
            sys.argv = words[1:]
            sys.path.insert(0, str(Path.cwd()))
            runpy.run_module(words[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = words
            sys.path.insert(0, str(Path(words[0]).resolve().parent))
            runpy.run_path(words[0], run_name="__main__")
    finally:
        atexit._run_exitfuncs()  # multiprocessing would leave without them.


@contextmanager
def _ranks_in_reserve(count):
    """Fork children now, and have `Popen` wake one where it would start a further rank.

    In such a child this yields the rank's arguments and variables, and in the parent None.
    """
    reserve = []
    for _ in range(count):
        receiver, sender = multiprocessing.Pipe(duplex=False)
        if pid := os.fork():
            receiver.close()
            reserve.append((pid, sender))
            continue
        for connection in sender, *(earlier for _, earlier in reserve):
            connection.close()
        try:
            asked = receiver.recv()
        except EOFError:  # The parent has ended, and did not need this rank.
            os._exit(0)
        yield asked
        return

    execute = subprocess.Popen._execute_child

    def execute_or_wake(popen, *arguments):
        call = inspect.signature(execute).bind(popen, *arguments).arguments
        is_rank = call["args"][0] == sys.executable and "LOCAL_RANK" in (call["env"] or {})
        if not (is_rank and reserve):
            execute(popen, *arguments)
            return
        popen.pid, sender = reserve.pop()
        popen._child_created = True
        sender.send(([word for word in call["args"][1:] if word != "-u"], call["env"]))

    with mock.patch.object(subprocess.Popen, "_execute_child", execute_or_wake):
        yield None


def _obey_file_permissions():
    """Root does too, once it has given up its capabilities."""
    if os.geteuid() == 0:
        version_3_for_this_thread, none = (ctypes.c_uint32 * 2)(0x20080522), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(version_3_for_this_thread, none) == 0
