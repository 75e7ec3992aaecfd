"""The Π-model: Laine and Aila (2017), arXiv 1610.02242."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from lit_alt.errors import check_range
from lit_alt.regularizers.base import Batch, Losses, Regularizer, Step, logits_of
from lit_alt.regularizers.views import fit_plus_consistency


def gaussian_ramp(fraction: float, length: float) -> float:
    """exp(−5(1 − t)²), as t goes from 0 to 1 over the first `length` of the run; then 1."""
    return 1.0 if fraction >= length else math.exp(-5 * (1 - fraction / length) ** 2)


class PiModel(Regularizer):
    """Cross-entropy on one noisy view, plus its squared softmax difference from a second.

    Args:
        weight: The factor on the difference, which is averaged over images and classes.
        noise: The standard deviation of the Gaussian noise on normalised images.
        ramp: The fraction of the run over which the weight rises; 80 of 300 epochs by default.
    """

    def __init__(self, weight: float = 100.0, noise: float = 0.15, ramp: float = 80 / 300) -> None:
        super().__init__()
        check_range("weight", weight, 0)
        check_range("noise", noise, 0)
        check_range("ramp", ramp, 0, 1)
        self.weight = weight
        self.noise = noise
        self.ramp = ramp

    def forward(self, network: nn.Module, batch: Batch, step: Step) -> Losses:
        images = batch.all_images()
        x1, x2 = self._view(images, step), self._view(images, step)
        ramped = self.weight * gaussian_ramp(step.fraction, self.ramp)
        # A tensor, because a number that changes would be compiled anew at each step.
        weight = x1.new_full((), ramped, dtype=torch.promote_types(x1.dtype, torch.float32))
        return self.loss_of_views(network, batch, x1, x2, weight)

    def loss_of_views(
        self, network: nn.Module, batch: Batch, x1: Tensor, x2: Tensor, weight: Tensor
    ) -> Losses:
        logits1, logits2 = logits_of(network, x1), logits_of(network, x2)
        consistency = mse_loss(logits1.softmax(dim=1), logits2.softmax(dim=1))
        return fit_plus_consistency(batch, [logits1], consistency, weight)

    def _view(self, images: Tensor, step: Step) -> Tensor:
        view = step.augment(images)
        return view + self.noise * step.randn_like(view)
