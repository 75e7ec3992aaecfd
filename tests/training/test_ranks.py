"""When one rank fails, all end, and the run resumes. An epoch is three steps."""

import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from lit_alt.training.ranks import LAUNCHER_PID
from tests.forked import Python, free_port, run_ranks
from tests.helpers import assert_same_run, fit, fit_arguments, result_of, rows_of, weights_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals and fork")

FLAGS = (
    "--trainer.callbacks=tests.faults.Fault",
    "--trainer.max_epochs=4",
    "--bounds.every_n_epochs=0",
    "--model.regularizer=VAT",
    "--data.labelled_size=30",
    "--model.backbone.dropout=0.2",
)
QUICK_BEAT = {"BEAT_INTERVAL_S": "0.15"}  # Silence for 4.5 s is then the end.


def launched(module, arguments, fault):
    return Python(["-m", module, *arguments], ranks=2, FAULT=fault)


def failure_of(process):
    """Return its output, once every process that it has started has ended too."""
    status, output = process.wait()
    assert status != 0, output
    return output


def test_a_rank_is_killed_under_each_launcher_and_the_run_resumes_exactly():
    command = fit_arguments("broken", *FLAGS)
    for epochs, fault in enumerate(("killed_writing 6 0", "killed 7 1"), start=1):
        with launched("lit_alt", [*command, "--trainer.devices=2"], fault) as process:
            assert "Traceback" not in failure_of(process)
        assert len(rows_of("broken")) == epochs

    torchrun = ["--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    worker = ["-m", "lit_alt", *command, "--trainer.num_nodes=2"]
    with ExitStack() as stack:
        nodes = [
            stack.enter_context(
                launched(
                    "torch.distributed.run",
                    [*torchrun, f"--node-rank={node}", *worker],
                    "killed 10 1",
                )
            )
            for node in range(2)
        ]
        outputs = [failure_of(node) for node in nodes]
    assert "error: Another rank has ended" in outputs[0]
    assert len(rows_of("broken")) == 3
    assert not Path("broken/result.json").exists()

    for folder in "broken", "whole":
        assert [ending.status for ending in run_ranks(fit_arguments(folder, *FLAGS), 2)] == [0, 0]
    assert_same_run("broken", "whole")


def test_a_rank_whose_launcher_died_before_they_met_does_not_wait_for_it():
    arguments, not_its_parent = fit_arguments("run", *FLAGS), {LAUNCHER_PID: str(os.getpid())}
    Path("0").write_text("Rank 0 fails on this file, before it meets the other.")
    Path("1").write_text("vars: {}")
    _, orphan = run_ranks([*arguments, "--config={rank}"], 2, **not_its_parent)
    assert orphan.status == 1
    assert "The process that started this rank has ended" in orphan.output


@pytest.mark.parametrize(("frozen", "other"), [(0, 1), (1, 0)])
def test_a_rank_that_falls_silent_ends_the_other(frozen, other):
    command, fault = fit_arguments("run", *FLAGS), f"frozen 1 {frozen}"
    ending = run_ranks(command, 2, wait_for=[other], FAULT=fault, **QUICK_BEAT)[other]
    assert ending.status == 1
    assert f"error: Rank {frozen} has ended, or no longer answers" in ending.output


def test_a_slow_rank_is_waited_for():
    command = fit_arguments("run", *FLAGS, "--trainer.max_epochs=1")
    endings = run_ranks(command, 2, FAULT="slow 2 1", **QUICK_BEAT)
    assert [ending.status for ending in endings] == [0, 0]
    assert result_of("run")["steps"] == 3


def test_a_nan_on_one_rank_stops_both():
    for ending in run_ranks(fit_arguments("run", *FLAGS), 2, FAULT="nan_loss 5 1"):
        assert ending.status == 1
        assert "not finite at step 1 of epoch 1" in ending.output
    assert all(weight.isfinite().all() for weight in weights_of("run").values())
    assert len(rows_of("run")) == 1


def test_ranks_that_see_different_folders_are_refused():
    shutil.copytree(fit("whole", *FLAGS, "--trainer.max_epochs=1"), "node0")
    Path("node0/result.json").unlink()
    for ending in run_ranks(fit_arguments("node{rank}", *FLAGS, "--trainer.max_epochs=1"), 2):
        assert ending.status == 2
        assert "file system that all nodes share" in ending.output
