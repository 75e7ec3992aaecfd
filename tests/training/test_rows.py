"""Each value of a row is of the run that was asked for."""

import pytest
import torch
from lightning.pytorch import Callback

from lit_alt.regularizers import Standard
from tests.helpers import fit, result_of, rows_of, untimed

QUICK = "--bounds.every_n_epochs=0", "--trainer.enable_progress_bar=false"


class LooksOnce(torch.optim.SGD):
    pass


class LooksTwice(torch.optim.SGD):
    """Plain SGD, which then computes the loss again at the new weights."""

    def step(self, closure):
        loss = super().step(closure)
        with torch.enable_grad():
            closure()
        return loss


class LogsReservedNames(Standard):
    def forward(self, network, batch, step):
        logs = {name: torch.tensor(7.0) for name in ("loss", "count", "lr")}
        return super().forward(network, batch, step)._replace(logs=logs)


class Logs(Callback):
    def on_train_batch_end(self, trainer, pl_module, outputs, batch, index):
        pl_module.log("mine/last", float(index))
        pl_module.log("mine/mean", float(index), on_step=False, on_epoch=True, batch_size=1)

    def on_train_epoch_end(self, trainer, pl_module):
        if trainer.current_epoch == 0:
            pl_module.log_dict({"once": 5.0, "mine/nan": torch.nan})

    def on_validation_epoch_end(self, trainer, pl_module):
        pl_module.log("mine/validated", 7.0)

    def on_test_epoch_end(self, trainer, pl_module):
        pl_module.log("mine/tested", 9.0)


def test_what_a_callback_logs_is_recorded_in_the_epochs_that_it_logs_it():
    flags = "--trainer.max_epochs=4", "--trainer.check_val_every_n_epoch=2"
    result = result_of(fit("run", *QUICK, *flags, f"--trainer.callbacks={__name__}.Logs"))
    keys = "mine/last", "once", "mine/validated", "mine/nan"
    assert [[row.get(key) for row in rows_of("run")] for key in keys] == [
        [2, 2, 2, 2],
        [5, None, None, None],
        [None, 7, None, 7],
        [None] * 4,
    ]
    assert ["heldout/error" in row for row in rows_of("run")] == [False, True] * 2
    assert (result["mine/last"], result["mine/tested"]) == (2, 9)
    assert result["mine/mean"] == 1


def test_a_closure_that_is_called_twice_counts_once():
    flags = *QUICK, "--model.backbone=tests.plugins.NoBatchNorm"
    once, twice = (
        fit(name, *flags, f"--model.optimizer={name}", "--model.optimizer.lr=0.1")
        for name in (f"{__name__}.LooksOnce", f"{__name__}.LooksTwice")
    )
    assert untimed(rows_of(twice)) == untimed(rows_of(once))


def test_a_log_with_a_reserved_name_is_kept_under_another(capsys):
    row = rows_of(fit("run", *QUICK, f"--model.regularizer={__name__}.LogsReservedNames"))[0]
    assert [row[f"train/regularizer_{name}"] for name in ("loss", "count", "lr")] == [7, 7, 7]
    assert (row["train/count"], row["train/lr"]) == (130, 0.1)
    assert capsys.readouterr().err.count("recorded as train/regularizer_lr") == 1


@pytest.mark.parametrize("least", ["min_epochs=2", "min_steps=9"])
def test_a_minimum_beyond_max_steps_leaves_heldout_values(least):
    result = result_of(fit("run", *QUICK, "--trainer.max_steps=2", f"--trainer.{least}"))
    assert (result["steps"], result["heldout/error"]) == (2, result["test/error"])


@pytest.mark.parametrize(
    ("scheduling", "steps", "rates"),
    [("{0: 4}", 4, [0.1, 0.1, 0.01, 0.001]), ("{2: 3}", 8, [0.1, 0.01, 0.001, 0.001])],
)
def test_the_rate_falls_on_time_under_a_schedule_of_accumulation(scheduling, steps, rates):
    callback = "--trainer.callbacks+=GradientAccumulationScheduler"
    flags = callback, f"--trainer.callbacks.scheduling={scheduling}", "--trainer.max_epochs=4"
    result = result_of(fit("run", *QUICK, *flags))
    assert [row["train/lr"] for row in rows_of("run")] == pytest.approx(rates)
    assert (result["steps"], result["stopped_early"]) == (steps, False)


def test_a_checkpoint_holds_only_the_newest_rows_until_the_end(monkeypatch):
    monkeypatch.setattr("lit_alt.training.recorder.ROWS_IN_CHECKPOINT", 2)
    small = "--model.backbone=tests.plugins.NoBatchNorm", "--data.batch_size=130"
    flags = *QUICK, *small, "--trainer.max_epochs=6", "--trainer.callbacks=tests.plugins.Interrupt"

    def epochs_in_checkpoint():
        return [row["epoch"] for row in torch.load("run/checkpoints/last.ckpt")["rows"]]

    with monkeypatch.context() as patch:
        patch.setenv("STOP_AT_STEP", "5")
        with pytest.raises(InterruptedError):
            fit("run", *flags)
    assert epochs_in_checkpoint() == [2, 3]
    assert untimed(rows_of(fit("run", *flags))) == untimed(rows_of(fit("whole", *flags)))
    assert epochs_in_checkpoint() == [0, 1, 2, 3, 4, 5]
