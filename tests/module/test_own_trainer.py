"""The parts behave in a user's own Trainer as they do under the command."""

import csv
from pathlib import Path

import pytest
import torch
from lightning.pytorch import Trainer, seed_everything
from lightning.pytorch.loggers import CSVLogger
from torch import nn

from lit_alt.callbacks import GeneralizationBounds
from lit_alt.data import Digits
from lit_alt.errors import InputError
from lit_alt.module import Classifier
from lit_alt.regularizers import Standard
from tests.plugins import NoBatchNorm


class UsesView(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolutions = nn.Sequential(nn.Conv2d(1, 4, 3), nn.Conv2d(4, 4, 3))
        self.head = nn.Linear(64, 10)

    def forward(self, images):
        return self.head(self.convolutions(images).view(len(images), -1))


def train(network=None, data=None, logger=False):
    model = Classifier(network or NoBatchNorm(10, 1), Standard())
    callbacks = [GeneralizationBounds()]
    trainer = Trainer(max_epochs=2, accelerator="cpu", logger=logger, callbacks=callbacks)
    trainer.fit(model, datamodule=data or Digits(train_size=60, test_size=30))
    return model


def test_the_loggers_get_every_value():
    model = train(logger=CSVLogger("logs", version=0))
    rows = [*csv.DictReader(Path("logs/lightning_logs/version_0/metrics.csv").read_text().split())]
    for key in "train/loss", "heldout/error", "bound/ramp/product":
        values = [float(row[key]) for row in rows if row[key]]
        assert (len(values), values[-1]) == (2, pytest.approx(model.epoch_metrics[key]))


@pytest.mark.parametrize("set_seed", [seed_everything, torch.manual_seed])
def test_a_seed_that_is_set_after_the_datamodule_counts(monkeypatch, set_seed):
    seed_everything(7)
    expected = Digits(train_size=50).checksums
    monkeypatch.delenv("PL_GLOBAL_SEED")
    data = Digits(train_size=50)
    set_seed(7)
    assert data.checksums == expected


def test_a_missing_or_stale_seed_gets_a_warning(monkeypatch, said):
    monkeypatch.delenv("PL_GLOBAL_SEED")
    torch.seed()
    data = Digits(train_size=60, test_size=30)
    assert (data.seed, "No seed is set" in said.text) == (0, True)
    seed_everything(1)
    train(data=data)
    assert "seed_everything is 1, but digits has the seed 0" in said.text


def test_a_subclass_is_checked():
    class TooFewClasses(Digits):
        num_classes = 9

    with pytest.raises(InputError, match="labels run from 0 to 9"):
        train(data=TooFewClasses())


def test_a_network_that_calls_view_trains():
    assert train(UsesView()).epoch_metrics["heldout/count"] == 30
