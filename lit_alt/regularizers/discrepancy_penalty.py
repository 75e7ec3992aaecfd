"""The regularizer of appendix A.5 of Kawaguchi, Bengio, Verma and Kaelbling, arXiv 1802.07426."""

import torch
from torch import Tensor, nn

from lit_alt.errors import InputError, check_range
from lit_alt.regularizers.base import Batch, Losses, Regularizer, Step, logits_of
from lit_alt.regularizers.views import fit_plus_consistency
from lit_alt.utils.layers import linear_calls

# A share of the mean variance. It keeps a unit that is almost dead from having a huge gradient.
VARIANCE_FLOOR = 1e-4


def squared_discrepancy(sample: Tensor, reference: Tensor) -> Tensor:
    """The squared L2-star discrepancy between two sets of points in [0, 1]^d, over all marginals.

    That is Σᵤ d^−|u| ∫ (F_sample − F_reference)² over the subsets u of the coordinates, where F is
    the distribution function of those coordinates. The term of all d alone would underflow.
    """

    def mean_kernel(first: Tensor, second: Tensor) -> Tensor:
        above_both = 1 - torch.maximum(first[:, None], second[None])
        return (above_both / sample.shape[1]).log1p().sum(dim=2).exp().mean()

    within = mean_kernel(sample, sample) + mean_kernel(reference, reference)
    return within - 2 * mean_kernel(sample, reference)


def into_unit_cube(features: Tensor) -> Tensor:
    """Standardise each column, so that shrinking the features gains nothing, then apply Φ."""
    variance, mean = torch.var_mean(features, dim=0, correction=0)
    floor = VARIANCE_FLOOR * variance.mean() + 1e-20
    return torch.special.ndtr((features - mean) / (variance + floor).sqrt())


def logits_and_features(network: nn.Module, images: Tensor) -> tuple[Tensor, Tensor]:
    """Make one forward pass, and return its logits and its last hidden layer."""
    # A compiled graph would not run hooks that were added after it was built.
    with linear_calls(network) as calls, torch.compiler.set_stance("force_eager"):
        logits = logits_of(network, images)
    if not calls or calls[0].output.shape != logits.shape:
        raise InputError(
            f"DiscrepancyPenalty needs the last hidden layer, and {type(network).__name__} does "
            "not end in an nn.Linear. Choose another model.backbone or model.regularizer."
        )
    return logits, calls[0].features.to(logits.dtype)


class DiscrepancyPenalty(Regularizer):
    """Cross-entropy, plus the discrepancy between the features of training and reference images.

    The reference images stand in for the true distribution. `data.reference_size` sets them aside.

    Args:
        weight: The factor on the squared discrepancy of the two batches.
    """

    def __init__(self, weight: float = 10.0) -> None:
        super().__init__()
        check_range("weight", weight, 0)
        self.weight = weight

    def forward(self, network: nn.Module, batch: Batch, step: Step) -> Losses:
        if batch.reference is None:
            raise InputError(
                "DiscrepancyPenalty needs reference images, set aside from the training set. "
                "Add --data.reference_size N, such as a tenth of the training images."
            )
        # One pass: batch norm on each set alone would hide a shift between the two.
        images = step.augment(torch.cat([batch.all_images(), batch.reference]))
        logits, features = logits_and_features(network, images)

        count = len(batch.reference)
        sample, reference = map(step.shard.gather, (features[:-count], features[-count:]))
        points = into_unit_cube(torch.cat([sample, reference]))
        discrepancy = squared_discrepancy(points[: len(sample)], points[len(sample) :])
        return fit_plus_consistency(batch, [logits], discrepancy, self.weight)
