"""The stability loss of Sajjadi, Javanmardi and Tasdizen (2016)."""

from itertools import combinations

import torch
from torch import Tensor, nn

from lit_alt.errors import check_range
from lit_alt.regularizers.base import Batch, Losses, Regularizer, Step, logits_of
from lit_alt.regularizers.views import fit_plus_consistency


def pairwise_distance(outputs: Tensor) -> Tensor:
    """Σ over pairs of views of ‖pᵢ − pⱼ‖², averaged over images. Shape: (view, image, class)."""
    distances = [(first - second).square().sum(dim=1) for first, second in combinations(outputs, 2)]
    return torch.stack(distances).sum(dim=0).mean()


def mutual_exclusivity(outputs: Tensor) -> Tensor:
    """−Σₖ pₖ Π_{l≠k} (1 − pₗ), summed over views and averaged over images: least at one-hot p."""
    # In logarithms, because the gradient of a product makes the host look for zeros.
    log_absent = (1 - outputs).clamp_min(torch.finfo(outputs.dtype).eps).log()
    others_absent = (log_absent.sum(dim=2, keepdim=True) - log_absent).exp()
    return -(outputs * others_absent).sum(dim=(0, 2)).mean()


class Stability(Regularizer):
    """Cross-entropy on several augmentations of each image, plus the distances between them all.

    Args:
        views: The number of passes, each with its own crop, flip and dropout masks.
        weight: The factor on the sum over pairs, of which there are views · (views − 1) / 2.
        exclusivity_weight: The factor on the mutual-exclusivity term, which rewards confidence.
    """

    def __init__(
        self, views: int = 4, weight: float = 0.25, exclusivity_weight: float = 0.0
    ) -> None:
        super().__init__()
        check_range("views", views, 2)
        check_range("weight", weight, 0)
        check_range("exclusivity_weight", exclusivity_weight, 0)
        self.views = views
        self.weight = weight
        self.exclusivity_weight = exclusivity_weight

    def forward(self, network: nn.Module, batch: Batch, step: Step) -> Losses:
        images = batch.all_images()
        views = [step.augment(images) for _ in range(self.views)]
        return self.loss_of_views(network, batch, *views)

    def loss_of_views(self, network: nn.Module, batch: Batch, *views: Tensor) -> Losses:
        logits = [logits_of(network, view) for view in views]
        outputs = torch.stack(logits).softmax(dim=2)

        losses = fit_plus_consistency(batch, logits, pairwise_distance(outputs), self.weight)
        if not self.exclusivity_weight:
            return losses
        exclusivity = self.exclusivity_weight * mutual_exclusivity(outputs)
        return losses._replace(total=losses.total + exclusivity)
