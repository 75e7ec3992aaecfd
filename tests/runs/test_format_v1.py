"""Run folders that the first release wrote. Never regenerate them: users have such folders.

Each is from `fit --config NAME.yaml`. The finished one lacks report.html, for its size, and has
that release's predictions.csv. uninterrupted.jsonl is from unfinished.yaml run to its end.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from lit_alt.cli import main
from tests.helpers import ROOT, parts_of, printed_metrics, result_of, rows_of

FINISHED = Path("runs/finished-seed0-2dd4f253")
UNFINISHED = Path("runs/unfinished-seed0-f0e772f1")


@pytest.fixture(autouse=True)
def copy_of_the_folders(tmp_path):
    shutil.copytree(ROOT / "tests" / "format_v1", tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize(("command", "split"), [("validate", "heldout"), ("test", "test")])
def test_evaluation_gives_the_stored_numbers(capsys, command, split):
    assert main([command, f"--run_dir={FINISHED}", "--trainer.accelerator=cpu"]) == 0
    printed, stored = printed_metrics(capsys.readouterr().out), result_of(FINISHED)
    for name in "error", "loss", "count":
        assert printed[f"{split}/{name}"] == pytest.approx(stored[f"{split}/{name}"], rel=1e-4)


def test_predictions_are_the_stored_ones():
    path = FINISHED / "predictions.csv"
    stored = np.loadtxt(path, delimiter=",", skiprows=1)
    path.unlink()
    assert main(["predict", f"--run_dir={FINISHED}", "--trainer.accelerator=cpu"]) == 0
    assert np.loadtxt(path, delimiter=",", skiprows=1) == pytest.approx(stored, abs=1e-4)


@pytest.mark.parametrize("flags", [[], [f"--run_dir={FINISHED}"]])
def test_the_same_command_finds_the_finished_run(capsys, flags):
    stored = result_of(FINISHED)
    assert main(["fit", "--config=finished.yaml", *flags]) == 0
    output = capsys.readouterr().out
    assert "already finished" in output
    assert f"{stored['test/error']:.2%}" in output
    assert result_of(FINISHED) == stored


def test_the_same_command_finds_the_unfinished_run_and_resumes_it():
    before = rows_of(UNFINISHED)
    assert main(["fit", "--config=unfinished.yaml"]) == 0
    assert set(Path("runs").iterdir()) == {FINISHED, UNFINISHED}
    assert rows_of(UNFINISHED)[:2] == before
    expected = map(json.loads, Path("uninterrupted.jsonl").read_text().splitlines())
    for row, uninterrupted in zip(rows_of(UNFINISHED), expected, strict=True):
        for key in "epoch", "train/loss", "train/lr", "heldout/loss", "heldout/error":
            assert row[key] == pytest.approx(uninterrupted[key], rel=1e-6)
    assert parts_of(["--config=unfinished.yaml"]).folder.path == UNFINISHED


@pytest.mark.parametrize(
    "change",
    ["--model.optimizer.lr=0.2", "--data.label_noise=0.1", "--trainer.limit_val_batches=1"],
)
def test_another_command_gets_a_new_folder(change):
    assert not parts_of(["--config=unfinished.yaml", change]).folder.path.exists()


def test_a_damaged_neighbour_is_passed_over():
    Path("runs/unfinished-seed0-00000000").mkdir()
    Path("runs/unfinished-seed0-00000000/config.yaml").write_text("a: [")
    assert parts_of(["--config=unfinished.yaml"]).folder.path == UNFINISHED
