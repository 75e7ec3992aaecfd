"""The run folder, and what `fit` puts in it."""

import shutil

import pytest
import torch

from lit_alt.cli import main
from lit_alt.keys import KEYS, table_name
from lit_alt.models import WideResNet
from lit_alt.training.cost import images_trained_on, warn_if_slow_on_cpu
from lit_alt.training.trial import try_parts
from tests.data.files import samples, write_parquet, write_svhn
from tests.forked import run_ranks
from tests.helpers import (
    EXPERIMENTS,
    TINY,
    assert_same_run,
    error_of,
    fit,
    fit_arguments,
    parts_of,
    result_of,
    rows_of,
    weights_of,
)


def test_the_folder_holds_the_record(finished_run):
    files = {str(path.relative_to(finished_run)) for path in finished_run.rglob("[!.]*.*")}
    record = {"config.yaml", "metrics.jsonl", "checkpoints/last.ckpt", "result.json", "report.html"}
    assert files == record | {"views.png", "mistakes.json"}
    rows, result = rows_of(finished_run), result_of(finished_run)
    assert [row["epoch"] for row in rows] == [0, 1, 2]
    recorded = {
        key for key in KEYS if not key.startswith(("test/", "measure/", "train/conf", "cert"))
    }
    assert all(set(map(table_name, row)) == recorded for row in rows)
    assert result.items() >= rows[-1].items()
    assert result["sizes"] == {"train": 130, "labelled": 130, "val": 51, "test": 61}
    assert (result["heldout/count"], result["test/count"], result["steps"]) == (51, 61, 9)
    assert (result["format_version"], result["seed"]) == (1, 0)
    assert (result["subset"], result["stopped_early"]) == (True, False)
    assert result["versions"]["torch"] == torch.__version__.partition("+")[0]
    assert result["hardware"]["precision"] == "32-true"


def test_its_config_repeats_the_run(finished_run, tmp_path):
    assert main(["fit", "--config", str(finished_run / "config.yaml")]) == 0
    assert_same_run(finished_run, *(tmp_path / "runs").iterdir())


def test_each_command_has_its_own_default_folder():
    folders = [
        parts_of([*TINY, *flags]).folder.path for flags in ([], [], ["--model.backbone.depth=16"])
    ]
    assert folders[0] == folders[1] != folders[2]


def test_the_seed_changes_the_run(tmp_path):
    first, second = (rows_of(fit(f"run{seed}", f"--seed_everything={seed}")) for seed in (0, 1))
    assert first[0]["train/loss"] != second[0]["train/loss"]


@pytest.mark.parametrize(
    ("benchmark", "write"),
    [
        ("svhn", lambda root: write_svhn(root, samples())),
        ("cifar100", lambda root: write_parquet(root, samples(100), ("img", "fine_label"))),
    ],
)
def test_a_small_copy_of_a_benchmark_trains_as_a_subset(tmp_path, capsys, benchmark, write):
    write(tmp_path / "data")
    small = "--model.backbone.depth=10 --model.backbone.width=1 --trainer.max_epochs=1"
    experiment = f"--config={EXPERIMENTS / f'{benchmark}_dual.yaml'}"
    assert main(["fit", experiment, *small.split(), "--trainer.logger=false", "--run_dir=run"]) == 0
    assert result_of("run")["subset"]
    assert "Subset" in capsys.readouterr().out


@pytest.mark.parametrize(
    "limit",
    ["--trainer.max_steps=2", "--trainer.limit_train_batches=1", "--trainer.limit_test_batches=1"],
)
def test_a_run_cut_short_is_marked(tmp_path, limit):
    whole = "--data.train_size=null", "--data.test_size=null", "--trainer.limit_val_batches=1"
    result = result_of(fit(tmp_path, *whole, "--trainer.max_epochs=1", limit))
    assert result["subset"]
    assert result["heldout/count"] == 250
    assert result["test/count"] == (250 if "test" in limit else 360)


def test_early_stopping_is_marked(tmp_path):
    stopping = "{monitor: heldout/error, stopping_threshold: 2}"
    callback = f"--trainer.callbacks={{class_path: EarlyStopping, init_args: {stopping}}}"
    result = result_of(fit(tmp_path, callback))
    assert (result["epoch"], result["stopped_early"]) == (0, True)


def test_fast_dev_run_writes_nothing(tmp_path):
    fit("run", "--trainer.fast_dev_run=true")
    assert list(tmp_path.iterdir()) == []


def test_a_finished_run_is_left_alone_even_after_a_move(finished_run, tmp_path, capsys):
    moved = shutil.copytree(finished_run, tmp_path / "moved")
    fit(moved, "--trainer.max_epochs=3", "--data.val_size=51", "--data.root=elsewhere")
    assert "already finished" in capsys.readouterr().out
    assert rows_of(moved) == rows_of(finished_run)


def test_a_folder_that_is_read_only_shows_a_finished_run_and_takes_no_other(finished_run, tmp_path):
    copy = shutil.copytree(finished_run, tmp_path / "copy", ignore=shutil.ignore_patterns(".lock"))
    copy.chmod(0o555)
    (shown,) = run_ranks(fit_arguments(copy, "--trainer.max_epochs=3", "--data.val_size=51"))
    (refused,) = run_ranks(fit_arguments(copy / "new"))
    assert (shown.status, refused.status) == (0, 1)
    assert "already finished" in shown.output
    assert refused.output.startswith(f"error: Cannot write {copy / 'new'}: Permission denied")


def test_another_experiment_is_refused(finished_run, capsys):
    message = error_of(capsys, fit_arguments(finished_run, "--data.val_size=51"))
    assert "trainer.max_epochs: 3 in the run, 2 now" in message


def test_a_users_own_config_file_is_not_overwritten(tmp_path, capsys):
    (tmp_path / "config.yaml").write_text("mine: true")
    assert "overwrite" in error_of(capsys, fit_arguments(tmp_path))
    assert (tmp_path / "config.yaml").read_text() == "mine: true"


def test_a_second_process_is_refused(capsys):
    with parts_of([*TINY, "--run_dir=run"]).folder.locked():
        assert "Another process" in error_of(capsys, fit_arguments("run"))


def test_a_nan_loss_keeps_the_last_good_checkpoint(tmp_path, capsys):
    arguments = fit_arguments(tmp_path, "--model.regularizer=tests.plugins.NanLate")
    assert "step 1 of epoch 1" in error_of(capsys, arguments, status=1)
    assert all(weight.isfinite().all() for weight in weights_of(tmp_path).values())
    assert len(rows_of(tmp_path)) == 1
    assert not (tmp_path / "result.json").exists()


def test_weights_ruined_by_an_epochs_last_step_are_not_saved(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("FAULT", "nan_gradient 6")
    flags = "--trainer.callbacks=tests.faults.Fault", "--trainer.check_val_every_n_epoch=3"
    arguments = fit_arguments(tmp_path, *flags, "--trainer.max_epochs=3")
    assert "not finite after 6 steps" in error_of(capsys, arguments, status=1)
    assert all(weight.isfinite().all() for weight in weights_of(tmp_path).values())


def test_a_cpu_gets_a_warning_before_a_long_run_only(said):
    warn_if_slow_on_cpu(1e9, WideResNet(10, 1, 10))
    assert not said.text
    warn_if_slow_on_cpu(1e20, WideResNet(10, 1, 10))
    assert "days" in said.text
    assert "--model.backbone.depth 16" in said.text


@pytest.mark.parametrize(("flags", "images"), [([], 130_000), (["--trainer.max_steps=3"], 192)])
def test_the_time_estimate_follows_the_runs_length(flags, images):
    parts = parts_of([*TINY, "--trainer.max_epochs=1000", *flags])
    assert images_trained_on(parts.trainer, parts.data) == images


def test_a_weights_only_checkpoint_can_be_tested(capsys):
    saver = "{class_path: ModelCheckpoint, save_weights_only: true, filename: small, dirpath: own}"
    fit("run", f"--trainer.callbacks={saver}")
    assert main(["test", "--ckpt_path=own/small.ckpt"]) == 0
    assert f"{result_of('run')['test/loss']:.6g}" in capsys.readouterr().out


def test_the_time_estimate_counts_each_methods_passes():
    def operations(name):
        parts = parts_of([*TINY, f"--model.regularizer={name}"])
        return try_parts(parts.model, parts.data, parts.trainer)

    assert operations("DualCutout") == 2 * operations("Standard") < operations("VAT")
