"""Dual-cutout: section 5.2 of Kawaguchi, Bengio, Verma and Kaelbling (2018), arXiv 1802.07426."""

from typing import Literal

from torch import Tensor, nn

from lit_alt.errors import check_choice, check_range
from lit_alt.regularizers.base import Batch, Losses, Regularizer, Step, logits_of
from lit_alt.regularizers.cutout import Masks, RandomCutout
from lit_alt.regularizers.views import fit_plus_consistency

Distance = Literal["softmax_l2", "logit_mse"]


def softmax_l2(logits1: Tensor, logits2: Tensor) -> Tensor:
    """The text's penalty: ‖h(x₁) − h(x₂)‖² of the softmax outputs, averaged over images."""
    return (logits1.softmax(dim=1) - logits2.softmax(dim=1)).square().sum(dim=1).mean()


def logit_mse(logits1: Tensor, logits2: Tensor) -> Tensor:
    """The released code's penalty: squared logit differences, averaged over images and classes."""
    return (logits1 - logits2).square().mean()


class DualCutout(Regularizer):
    """Cross-entropy on two cutouts of each image, plus the distance between their outputs.

    The defaults are the paper's text; "logit_mse" and "per_batch" are its released code.

    Args:
        size: The side of the square, in pixels. None is half of the image's shorter side.
        weight: The factor on the distance. The text gives none; the default is the code's.
        distance: How the two outputs are compared.
        masks: Masks for each image, or one a view for the whole batch.
    """

    def __init__(
        self,
        size: int | None = None,
        weight: float = 0.1,
        distance: Distance = "softmax_l2",
        masks: Masks = "per_image",
    ) -> None:
        super().__init__()
        check_range("weight", weight, 0)
        check_choice("distance", distance, Distance)
        self.cutout = RandomCutout(size, masks)
        self.weight = weight
        self.distance = softmax_l2 if distance == "softmax_l2" else logit_mse

    def forward(self, network: nn.Module, batch: Batch, step: Step) -> Losses:
        images = step.augment(batch.all_images())
        views = self.cutout(images, step), self.cutout(images, step)
        return self.loss_of_views(network, batch, *views)

    def loss_of_views(self, network: nn.Module, batch: Batch, x1: Tensor, x2: Tensor) -> Losses:
        # A pass each, so that each view has its own batch-norm statistics.
        logits1, logits2 = logits_of(network, x1), logits_of(network, x2)
        consistency = self.distance(logits1, logits2)
        return fit_plus_consistency(batch, [logits1, logits2], consistency, self.weight)
