"""Cutout: DeVries and Taylor (2017), arXiv 1708.04552."""

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from lit_alt.regularizers.base import Batch, Losses, Regularizer, Step, logits_of
from lit_alt.regularizers.cutout import Masks, RandomCutout


class SingleCutout(Regularizer):
    """Cross-entropy on one view with a square masked out.

    Args:
        size: The side of the square, in pixels. None is half of the image's shorter side.
        masks: A mask for each image (the paper's text), or one for the batch (its released code).
    """

    def __init__(self, size: int | None = None, masks: Masks = "per_image") -> None:
        super().__init__()
        self.cutout = RandomCutout(size, masks)

    def forward(self, network: nn.Module, batch: Batch, step: Step) -> Losses:
        return self.loss_of_views(network, batch, self.cutout(step.augment(batch.images), step))

    def loss_of_views(self, network: nn.Module, batch: Batch, view: Tensor) -> Losses:
        logits = logits_of(network, view)
        return Losses(cross_entropy(logits, batch.labels), logits, {})
