"""Folders that commit e0cc744 wrote. Never regenerate them: users have such folders.

Each is from the YAML file of its name, and lacks report.html and views.png for their size. The
finished run has a certificate and later values. uninterrupted.jsonl is from unfinished.yaml run to
its end. `adopted` holds the surrogate's weights, given as a plain state dict.
"""

import csv
import json
import shutil
from pathlib import Path

import pytest

import lit_alt
from lit_alt.cli import main
from tests.helpers import ROOT, parts_of, result_of, rows_of

RELEASED = ROOT / "tests" / "format_v1_e0cc744"
FINISHED = Path("runs/method-seed0-4a6d45d8")
UNFINISHED = Path("runs/unfinished-seed0-f66998e4")
DEFAULT_FOLDERS = json.loads((RELEASED / "default_folders.json").read_text())


@pytest.fixture(autouse=True)
def copy_of_the_folders(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize("folder", [FINISHED, "runs/surrogate", "runs/adopted"])
def test_evaluation_gives_the_stored_numbers(folder):
    values, stored = lit_alt.load_run(folder).test(), result_of(folder)
    for key in "test/error", "test/loss", "test/count", "test/ece":
        assert values[key] == pytest.approx(stored[key], rel=1e-4)


def test_the_certificate_and_the_later_values_are_read():
    result = lit_alt.load_run(FINISHED).result
    assert result["certificate/bound"] == pytest.approx(1.6422798694369685)
    assert result["measure/path_norm"] == pytest.approx(1.28334, rel=1e-5)


def test_the_same_command_finds_the_finished_run(capsys):
    stored = result_of(FINISHED)
    assert main(["fit", "--config=method.yaml"]) == 0
    assert "already finished" in capsys.readouterr().out
    assert result_of(FINISHED) == stored


def test_the_same_command_finds_the_unfinished_run_and_resumes_it():
    before = rows_of(UNFINISHED)
    assert main(["fit", "--config=unfinished.yaml"]) == 0
    assert rows_of(UNFINISHED)[:2] == before
    expected = map(json.loads, Path("uninterrupted.jsonl").read_text().splitlines())
    for row, uninterrupted in zip(rows_of(UNFINISHED), expected, strict=True):
        for key in "epoch", "train/loss", "train/lr", "heldout/loss", "heldout/error":
            assert row[key] == pytest.approx(uninterrupted[key], rel=1e-6)


def test_the_sweep_gives_the_same_table(capsys):
    assert main(["table", "runs/grid", "--format=csv"]) == 0
    now = csv.DictReader(capsys.readouterr().out.splitlines())
    then = csv.DictReader(Path("grid_table.csv").read_text().splitlines())
    for new_row, old_row in zip(now, then, strict=True):
        assert {column: new_row[column] for column in old_row} == old_row


def test_the_finished_sweep_trains_nothing_again():
    before = {path: path.read_bytes() for path in Path("runs/grid").glob("*/result.json")}
    assert main(["sweep", "--config=grid.yaml"]) == 0
    assert {path: path.read_bytes() for path in Path("runs/grid").glob("*/result.json")} == before


@pytest.mark.parametrize(("flags", "folder"), DEFAULT_FOLDERS.items())
def test_default_folders_keep_their_names(flags, folder):
    assert parts_of([*flags.split(), "--data.root=/data"]).folder.path.name == folder
