"""Ranks as real processes, forked from one that has done the slow imports."""

import ctypes
import multiprocessing
import os
import socket
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from lit_alt.cli import main
from lit_alt.training import heartbeat
from tests.helpers import ROOT

PRELOADED = [
    "lit_alt.training.fit",
    "lit_alt.evaluation.predict",
    "sklearn.datasets",
    "torch._dynamo",
    __name__,
]
PATIENCE_S = 300


class Ending(NamedTuple):
    status: int | None  # None for a rank that was not waited for.
    output: str


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run_ranks(arguments, ranks=1, *, wait_for=None, **environment):
    """Run the command on each rank, as a cluster would. `{rank}` in an argument is filled in."""
    context = _forkserver()
    environment = {**os.environ, "MASTER_PORT": str(free_port()), **environment}
    arguments = [*map(str, arguments), f"--trainer.devices={ranks}"]
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, PYTHONPATH=str(ROOT)):
        logs = [Path(folder) / str(rank) for rank in range(ranks)]
        processes = [
            context.Process(target=_be_rank, args=(rank, arguments, environment, log))
            for rank, log in enumerate(logs)
        ]
        for process in processes:
            process.start()
        deadline = time.monotonic() + PATIENCE_S
        try:
            for rank in wait_for or range(ranks):
                processes[rank].join(deadline - time.monotonic())
                assert not processes[rank].is_alive(), logs[rank].read_text()
            return [
                Ending(p.exitcode, log.read_text()) for p, log in zip(processes, logs, strict=True)
            ]
        finally:
            for process in processes:
                process.kill()
                process.join()


def results_of_ranks(function, ranks, folder):
    """Call the function on each rank, in the folder, and return what each returned."""
    environment = {**os.environ, "MASTER_PORT": str(free_port()), "PL_GLOBAL_SEED": "0"}
    with mock.patch.dict(os.environ, PYTHONPATH=str(ROOT)):
        pool = _forkserver().Pool(ranks)
    with pool:
        calls = [(function, rank, environment, folder) for rank in range(ranks)]
        return pool.starmap_async(_call_as_rank, calls, chunksize=1).get(2 * PATIENCE_S)


def _call_as_rank(function, rank, environment, folder):
    os.environ.update(environment, LOCAL_RANK=str(rank))
    os.chdir(folder)
    with mock.patch("lit_alt.reporting.pages.run_page.chart_sections", return_value={}):
        return function()


def _forkserver():
    if sys.platform != "linux":
        pytest.skip("forks a process that has imported torch")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    return context


def _be_rank(rank, arguments, environment, log):
    os.environ.clear()
    os.environ.update(environment, LOCAL_RANK=str(rank))
    descriptor = os.open(log, os.O_WRONLY | os.O_CREAT)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    heartbeat.BEAT_INTERVAL_S = float(os.environ.get("BEAT_INTERVAL_S", heartbeat.BEAT_INTERVAL_S))
    _obey_file_permissions()
    sys.exit(main([argument.replace("{rank}", str(rank)) for argument in arguments]))


def _obey_file_permissions():
    """Root does too, once it has given up its capabilities."""
    if os.geteuid() == 0:
        version_3_for_this_thread, none = (ctypes.c_uint32 * 2)(0x20080522), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(version_3_for_this_thread, none) == 0
