import subprocess
import sys

import pytest

from lit_alt.cli import main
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
        (["tset"], "Did you mean test?"),
    ],
)
def test_incomplete_commands(capsys, arguments, complaint):
    assert complaint in error_of(capsys, arguments)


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


def test_the_overview_does_not_wait_for_torch():
    command = [sys.executable, "-X", "importtime", "-m", "lit_alt", "--help"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "predict" in done.stdout
    assert "torch" not in done.stderr
