"""Each value of a row is of the run that was asked for."""

import pytest
import torch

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
