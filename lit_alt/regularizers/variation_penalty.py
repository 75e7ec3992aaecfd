"""The regularizer of appendix A.6 of Kawaguchi, Bengio, Verma and Kaelbling, arXiv 1802.07426.

It uses differences where the appendix has derivatives, which miss the kinks of a ReLU network.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from lit_alt.errors import check_range
from lit_alt.regularizers.base import Batch, Losses, Regularizer, Step
from lit_alt.regularizers.cutout import mask_squares, side_for
from lit_alt.regularizers.extra_passes import frozen_running_stats
from lit_alt.regularizers.joint_pass import joint_pass
from lit_alt.regularizers.views import fit_plus_consistency

CORNERS = (0, 0), (0, 1), (1, 0), (1, 1)


def sampled_variation(losses: list[Tensor], row: Tensor, column: Tensor, cells: int) -> Tensor:
    """For each image, an unbiased estimate of its Hardy-Krause variation on a square grid.

    `losses` are those at the `CORNERS` of one cell, which is uniform among `cells` a side.
    """
    f00, f01, f10, f11 = losses
    second_order = (f11 - f10 - f01 + f00).abs()
    # The first order lies on the two edges through the anchor: the last row and the last column.
    along_last_row = torch.where(row == cells - 1, (f11 - f10).abs(), 0)
    along_last_column = torch.where(column == cells - 1, (f11 - f01).abs(), 0)
    first_order = along_last_row + along_last_column
    return cells**2 * (second_order + first_order)


class VariationPenalty(Regularizer):
    """Cross-entropy on four cutouts of each image, plus its variation over the cutout's centre.

    Args:
        size: The side of the square, in pixels. None is half of the image's shorter side.
        weight: The factor on the variation, which grows with `grid`.
        grid: The number of centres along each side, spread from its first pixel to its last.
    """

    def __init__(self, size: int | None = None, weight: float = 0.03, grid: int = 4) -> None:
        super().__init__()
        if size is not None:
            check_range("size", size, 1)
        check_range("weight", weight, 0)
        check_range("grid", grid, 2)
        self.size = size
        self.weight = weight
        self.cells = grid - 1

    def forward(self, network: nn.Module, batch: Batch, step: Step) -> Losses:
        images = step.augment(batch.all_images())
        labels = _with_guessed_labels(network, images, batch.labels)
        row, column = step.randint(self.cells, images), step.randint(self.cells, images)
        views = [self._cutout(images, row + down, column + right) for down, right in CORNERS]
        logits = joint_pass(network, views)

        losses = [cross_entropy(view, labels, reduction="none") for view in logits]
        variation = sampled_variation(losses, row, column, self.cells).mean()
        return fit_plus_consistency(batch, logits, variation, self.weight)

    def _cutout(self, images: Tensor, row: Tensor, column: Tensor) -> Tensor:
        height, width = images.shape[-2:]
        centres = torch.stack([row * (height - 1), column * (width - 1)], dim=1) // self.cells
        return mask_squares(images, centres, side_for(images, self.size))


def _with_guessed_labels(network: nn.Module, images: Tensor, labels: Tensor) -> Tensor:
    """Append a label for each unlabelled image: the class predicted for it without a mask."""
    if len(labels) == len(images):
        return labels
    with torch.no_grad(), frozen_running_stats(network):
        guesses = network(images)[len(labels) :].argmax(dim=1)
    # PyTorch 2.6 would reuse that pass's half-precision weights, which carry no gradient.
    torch.clear_autocast_cache()
    if labels.ndim == 2:  # Rows of class probabilities.
        guesses = one_hot(guesses, labels.shape[1])
    return torch.cat([labels, guesses])
