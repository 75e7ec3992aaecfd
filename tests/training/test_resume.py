import inspect
import shutil
from pathlib import Path

import pytest

from lit_alt import regularizers
from lit_alt.cli import main
from tests.data.files import sample, samples, write_parquet
from tests.forked import run_ranks
from tests.helpers import (
    assert_same_run,
    error_of,
    fit,
    fit_arguments,
    result_of,
    rows_of,
)

INTERRUPTIBLE = (
    "--trainer.callbacks=tests.plugins.Interrupt",
    "--trainer.max_epochs=4",
    "--model.backbone.dropout=0.2",
    "--bounds.every_n_epochs=0",
)
REGULARIZERS = [
    name
    for name in regularizers.__all__
    if inspect.isclass(member := getattr(regularizers, name))
    and issubclass(member, regularizers.Regularizer)
    and not inspect.isabstract(member)
]
NEEDS = {
    "SingleCutout": "--model.regularizer.size=3",
    "DiscrepancyPenalty": "--data.reference_size=40",
}


def interrupt(monkeypatch, folder, *flags, step=5):
    with monkeypatch.context() as patch:
        patch.setenv("STOP_AT_STEP", str(step))
        with pytest.raises(InterruptedError):
            main(fit_arguments(folder, *flags))


@pytest.mark.parametrize(
    "variation",
    [
        *(f"--model.regularizer={name} {NEEDS.get(name, '')}" for name in REGULARIZERS),
        "--data.labelled_size=20",
        "--bounds.every_n_epochs=2",
        "--trainer.max_steps=11",
        "--trainer.check_val_every_n_epoch=3",
    ],
)
def test_a_resumed_run_is_bit_identical(tmp_path, monkeypatch, variation):
    flags = (*INTERRUPTIBLE, *variation.split())
    for step in 2, 5, 10:
        interrupt(monkeypatch, "broken", *flags, step=step)
    assert len(rows_of("broken")) == 3
    assert_same_run(fit("broken", *flags), fit("whole", *flags))


@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGKILL", -9)])
def test_a_signal_fails_the_run_and_it_resumes(tmp_path, name, status):
    command = fit_arguments("broken", *INTERRUPTIBLE)
    (ending,) = run_ranks(command, STOP_AT_STEP="5", STOP_SIGNAL=name)
    assert ending.status == status
    assert not (tmp_path / "broken" / "result.json").exists()
    assert_same_run(fit("broken", *INTERRUPTIBLE), fit("whole", *INTERRUPTIBLE))


def test_the_last_checkpoint_is_enough_to_finish():
    whole = fit("whole", "--data.val_size=51")
    copy = shutil.copytree(whole, Path("copy"))
    for name in "result.json", "metrics.jsonl", "report.html":
        (copy / name).unlink()
    fit(copy, "--data.val_size=51")
    assert (result_of(copy), rows_of(copy)) == (result_of(whole), rows_of(whole))


def test_a_run_that_a_callback_stopped_does_not_train_on():
    stopping = "{monitor: heldout/error, stopping_threshold: 2}"
    callback = f"--trainer.callbacks={{class_path: EarlyStopping, init_args: {stopping}}}"
    whole = fit("whole", callback, "--bounds.every_n_epochs=0")
    copy = shutil.copytree(whole, Path("copy"))
    (copy / "result.json").unlink()
    assert result_of(fit(copy, callback, "--bounds.every_n_epochs=0")) == result_of(whole)


@pytest.mark.parametrize("name", ["save_last: true", "filename: last"])
def test_a_users_checkpoints_do_not_replace_the_runs(monkeypatch, name):
    theirs = f"{{class_path: ModelCheckpoint, init_args: {{{name}, every_n_train_steps: 1}}}}"
    flags = (*INTERRUPTIBLE, f"--trainer.callbacks=[tests.plugins.Interrupt, {theirs}]")
    interrupt(monkeypatch, "broken", *flags, step=6)
    assert Path("broken/checkpoints/last-v1.ckpt").exists()
    with pytest.warns(UserWarning, match="not empty"):
        assert_same_run(fit("broken", *flags), fit("whole", *INTERRUPTIBLE))


def test_it_resumes_after_each_kind_of_failure_in_turn():
    flags = (*INTERRUPTIBLE, "--trainer.callbacks=tests.faults.Fault", "--data.val_size=20")
    failures = [
        ("killed_writing 3", -9, "", 0),
        ("killed_writing 6", -9, "", 1),
        ("disk_full 9", 1, "last.ckpt: File too large. Free some space", 2),
        ("read_only 12", 1, "last.ckpt: Permission denied. Free some space", 3),
        ("terminated_testing 12", 143, "", 4),
    ]
    for fault, status, message, epochs in failures:
        (ending,) = run_ranks(fit_arguments("broken", *flags), FAULT=fault)
        Path("broken/checkpoints").chmod(0o755)
        assert (ending.status, len(rows_of("broken"))) == (status, epochs), ending.output
        assert message in ending.output
        assert "Traceback" not in ending.output
        assert not Path("broken/result.json").exists()
    assert_same_run(fit("broken", *flags), fit("whole", *flags))
    assert [path.name for path in Path("broken/checkpoints").iterdir()] == ["last.ckpt"]


def test_data_may_move_but_not_change(tmp_path, monkeypatch, capsys):
    write_parquet(tmp_path / "data", samples())
    write_parquet(tmp_path / "other", {**samples(), "train": sample(20, 10, seed=9)})
    flags = (*INTERRUPTIBLE, "--data=CIFAR10")
    interrupt(monkeypatch, "run", *flags, step=2)
    changed = fit_arguments("run", *flags, "--data.root=other")
    config = (tmp_path / "run" / "config.yaml").read_text()
    assert "not those of the stored run" in error_of(capsys, changed)
    assert (tmp_path / "run" / "config.yaml").read_text() == config
    (tmp_path / "data").rename("moved")
    assert result_of(fit("run", *flags, "--data.root=moved"))["epoch"] == 3
    assert "not those of the stored run" in error_of(capsys, changed)


def test_a_damaged_checkpoint_is_named_and_kept(tmp_path, monkeypatch, capsys):
    interrupt(monkeypatch, tmp_path, *INTERRUPTIBLE)
    (tmp_path / "checkpoints" / "last.ckpt").write_bytes(b"PK")
    assert "last.ckpt" in error_of(capsys, fit_arguments(tmp_path, *INTERRUPTIBLE))
    assert len(rows_of(tmp_path)) == 1


def test_editing_the_stored_config_does_not_get_past_the_check(tmp_path, monkeypatch, capsys):
    interrupt(monkeypatch, tmp_path, *INTERRUPTIBLE)
    config = tmp_path / "config.yaml"
    config.write_text(config.read_text().replace("lr: 0.1", "lr: 0.5"))
    message = error_of(capsys, ["fit", "--config", config, "--run_dir", tmp_path])
    assert "model.optimizer.lr: 0.1 in the run, 0.5 now" in message


def test_evaluating_an_unfinished_run_says_so(tmp_path, monkeypatch, capsys):
    interrupt(monkeypatch, tmp_path, *INTERRUPTIBLE)
    assert main(["test", f"--run_dir={tmp_path}"]) == 0
    assert "after epoch 0\nwarning: This run has not finished" in capsys.readouterr().err
