"""Parameter groups and schedules, in a Trainer of the user's own."""

import copy
from functools import partial

import pytest
import torch
from lightning.pytorch import Callback, Trainer
from torch import nn

from lit_alt.data import Digits
from lit_alt.errors import InputError
from lit_alt.module import Classifier
from lit_alt.optimizers import SAM, MuonSGD
from lit_alt.regularizers import Standard

SGD = partial(torch.optim.SGD, lr=0.1, weight_decay=0.01)


class HeadDefinedFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.out = nn.Linear(8, 10)
        self.body = nn.Sequential(
            nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(72, 8), nn.LayerNorm(8)
        )

    def forward(self, images):
        return self.out(self.body(images))


class Rates(Callback):
    def __init__(self):
        self.of_steps = []

    def on_train_batch_start(self, trainer, *_):
        self.of_steps.append([group["lr"] for group in trainer.optimizers[0].param_groups])


def train(groups=None, optimizer=SGD, network=None, accumulate=1, **arguments):
    """Take four steps. Returns the model, its optimizer, and each group's rates."""
    model = Classifier(
        network or HeadDefinedFirst(), Standard(), optimizer, param_groups=groups, **arguments
    )
    rates = Rates()
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(
        max_steps=4, accelerator="cpu", accumulate_grad_batches=accumulate, callbacks=rates, **quiet
    )
    trainer.fit(model, datamodule=Digits(train_size=80, test_size=10, batch_size=10))
    return model, trainer.optimizers[0], list(zip(*rates.of_steps, strict=True))


def test_the_first_match_wins_and_the_rest_come_first():
    groups = {
        "head": {"params": "head", "lr": 0.5},
        "norms": {"params": "norms", "weight_decay": 0},
        "biases": {"params": "biases", "momentum": 0.5},
        "glob": {"params": "backbone.body.3.*"},
    }
    model, optimizer, _ = train(groups)
    names = {param: name for name, param in model.backbone.named_parameters()}
    found = [
        ([names[p] for p in group["params"]], group["lr"], group["weight_decay"])
        for group in optimizer.param_groups
    ]
    assert found == [
        (["body.0.weight"], 0.1, 0.01),
        (["out.weight", "out.bias"], 0.5, 0.01),
        (["body.1.weight", "body.1.bias", "body.4.weight", "body.4.bias"], 0.1, 0),
        (["body.0.bias", "body.3.bias"], 0.1, 0.01),
        (["body.3.weight"], 0.1, 0.01),
    ]
    assert model.epoch_metrics["train/lr"] == 0.1


@pytest.mark.parametrize("optimizer", [SGD, torch.optim.AdamW, MuonSGD, SAM])
@pytest.mark.parametrize("held", ["backbone.body.", "backbone."])
def test_weights_at_rate_zero_stay_and_statistics_move(optimizer, held):
    network = HeadDefinedFirst()
    before = copy.deepcopy(network.state_dict())
    train({"held": {"params": f"{held}*", "lr": 0}}, optimizer, network)
    for name, param in network.named_parameters():
        assert torch.equal(param, before[name]) == f"backbone.{name}".startswith(held)
    assert not torch.equal(network.body[1].running_mean, before["body.1.running_mean"])


def halving(done):
    return 0.5 ** (4 * done)


@pytest.mark.parametrize(
    ("schedule", "whole", "first_half"),
    [
        ("linear", [1, 0.75, 0.5, 0.25], [1, 0.5, 0, 0]),
        ("step", [1, 1, 1, 1], [1, 1, 0, 0]),
        (halving, [1, 0.5, 0.25, 0.125], [1, 0.25, 0, 0]),
        ("math.exp", [1, 1.2840254, 1.6487213, 2.117], [1, 1.6487213, 0, 0]),
    ],
)
def test_until_ends_a_groups_schedule_early(schedule, whole, first_half):
    *_, rates = train({"head": {"params": "head", "until": 0.5}}, lr_schedule=schedule)
    for found, factors in zip(rates, (whole, first_half), strict=True):
        assert found == pytest.approx([0.1 * factor for factor in factors])


@pytest.mark.parametrize(("given", "expected"), [(None, 20), (7, 7)])
def test_muon_sgd_gets_the_images_of_a_step(given, expected):
    _, optimizer, _ = train(optimizer=partial(MuonSGD, batch_size=given), accumulate=2)
    assert {group["batch_size"] for group in optimizer.param_groups} == {expected}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"lr": 1}, "needs `params`"),
        ({"params": "body.*"}, "matches no parameter"),
        ({"params": "backbone.out.bias"}, "earlier entries"),
        ({"params": "norms", "weight_decy": 0}, "Did you mean weight_decay"),
        ({"params": "norms", "lr": -1}, "at least 0"),
        ({"params": "norms", "lr": "low"}, "a number"),
        ({"params": "norms", "nesterov": True}, "Nesterov momentum requires"),
        ({"params": "norms", "until": 0}, "fraction of the run"),
        ({"params": "norms", "until": 3}, "fraction of the run"),
    ],
)
def test_a_bad_entry_is_refused(entry, message):
    with pytest.raises(InputError, match=rf"param_groups\.mine.*{message}"):
        train({"head": {"params": "head"}, "mine": entry})


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ("cosin", "step, cosine, linear"),
        ("math.absent", "Importing math.absent"),
        ("math.pi", "return a number"),
        (lambda done: 0.5 - done, "factor at 0.51"),
    ],
)
def test_a_bad_schedule_is_refused(schedule, message):
    with pytest.raises(InputError, match=message):
        Classifier(HeadDefinedFirst(), Standard(), lr_schedule=schedule)
