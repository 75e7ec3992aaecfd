"""Sweeps on this machine: the queue, failures, and being killed."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from lit_alt.cli import main
from lit_alt.config.resolved import Config
from lit_alt.errors import InputError
from lit_alt.runs.folder import RunFolder
from lit_alt.sweep import worker
from lit_alt.sweep.local import make_slots
from tests.forked import wait_until
from tests.helpers import assert_same_run, error_of, fit, result_of, rows_of
from tests.sweep.harness import (
    OUT,
    SWEEP,
    listed_runs,
    starts,
    sweeping,
    write_sweep,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals, fork and /proc")


def is_gone(pid):
    """An orphan that has ended stays listed until something collects it."""
    try:
        return "zombie" in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_a_killed_sweep_finishes_on_repeat_as_if_uninterrupted(capsys):
    """The second seed's worker has trained another run before it."""
    write_sweep(seeds=[3, 4])
    flag = '--trainer.callbacks=[{"class_path": "tests.sweep.harness.Hold"}]'
    folder = OUT / "quickstart-seed3"
    Path("hold").touch()
    with sweeping(flag):
        wait_until(Path("holding").exists)
    wait_until(lambda: is_gone(int(Path("holding").read_text())))
    assert len(rows_of(folder)) == 1
    Path("hold").unlink()

    assert main([*SWEEP, flag]) == 0
    assert capsys.readouterr().out.endswith("lit_alt table out\n  python -m lit_alt report out\n")
    assert "Resuming" in (folder / "fit.log").read_text()
    assert_same_run(folder, fit("alone", "--seed_everything=3"))
    assert_same_run(OUT / "quickstart-seed4", fit("other", "--seed_everything=4"))
    entry = {"folder": folder.name, "experiment": "quickstart", "seed": 3}
    assert listed_runs()[0] == entry | {"config": result_of(folder)["config"]}


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
def test_runs_end_with_the_sweep(light_fit, name, status):
    write_sweep(seeds=[0, 1])
    Path("hold").touch()
    with sweeping() as sweep:
        wait_until(lambda: starts("quickstart-seed0"))
        os.kill(sweep.pid, signal.Signals[name])
        ending = sweep.wait()
    assert ending.status == status
    (start,) = starts("quickstart-seed0")
    wait_until(lambda: is_gone(start["pid"]) and is_gone(start["worker"]))
    assert not starts("quickstart-seed1")
    wait_until(lambda: "ended by signal 15" in (OUT / "quickstart-seed0/fit.log").read_text())


def test_a_run_waits_for_another_process_in_its_folder(light_fit):
    write_sweep()
    folder = RunFolder(OUT / "quickstart-seed0")
    with sweeping() as sweep:
        with folder.locked():
            wait_until((folder.path / ".job.lock").exists)
            folder.write_result({"test/error": 0.5, "config": listed_runs()[0]["config"]})
        ending = sweep.wait()
    assert ending.status == 0
    assert not (folder.path / "fit.log").exists()


def test_a_failure_stops_nothing_and_is_all_that_a_repeat_trains(light_fit, capsys, monkeypatch):
    write_sweep(seeds=[0, 1, 2])
    monkeypatch.setenv("WANDB_RUN_ID", "one-for-all")
    monkeypatch.setattr("torch.get_num_threads", lambda: 6)
    Path("fail-quickstart-seed0").touch()
    message = error_of(capsys, [*SWEEP, "--slots=2"], status=1)
    assert message.startswith("1 of 3 runs failed")
    assert "told to fail" in Path(message.splitlines()[1].strip()).read_text()
    (start,) = starts("quickstart-seed2")
    assert start["OMP_NUM_THREADS"] == "3"
    assert "WANDB_RUN_ID" not in start

    Path("fail-quickstart-seed0").unlink()
    assert main(SWEEP) == 0
    assert [len(starts(f"quickstart-seed{seed}")) for seed in range(3)] == [2, 1, 1]


@pytest.mark.parametrize("preloaded", [("yaml",), ()], ids=["forked", "new interpreters"])
def test_one_worker_trains_the_runs_and_none_spoils_the_next(light_fit, monkeypatch, preloaded):
    monkeypatch.setattr(worker, "PRELOADED", preloaded)
    write_sweep(seeds=[0, 1, 2])
    Path("leak-quickstart-seed0").touch()
    Path("crash-quickstart-seed1").touch()
    assert main(SWEEP) == 1
    (leaking,), (crashing,), (last,) = (starts(f"quickstart-seed{seed}") for seed in range(3))
    assert leaking["worker"] == crashing["worker"] == last["worker"]
    assert Path("left_open").read_text() == "written and kept"
    assert not last["spoiled"]
    assert "LEAKED" not in last
    wait_until(lambda: is_gone(leaking["left_behind"]))
    assert "ended by signal 9" in (OUT / "quickstart-seed1/fit.log").read_text()
    assert (OUT / "quickstart-seed2/fit.log").read_text() == "Training quickstart-seed2\n"
    assert result_of(OUT / "quickstart-seed2")["test/error"] == 0.25


def test_a_worker_that_dies_takes_its_run_with_it_and_is_replaced(light_fit, capsys):
    write_sweep(seeds=[0, 1])
    Path("kill_worker-quickstart-seed0").touch()
    assert error_of(capsys, SWEEP, status=1).startswith("1 of 2 runs failed")
    wait_until(lambda: is_gone(starts("quickstart-seed0")[0]["pid"]))
    assert result_of(OUT / "quickstart-seed1")["test/error"] == 0.25


def test_a_worker_that_cannot_start_and_a_folder_that_cannot_be_made(monkeypatch, capsys):
    monkeypatch.setattr(worker, "PRELOADED", ("absent_module",))
    write_sweep(seeds=[0, 1])
    OUT.mkdir()
    (OUT / "quickstart-seed0").touch()
    assert error_of(capsys, SWEEP, status=1).startswith("2 of 2 runs failed")
    assert "No module named 'absent_module'" in (OUT / "quickstart-seed1/fit.log").read_text()


def slots_for(devices, accelerator, count, gpus):
    run = Config(json.dumps({"trainer": {"devices": devices, "accelerator": accelerator}}))
    slots = make_slots([run], count, gpus, threads=8)
    return [(slot["CUDA_VISIBLE_DEVICES"], int(slot["OMP_NUM_THREADS"])) for slot in slots]


def test_slots_share_out_the_gpus_and_threads():
    assert slots_for(1, "auto", None, ["2", "5"]) == [("2", 4), ("5", 4)]
    assert slots_for(1, "auto", 3, ["2", "5"]) == [("2", 2), ("5", 2), ("2", 2)]
    assert slots_for(2, "gpu", None, list("01234")) == [("0,1", 2), ("2,3", 2)]
    assert slots_for(1, "cpu", None, ["0", "1"]) == [("", 8)]
    assert slots_for(1, "auto", 9, []) == [("", 1)] * 9
    for devices, accelerator, gpus in (2, "auto", ["0"]), (1, "gpu", []):
        with pytest.raises(InputError, match=f"needs {devices} of this machine's {len(gpus)} GPUs"):
            slots_for(devices, accelerator, None, gpus)
