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
    if fraction >= length:
        return 1.0
    return math.exp(-5 * (1 - fraction / length) ** 2)


def noisy_view(images: Tensor, step: Step, noise: float, same_flip: bool = False) -> Tensor:
    """Augment the images afresh, and add Gaussian noise with the deviation `noise`."""
    view = step.augment(images, same_flip=True) if same_flip else step.augment(images)
    return view + noise * step.randn_like(view)


class PiModel(Regularizer):
    """Cross-entropy on one noisy view, plus its squared softmax difference from a second.

    Args:
        weight: The factor on the difference, which is averaged over images and classes.
        noise: The standard deviation of the Gaussian noise on normalised images.
        ramp: The fraction of the run over which the weight rises; 80 of 300 epochs by default.
        shared_flip: Whether an image's two views are mirrored alike, as Laine and Aila's are.
    """

    def __init__(
        self,
        weight: float = 100.0,
        noise: float = 0.15,
        ramp: float = 80 / 300,
        shared_flip: bool = False,
    ) -> None:
        super().__init__()
        check_range("weight", weight, 0)
        check_range("noise", noise, 0)
        check_range("ramp", ramp, 0, 1)
        self.weight = weight
        self.noise = noise
        self.ramp = ramp
        self.shared_flip = shared_flip

    def forward(self, network: nn.Module, batch: Batch, step: Step) -> Losses:
        images = batch.all_images()
        x1 = noisy_view(images, step, self.noise)
        x2 = noisy_view(images, step, self.noise, same_flip=self.shared_flip)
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
