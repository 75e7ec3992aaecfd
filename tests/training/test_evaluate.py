import csv
import shutil

import pytest

from lit_alt.cli import main
from lit_alt.data import Digits
from tests.helpers import EXPERIMENTS, error_of, printed_metrics, result_of


def evaluate(capsys, *arguments):
    capsys.readouterr()
    assert main(list(map(str, arguments))) == 0
    return printed_metrics(capsys.readouterr().out)


@pytest.mark.parametrize(
    "flags",
    [
        ["--run_dir={}"],
        ["--config={}/config.yaml"],
        ["--ckpt_path={}/checkpoints/last.ckpt"],
        ["--config={}/config.yaml", "--ckpt_path={}/checkpoints/last.ckpt"],
    ],
)
def test_test_repeats_the_result(finished_run, capsys, flags):
    metrics = evaluate(capsys, "test", *(flag.format(finished_run) for flag in flags))
    expected = {key: value for key, value in result_of(finished_run).items() if "test/" in key}
    assert metrics == pytest.approx(expected, rel=1e-5)


def test_validate_repeats_the_last_row(finished_run, capsys):
    metrics = evaluate(capsys, "validate", "--run_dir", finished_run)
    del metrics["time/bounds_s"]
    result = result_of(finished_run)
    measured = ("heldout/", "bound/", "variation/", "eq4/", "head/", "rademacher/")
    expected = {key: result[key] for key in result if key.startswith(measured)}
    assert metrics == pytest.approx(expected, rel=1e-5)


def test_predictions_agree_with_the_test_error(finished_run, tmp_path, capsys):
    copy = shutil.copytree(finished_run, tmp_path / "copy")
    evaluate(capsys, "predict", "--run_dir", copy)
    rows = list(csv.DictReader((copy / "predictions.csv").read_text().splitlines()))
    wrong = sum(row["prediction"] != row["label"] for row in rows)
    assert (len(rows), wrong / 61) == (61, result_of(copy)["test/error"])
    labels = Digits().splits.test.labels
    assert all(labels[int(row["index"])] == int(row["label"]) for row in rows)


def test_the_test_size_may_change(finished_run, capsys):
    metrics = evaluate(capsys, "test", "--run_dir", finished_run, "--data.test_size=null")
    assert metrics["test/count"] == 360


@pytest.mark.parametrize(
    ("flag", "key"),
    [
        ("--seed_everything=1", "seed_everything"),
        ("--data.val_size=99", "data.val_size"),
        (f"--config={EXPERIMENTS / 'quickstart.yaml'}", "model.backbone.width"),
    ],
)
def test_another_network_or_split_is_refused(finished_run, capsys, flag, key):
    assert key in error_of(capsys, ["validate", "--run_dir", finished_run, flag])


def test_an_untrained_network_is_never_evaluated(capsys):
    assert "--run_dir" in error_of(capsys, ["test", "--config", EXPERIMENTS / "quickstart.yaml"])
    assert "no checkpoint" in error_of(capsys, ["test", "--run_dir", "nowhere"])
