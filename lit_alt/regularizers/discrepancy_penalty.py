"""The regularizer of appendix A.5 of Kawaguchi, Bengio, Verma and Kaelbling, arXiv 1802.07426."""

import torch
from torch import Tensor, nn

from lit_alt.errors import InputError, check_range
from lit_alt.regularizers.base import Batch, Losses, Regularizer, Step
from lit_alt.regularizers.features import features_of
from lit_alt.regularizers.views import fit_plus_consistency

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


class DiscrepancyPenalty(Regularizer):
    """Cross-entropy, plus the discrepancy between the features of training and reference images.

    The reference images stand in for the true distribution. `data.reference_size` sets them aside.
    They are never mixed, so under mixup or CutMix they are compared with a further, unmixed view
    of the training images.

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
        training = batch.all_images()
        views = step.unmixed(torch.cat([training, batch.reference]))
        if step.mixes:  # The cross-entropy takes the first rows.
            views = torch.cat([step.augment(batch.images), views])
        # One pass: batch norm on each set alone would hide a shift between the two.
        logits, features = features_of(network, views)

        count = len(batch.reference)
        sample = step.shard.gather(features[-count - len(training) : -count])
        reference = step.shard.gather(features[-count:])
        points = into_unit_cube(torch.cat([sample, reference]))
        discrepancy = squared_discrepancy(points[: len(sample)], points[len(sample) :])
        return fit_plus_consistency(batch, [logits], discrepancy, self.weight)
