import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn.functional import cross_entropy, interpolate

import lit_alt
from lit_alt.cli import main
from lit_alt.data import Digits
from lit_alt.errors import InputError
from tests.helpers import EXPERIMENTS, error_of, fit, fit_arguments, printed_metrics, result_of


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


def test_resizing_and_normalisation_reach_every_use_of_the_run():
    flags = "--data.resize=12", "--data.mean=100", "--data.std=[50]", "--trainer.max_epochs=1"
    run = lit_alt.load_run(fit("run", *flags))
    ((images, labels),) = run.loader("test")
    pixels = Digits(test_size=61).splits.test.images.permute(0, 3, 1, 2).float()
    torch.testing.assert_close(images, (interpolate(pixels, 12, mode="bilinear") - 100) / 50)
    logits = run.network()(images).detach()
    assert cross_entropy(logits, labels).item() == pytest.approx(run.result["test/loss"])
    assert run.result["bound/clipped_ce/heldout"] == pytest.approx(run.result["test/loss"])

    Image.fromarray(pixels[0, 0].byte().numpy()).save("first.png")
    (row,) = run.predict("first.png")
    assert row["confidence"] == pytest.approx(logits[0].softmax(dim=0).max().item())
    with pytest.raises(InputError, match=r"data\.resize"):
        run.test({"data.resize": 16})


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--data.mean=[1,2,3]"], "3 numbers for 1-channel"),
        (["--data.std=0"], "data.std"),
        (["--data.resize=5000"], "data.resize"),
        (["--data.mean=0.5", "--data.std=0.2"], "255"),
    ],
)
def test_bad_normalisation_is_refused(capsys, flags, message):
    assert message in error_of(capsys, fit_arguments("run", *flags))


def test_a_named_test_set_is_kept_with_the_run(finished_run, capsys):
    run, test = lit_alt.load_run(shutil.copytree(finished_run, "run")), Digits(test_size=61)
    for row, (image, label) in enumerate(
        zip(test.splits.test.images, test.splits.test.labels, strict=True)
    ):
        if label < 4:  # A test set may lack classes.
            Path(f"some/{label}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(image[..., 0].numpy()).save(f"some/{label}/{row}.png")
    printed = evaluate(capsys, "test", "--run_dir=run", "--images=some", "--name=low")
    assert printed["test/low/count"] == (test.splits.test.labels < 4).sum()
    again = run.test(images="some", name="again")["test/again/error"]
    summary = lit_alt.load_run("run").summary
    assert summary["test/low/error"] == run.summary["test/again/error"] == again
    for label in range(4):
        assert summary[f"test/low/class_error/{label}"] == summary[f"test/class_error/{label}"]
    assert summary["test/error"] == result_of(finished_run)["test/error"]
    for flags in ["--name=low"], ["--name=a/b", "--images=some"], ["--name=ece", "--images=some"]:
        assert "name" in error_of(capsys, ["test", "--run_dir=run", *flags])


def test_a_named_test_set_is_searched_for_training_images(finished_run, tmp_path, capsys):
    run = lit_alt.load_run(shutil.copytree(finished_run, tmp_path / "run"))
    digits = Digits().splits
    images = torch.cat([digits.train.images, digits.test.images])
    labels = torch.cat([digits.train.labels, digits.test.labels])
    np.savez("all.npz", x=images.numpy(), y=labels.numpy())
    run.test(images="all.npz", name="all")
    assert main(["table", str(run.path)]) == 0
    assert "The test set all has copies of training images: 130." in capsys.readouterr().out


def test_a_run_with_only_a_measured_gap_has_a_report():
    fit("run", "--bounds.every_n_epochs=0", "--trainer.max_epochs=1")
    assert main(["measure", "run", "--bounds.measures=path_norm"]) == 0
    assert main(["report", "run"]) == 0
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert " in training" in page
    assert "No bounds were measured." in page
