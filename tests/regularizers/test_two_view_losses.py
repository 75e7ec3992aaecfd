"""Dual-cutout and the Π-model, against their formulas in NumPy."""

import math

import numpy as np
import pytest
import torch
from scipy.special import softmax
from torch import nn

from lit_alt.regularizers import Batch, DualCutout, PiModel, Step


class Spy(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(64, 3).double()
        self.inputs, self.outputs = [], []

    def forward(self, images):
        logits = self.linear(images.flatten(1))
        logits.retain_grad()
        self.inputs.append(images)
        self.outputs.append(logits)
        return logits


def run(regularizer, fraction=1.0, unlabelled=0):
    spy, augmented = Spy(), []

    def augment(images):
        augmented.append(images + len(augmented) + 1)
        return augmented[-1]

    images, labels = torch.rand(40 + unlabelled, 1, 8, 8).double(), torch.randint(3, (40,))
    batch = Batch(images[:40], labels, images[40:] if unlabelled else None)
    losses = regularizer(spy, batch, Step(fraction, torch.Generator().manual_seed(0), augment))
    logits = [output.detach().numpy() for output in spy.outputs]
    entropies = [
        -np.log(softmax(view, axis=1)[range(40), labels.numpy()]).mean() for view in logits
    ]
    return losses, spy, augmented, logits, entropies


@pytest.mark.parametrize("unlabelled", [0, 7])
@pytest.mark.parametrize("distance", ["softmax_l2", "logit_mse"])
def test_dual_cutout_formula(distance, unlabelled):
    losses, _, _, (first, second), entropies = run(DualCutout(4, 0.7, distance), 1.0, unlabelled)
    if distance == "softmax_l2":
        expected = np.mean(np.linalg.norm(softmax(first, 1) - softmax(second, 1), axis=1) ** 2)
    else:
        expected = np.mean((first - second) ** 2)
    assert len(first) == 40 + unlabelled
    assert losses.logs["consistency"].item() == pytest.approx(expected, rel=1e-12)
    assert losses.total.item() == pytest.approx(np.mean(entropies) + 0.7 * expected, rel=1e-12)


def test_dual_cutout_augments_once_and_masks_twice():
    _, spy, (augmented,), _, _ = run(DualCutout(4))
    assert not torch.equal(*spy.inputs)
    for view in spy.inputs:
        assert ((view == augmented) | (view == 0)).all()


@pytest.mark.parametrize("unlabelled", [0, 7])
@pytest.mark.parametrize(
    ("epoch", "ramp"), [(0, math.exp(-5)), (40, math.exp(-1.25)), (80, 1), (299, 1)]
)
def test_pi_model_formula(epoch, ramp, unlabelled):
    losses, _, _, (first, second), entropies = run(PiModel(), epoch / 300, unlabelled)
    expected = np.mean((softmax(first, 1) - softmax(second, 1)) ** 2)
    assert losses.total.item() == pytest.approx(entropies[0] + 100 * ramp * expected, rel=1e-12)


def test_pi_model_views_are_independent_and_both_get_gradient():
    losses, spy, augmented, _, _ = run(PiModel(ramp=0), fraction=0.0)
    noises = torch.stack([(a - b).flatten() for a, b in zip(spy.inputs, augmented, strict=True)])
    assert noises.std(dim=1).tolist() == pytest.approx([0.15, 0.15], rel=0.05)
    assert noises.corrcoef()[0, 1].abs() < 0.08
    losses.logs["consistency"].backward()
    assert all(output.grad.abs().sum() > 0 for output in spy.outputs)
