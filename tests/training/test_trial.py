"""What the trial step lets through, refuses and counts."""

import pytest
import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import BackboneFinetuning
from torch import nn
from torch.nn.functional import cross_entropy

from lit_alt.errors import InputError
from lit_alt.module import Classifier
from lit_alt.regularizers import FixMatch, Losses, Regularizer, Standard, features_of, logits_of
from lit_alt.testing import check_regularizer
from lit_alt.training.trial import try_parts
from tests.plugins import NoBatchNorm
from tests.regularizers.methods import Noise, train


def trainer_with(*callbacks):
    return Trainer(accelerator="cpu", logger=False, callbacks=list(callbacks), max_steps=1)


def tried(method, *callbacks, **settings):
    model = Classifier(NoBatchNorm(10, 1), method, **settings)
    return try_parts(model, Noise(), trainer_with(*callbacks))


def test_the_operations_are_those_of_the_layers():
    convolution, linear = 2 * 6 * 6 * 4 * 9, 2 * 144 * 10
    # Each layer has a gradient in its weights, and all but the first have one in their input.
    assert tried(Standard()) == 2 * convolution + 3 * linear


class GradientPenalty(Regularizer):
    def forward(self, network, batch, step):
        images = step.augment(batch.images).requires_grad_()
        logits = logits_of(network, images)
        loss = cross_entropy(logits, batch.labels)
        (gradient,) = torch.autograd.grad(loss, images, create_graph=True)
        return Losses(loss + gradient.square().sum(), logits, {})


@pytest.mark.parametrize("mixup", [0, 1])
def test_a_penalty_on_the_gradient_in_the_images_passes(mixup):
    assert tried(GradientPenalty(), mixup=mixup) > tried(Standard())


class WithHead(Regularizer):
    def __init__(self, built):
        super().__init__()
        self.built, self.unregistered = built, [nn.LazyLinear(2)]
        self.head = nn.LazyLinear(2) if built == "lazily" else None

    def forward(self, network, batch, step):
        logits, features = features_of(network, step.augment(batch.images))
        if self.head is None or self.built == "in each step":
            self.head = nn.Linear(features.shape[1], 2).requires_grad_(self.built != "frozen")
        head = self.unregistered[0] if self.built == "in a list" else self.head
        penalty = head(features).float().square().mean()
        return Losses(cross_entropy(logits, batch.labels) + penalty, logits, {})


@pytest.mark.parametrize("built", ["in the first step", "in each step", "in a list"])
def test_a_head_that_the_optimizer_would_not_get_is_refused(built):
    with pytest.raises(InputError, match=r"WithHead uses parameters .* on_network_ready"):
        tried(WithHead(built))
    with pytest.raises(AssertionError, match="on_network_ready"):
        check_regularizer(lambda: WithHead(built))


@pytest.mark.parametrize("built", ["lazily", "frozen"])
def test_a_lazy_or_a_frozen_head_passes(built):
    assert tried(WithHead(built)) > 0


def test_a_lazy_head_trains():
    def head(lr):
        optimizer = {"optimizer": lambda params: torch.optim.SGD(params, lr=lr)}
        return train(lambda: WithHead("lazily"), model=optimizer)["regularizer.head.weight"]

    assert not head(0.1).equal(head(0))


def test_backbone_finetuning_is_refused_unless_it_freezes_less():
    with pytest.raises(InputError, match=r"(?s)BackboneFinetuning.*model\.param_groups"):
        tried(Standard(), BackboneFinetuning())
    model = Classifier(NoBatchNorm(10, 1), Standard())
    assert try_parts(model, Noise(), trainer_with(BackboneFinetuning()), is_new=False) > 0
    with pytest.raises(InputError, match="BackboneFinetuning"):
        trainer_with(BackboneFinetuning()).fit(model, datamodule=Noise())

    class FirstLayerOnly(BackboneFinetuning):
        def freeze_before_training(self, pl_module):
            self.freeze(pl_module.backbone[0])

    assert tried(Standard(), FirstLayerOnly()) > 0


@pytest.mark.parametrize(("threshold", "is_told"), [(0.95, True), (0.75, False)])
def test_a_threshold_above_the_smoothed_labels_is_pointed_out(said, threshold, is_told):
    tried(FixMatch(threshold=threshold), label_smoothing=0.2)
    assert ("confidence of 0.82" in said.text) == is_told
