import subprocess
import sys

import pytest
import torch

from lit_alt.cli import main
from lit_alt.config.yaml_files import read_layers
from tests.helpers import EXPERIMENTS, ROOT, error_of, fit_arguments


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--trainer.max_epoch=3", "Did you mean trainer.max_epochs?"),
        ("--data.batchsize=3", "Did you mean data.batch_size?"),
        ("--model.backbone.dept=16", "Did you mean model.backbone.depth?"),
        ("--model.optimizer.momentun=0", "Did you mean model.optimizer.momentum?"),
        ("--model.regulariser=VAT", "Did you mean model.regularizer?"),
        ("--modle.compile=true", "Did you mean model?"),
        ("--bounds.gama=2", "Did you mean bounds.gamma?"),
        ("--seed=3", "Did you mean seed_everything?"),
        ("--model.regularizer=Vat", "Did you mean VAT?"),
        ("--model.regularizer=mine.Method", "No module named 'mine'"),
        ("--model.regularizer=VAT --model.regularizer.size=3", "size is not a key of VAT"),
        ("--model.regularizer.masks=all", "'per_image', 'per_batch'"),
        ("--model.backbone.depth=27", "depth must be 6n + 4"),
        ("--model.backbone.depth=deep", "model.backbone.depth must be int, not deep"),
        ("--model.backbone.num_classes=3", "num_classes"),
        ("--model.optimizer.lr=-1", "learning rate"),
        ("--model.lr_milestones=[150,225]", "fractions of the run"),
        ("--data.batch_size=0", "data.batch_size must be at least 1"),
        ("--data.train_size=-5", "data.train_size must be at least 1"),
        ("--data.train_size=half", "data.train_size must be int"),
        ("--data.train_size=2000", "only 1,437"),
        ("--trainer.devices=3", "64 images cannot be split evenly over 3 ranks"),
        ("--trainer.limit_val_batches=few", "must be a count or a fraction"),
        ("--trainer.devices=0", "devices"),
        ("--trainer.devices=-1", "devices"),
        ("--trainer.accumulate_grad_batches=0", "accumulate_grad_batches must be at least 1"),
        ("--trainer.check_val_every_n_epoch=0", "check_val_every_n_epoch must be at least 1"),
        (
            "--trainer.callbacks=StochasticWeightAveraging --trainer.callbacks.swa_lrs=1",
            "Use Light",
        ),
        ("--model.optimizer.lr=abc", "model.optimizer.lr must be float"),
        ("--ckpt_path=last.ckpt", "same --run_dir"),
        ("--trainer.max_epochs=0", "trainer.max_epochs"),
        ("--trainer.max_epochs=-1", "trainer.max_epochs"),
        ("--trainer.val_check_interval=0.5", "not supported"),
        ("--trainer.strategy=ddp_spawn", "Use ddp"),
        ("--bounds.every_n_epochs=-1", "bounds.every_n_epochs"),
        ("--seed_everything=-1", "seed_everything must be between"),
        ("--config=nowhere.yaml", "no config file nowhere.yaml"),
        ("--config=~no-such-user/a.yaml", "no config file ~no-such-user"),
        (f"--run_dir={__file__}/run", "Give a folder as --run_dir"),
        pytest.param(f"--{'a.' * 999}a=1", "nests more than 20", id="dots"),
        ("--data.root", "--data.root needs a value"),
        ("stray.yaml", "Write --config FILE"),
    ],
)
def test_refused_before_anything_is_written(tmp_path, capsys, flags, complaint):
    assert complaint in error_of(capsys, fit_arguments("run", *flags.split()))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["fit"], "--config experiments/quickstart.yaml"),
        (["fit", "--data=Digits"], "--config experiments/quickstart.yaml"),
        (["fit", "--config", ROOT / "configs" / "paper_text.yaml"], "give first the experiment"),
        (["fit", "--config", EXPERIMENTS / "svhn_dual.yaml"], "data/train_32x32.mat"),
        (fit_arguments("run", "--trainer.limit_val_batches=0.1"), "limit_val_batches"),
        (["fit", "--config", EXPERIMENTS / "table1.yaml"], "sweep --config"),
        (["fit", "-c", EXPERIMENTS / "custom.yaml", "--data.train_sise=9"], "data.train_size?"),
        (fit_arguments("run", "--trainer.max_time=00:00:00:00"), "before its first step"),
        (
            fit_arguments(
                "run", "--trainer.callbacks+=EarlyStopping", "--trainer.callbacks.monitor=val_loss"
            ),
            "such as heldout/loss",
        ),
        (["tset"], "Did you mean test?"),
    ],
)
def test_incomplete_commands(capsys, arguments, complaint):
    assert complaint in error_of(capsys, arguments)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a." * 450 + "a: 1", "nests more than 20"),
        ("a0: &a0 1\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(30)), "nests"),
        (
            "a0: &a0 1\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "limit",
        ),
        ("a: &a {b: *a}", "recursive"),
    ],
    ids=["dots", "deep aliases", "wide aliases", "loop"],
)
def test_limits_hold_for_what_a_short_file_expands_to(tmp_path, capsys, text, complaint):
    (tmp_path / "mine.yaml").write_text(text)
    message = error_of(capsys, fit_arguments("run", "--config=mine.yaml"))
    assert message.startswith("mine.yaml")
    assert complaint in message


def test_no_break_spaces_count_as_spaces_outside_values(tmp_path):
    path = tmp_path / "pasted.yaml"
    path.write_text("a:\n\xa0\xa0b:\xa0x\xa0y\n\xa0 c:\n  -\xa01\n", encoding="utf-8")
    assert read_layers(path) == [{"a": {"b": "x\xa0y", "c": [1]}}]


def test_an_empty_file_gets_a_warning(tmp_path, capsys):
    (tmp_path / "mine.yaml").touch()
    with pytest.raises(SystemExit):
        main(fit_arguments("run", "--config=mine.yaml", "--print_config"))
    assert "warning: mine.yaml is empty" in capsys.readouterr().err


def test_torchrun_and_the_trainer_must_agree(monkeypatch, capsys):
    monkeypatch.setattr(torch.distributed, "is_torchelastic_launched", lambda: True)
    monkeypatch.setenv("WORLD_SIZE", "4")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    for name in "RANK", "LOCAL_RANK":
        monkeypatch.setenv(name, "0")
    assert "--trainer.devices 2 --trainer.num_nodes 2" in error_of(capsys, fit_arguments("run"))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["fit", "--help"], "--data.root"),
        (["predict", "-h"], "--run_dir"),
        (["fit", "--model.regularizer.help", "VAT"], "entropy_weight"),
    ],
)
def test_help(capsys, arguments, expected):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert not stop.value.code
    assert expected in capsys.readouterr().out


def test_a_flag_shows_the_traceback(capsys):
    assert main(["fit", "--config=nowhere.yaml", "--traceback"]) == 2
    assert "in read_layers" in capsys.readouterr().err


def test_help_does_not_wait_for_torch():
    command = [sys.executable, "-X", "importtime", "-m", "lit_alt", "fit", "--help"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "--run_dir" in done.stdout
    assert "torch" not in done.stderr


def test_ctrl_c_outside_training_has_no_traceback(monkeypatch, capsys):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("lit_alt.cli.folder_commands.select", interrupt)
    assert main(["table", "runs"]) == 130
    assert capsys.readouterr().err.strip() == "Interrupted. Repeat the command to go on."
