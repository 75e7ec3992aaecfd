"""The checker must name each fault, and pass the method that has none."""

import random
from functools import partial

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from lit_alt.regularizers import Losses, Regularizer, logits_of
from lit_alt.testing import check_regularizer


class Faulty(Regularizer):
    def __init__(self, fault, weight=0.5):
        super().__init__()
        self.fault, self.weight = fault, weight
        self.unused = nn.Parameter(torch.ones(1), requires_grad=fault == "unused parameter")

    def forward(self, network, batch, step):
        images = step.augment(batch.all_images())

        def choose(sound, faults):
            return faults.get(self.fault, sound)()

        noise = choose(
            lambda: step.randn_like(images),
            {
                "global generator": lambda: torch.randn_like(images),
                "python's generator": random.random,
                "draws by local row": lambda: torch.randn(images.shape, generator=step.generator),
            },
        )
        logits = choose(
            lambda: logits_of(network, images + noise), {"half": lambda: network(images + noise)}
        )
        gather = step.shard.gather
        centred = choose(
            lambda: gather(logits - gather(logits).mean(dim=0)),
            {
                "local statistic": lambda: logits - logits.mean(dim=0),
                "detached statistic": lambda: gather(logits).detach(),
            },
        )
        penalty = choose(
            lambda: centred.square().mean(),
            {
                "nan": lambda: (-logits.square().mean()).log(),
                "nan gradient": lambda: (logits - logits).square().mean().sqrt(),
                "summed": lambda: logits.square().sum(),
                "not a scalar": lambda: logits.square().mean(dim=1),
            },
        )
        labelled = batch.labelled_rows(logits)
        fit = choose(
            lambda: cross_entropy(labelled, batch.labels),
            {
                "doubled fit": lambda: 2 * cross_entropy(labelled, batch.labels),
                "wrong labels": lambda: cross_entropy(labelled, batch.labels * 0),
                "unweighted term": lambda: cross_entropy(labelled, batch.labels) + 0.01 * penalty,
                "constant term": lambda: cross_entropy(labelled, batch.labels) + 1,
            },
        )
        network.train(self.fault != "eval mode")
        returned = logits if self.fault == "all rows" else labelled
        return Losses(fit + self.weight * penalty, returned, {"consistency": penalty})


def test_a_sound_method_passes_and_the_global_generator_is_left_alone():
    state = torch.get_rng_state()
    check_regularizer(partial(Faulty, None))
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("nan", "consistency is not finite"),
        ("nan gradient", "gradient is not finite"),
        ("not a scalar", "must be a scalar"),
        ("all rows", "a row for each labelled image"),
        ("unused parameter", "regularizer.unused gets no gradient"),
        ("eval mode", "left in eval mode"),
        ("half", "bfloat16 under autocast"),
        ("global generator", "from the Step"),
        ("python's generator", "from the Step"),
        ("draws by local row", "Under DDP"),
        ("local statistic", "Under DDP"),
        ("summed", "Under DDP"),
        ("doubled fit", "With weight 0"),
        ("wrong labels", "With weight 0"),
        ("unweighted term", "With weight 0"),
        ("constant term", "With weight 0"),
        ("detached statistic", "same gradient"),
    ],
)
def test_a_fault_is_named(fault, message):
    with pytest.raises(AssertionError, match=message):
        check_regularizer(partial(Faulty, fault))


class Projection(Regularizer):
    def __init__(self, layer, detached=False, weight=1.0):
        super().__init__()
        self.layer, self.detached, self.weight = layer, detached, weight

    def on_network_ready(self, network):
        self.head = nn.Sequential(nn.Linear(10, 16), self.layer(), nn.Linear(16, 10))

    def forward(self, network, batch, step):
        first, second = (logits_of(network, step.augment(batch.all_images())) for _ in range(2))
        guess = self.head(first.detach() if self.detached else first).to(second.dtype)
        penalty = (guess - second.detach()).square().mean()
        logits = batch.labelled_rows(first)
        return Losses(cross_entropy(logits, batch.labels) + self.weight * penalty, logits, {})


@pytest.mark.parametrize(
    "layer",
    [
        partial(nn.BatchNorm1d, 16),
        partial(nn.BatchNorm1d, 16, track_running_stats=False),
        partial(nn.LazyLinear, 16),
        nn.Dropout,
    ],
)
def test_a_sound_head_passes(layer):
    check_regularizer(partial(Projection, layer))


def test_a_penalty_that_trains_only_the_head_fails():
    with pytest.raises(AssertionError, match="give the network the same gradient"):
        check_regularizer(partial(Projection, nn.ReLU, detached=True))


class TemporalEnsemble(Regularizer):
    def __init__(self, weight=1.0):
        super().__init__()
        self.weight = weight
        self.register_buffer("targets", torch.zeros(100, 10))

    def forward(self, network, batch, step):
        logits = logits_of(network, step.augment(batch.images))
        penalty = (logits.softmax(dim=1) - self.targets[batch.ids]).square().mean()
        ids, outputs = step.shard.gather(batch.ids), step.shard.gather(logits.detach())
        self.targets[ids] = self.targets[ids].lerp(outputs.softmax(dim=1), 0.4)
        return Losses(cross_entropy(logits, batch.labels) + self.weight * penalty, logits, {})


def test_a_method_that_keeps_a_row_for_each_image_passes():
    check_regularizer(TemporalEnsemble)
