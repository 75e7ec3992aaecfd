"""A sweep that version 0.1 left half done: two runs finished, one interrupted, one queued."""

import json
import shutil
from pathlib import Path

import pytest

import lit_alt
from lit_alt.cli import main
from tests.helpers import ROOT, parts_of

RELEASED = ROOT / "tests" / "format_v1_sweep"


@pytest.fixture(autouse=True)
def copy_of_the_sweep(tmp_path, monkeypatch):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


def test_it_opens_and_tabulates(capsys):
    runs = lit_alt.load_runs("runs/grid")
    assert [run.summary["finished"] for run in runs] == [True, True, False]
    assert runs[0].test()["test/error"] == runs[0].result["test/error"]
    capsys.readouterr()
    assert main(["table", "runs/grid", "--format=csv"]) == 0
    now, then = capsys.readouterr().out, Path("grid_table.csv").read_text()
    assert [line.split(",")[:10] for line in now.splitlines()[:3]] == [
        line.split(",")[:10] for line in then.splitlines()[:3]
    ]


def test_running_it_again_resumes_it():
    first_epoch = lit_alt.load_runs("runs/grid")[2].metrics
    assert main(["sweep", "--config=grid.yaml"]) == 0
    runs = lit_alt.load_runs("runs/grid")
    assert [run.summary["finished"] for run in runs] == [True] * 4
    assert runs[2].metrics[:1] == first_epoch


def test_default_folders_keep_their_names():
    for name, folder in json.loads((RELEASED / "default_folders.json").read_text()).items():
        flags = [f"--config=experiments/{name}.yaml", "--data.root=/data"]
        assert parts_of(flags).folder.path.name == folder
