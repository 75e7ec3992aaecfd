"""Sweeps on this machine: the queue, failures, and being killed."""

import json
import os
import signal
from pathlib import Path

import pytest

from lit_alt.cli import main
from lit_alt.config.resolved import Config
from lit_alt.errors import InputError
from lit_alt.runs.folder import RunFolder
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


def is_gone(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False


def test_a_killed_sweep_finishes_on_repeat_as_if_uninterrupted(capsys):
    write_sweep(seeds=[3])
    flag = '--trainer.callbacks=[{"class_path": "tests.sweep.harness.Hold"}]'
    folder = OUT / "quickstart-seed3"
    Path("hold").touch()
    with sweeping(flag):
        wait_until(Path("holding").exists)
    wait_until(lambda: any(OUT.glob("launch/*/*_result.pkl")))
    assert len(rows_of(folder)) == 1
    Path("hold").unlink()

    assert main([*SWEEP, flag]) == 0
    assert capsys.readouterr().out.endswith("lit_alt table out\n  python -m lit_alt report out\n")
    assert "Resuming" in (folder / "fit.log").read_text()
    assert_same_run(folder, fit("alone", "--seed_everything=3"))
    entry = {"folder": folder.name, "experiment": "quickstart", "seed": 3}
    assert listed_runs() == [entry | {"config": result_of(folder)["config"]}]


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_runs_end_with_the_sweep(light_fit, number, status):
    write_sweep(seeds=[0, 1])
    Path("hold").touch()
    with sweeping() as sweep:
        wait_until(lambda: starts("quickstart-seed0"))
        os.kill(sweep.pid, number)
        ending = sweep.wait()
    assert ending.status == status
    wait_until(lambda: is_gone(starts("quickstart-seed0")[0]["pid"]))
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
