"""Real ranks over Gloo. The numbers of images leave last batches that split unevenly."""

import shutil

import pytest
import torch

from lit_alt.cli import main
from tests.forked import run_command, run_ranks
from tests.helpers import (
    assert_same_run,
    fit,
    fit_arguments,
    printed_metrics,
    result_of,
    rows_of,
    untimed,
    weights_of,
)

TWO = "--trainer.devices=2"


def test_two_ranks_train_the_same_weights_as_one():
    """By the command. tests/regularizers/test_two_ranks.py does this for every method."""
    flags = ["--data.train_size=131", "--model.regularizer=VAT", "--data.labelled_size=30"]
    flags += ["--model.backbone=tests.plugins.NoBatchNorm", "--trainer.precision=64-true"]
    under_sbatch = {"SLURM_NTASKS": "1"}
    output = run_command(fit_arguments("two", *flags, TWO), ranks=2, **under_sbatch)
    assert result_of("two")["hardware"]["world_size"] == 2
    fit("one", *flags)
    torch.testing.assert_close(weights_of("two"), weights_of("one"), rtol=0, atol=1e-10)
    for two, one in zip(untimed(rows_of("two")), untimed(rows_of("one")), strict=True):
        assert two == pytest.approx(one, abs=1e-9)
    assert output.count("Results are in") == 1


def test_two_ranks_record_the_saved_network_and_resume_exactly(tmp_path, capsys):
    flags = TWO, "--trainer.callbacks=tests.plugins.Interrupt", "--data.val_size=51"
    endings = run_ranks(fit_arguments("whole", *flags, "--trainer.logger=true"), 2)
    assert [ending.status for ending in endings] == [0, 0]
    assert len(list((tmp_path / "whole" / "wandb").glob("offline-run-*"))) == 1

    # Batch-norm statistics differ between CPU ranks, unless they are shared before evaluation.
    assert main(["validate", "--run_dir=whole"]) == 0
    (alone,), together = untimed([printed_metrics(capsys.readouterr().out)]), rows_of("whole")[-1]
    assert alone == pytest.approx({key: together[key] for key in alone}, rel=1e-4)

    stop = {"STOP_AT_STEP": "4", "STOP_SIGNAL": "SIGTERM"}
    run_command(fit_arguments("broken", *flags), 143, ranks=2, **stop)
    assert [ending.status for ending in run_ranks(fit_arguments("broken", *flags), 2)] == [0, 0]
    assert_same_run("broken", "whole")


def test_the_device_count_may_change_on_resume():
    flags = (
        "--model.backbone=tests.plugins.NoBatchNorm",
        "--trainer.precision=64-true",
        "--trainer.callbacks=tests.faults.Fault",
        "--trainer.max_epochs=3",
        "--data.batch_size=48",
        "--bounds.every_n_epochs=0",
    )
    for epochs, ranks in enumerate((2, 3), start=1):
        endings = run_ranks(fit_arguments("mixed", *flags), ranks, FAULT=f"killed {3 * epochs + 1}")
        assert all(ending.status for ending in endings)
        assert len(rows_of("mixed")) == epochs
    mixed, one = fit("mixed", *flags), fit("one", *flags)
    # DDP averages with a float32 factor, in which a third is not exact.
    torch.testing.assert_close(weights_of(mixed), weights_of(one), rtol=0, atol=1e-6)
    for row, expected in zip(untimed(rows_of(mixed)), untimed(rows_of(one)), strict=True):
        assert row == pytest.approx(expected, abs=1e-6)


def test_evaluation_and_bound_terms_agree_on_one_two_and_three_ranks(capsys):
    sizes = "--data.train_size=131", "--data.val_size=53", "--data.test_size=61"
    fit("run", *sizes, "--trainer.precision=64-true", "--trainer.max_epochs=1")
    for name, key, count in ("validate", "heldout/count", 53), ("test", "test/count", 61):
        command = [name, "--run_dir=run", "--trainer.accelerator=cpu"]
        capsys.readouterr()
        assert main(command) == 0
        (alone,) = untimed([printed_metrics(capsys.readouterr().out)])
        assert alone[key] == count
        assert name == "test" or "bound/ramp/product" in alone
        for ranks in 2, 3:
            (together,) = untimed([printed_metrics(run_ranks(command, ranks)[0].output)])
            assert together == pytest.approx(alone, rel=1e-5)


def test_a_rank_with_no_image_to_predict(finished_run, tmp_path):
    copy = shutil.copytree(finished_run, tmp_path / "copy")
    command = ["predict", f"--run_dir={copy}", "--data.test_size=2", "--trainer.accelerator=cpu"]
    assert [ending.status for ending in run_ranks(command, 3)] == [0, 0, 0]
    from_three = (copy / "predictions.csv").read_text().splitlines()
    assert main(command) == 0
    from_one = (copy / "predictions.csv").read_text().splitlines()
    assert len(from_three) == 3
    assert [row.split(",")[:3] for row in from_three] == [row.split(",")[:3] for row in from_one]
