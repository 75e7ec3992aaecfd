"""The loss that the consistency methods share: cross-entropy plus a weighted term."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from lit_alt.regularizers.base import Batch, Losses


def fit_plus_consistency(
    batch: Batch, views: Sequence[Tensor], consistency: Tensor, weight: float | Tensor
) -> Losses:
    """The mean cross-entropy of the views, plus the weighted consistency term, which is logged.

    Each of `views` holds logits whose first rows are those of the labelled images.
    """
    labelled = [batch.labelled_rows(logits) for logits in views]
    fit = torch.stack([cross_entropy(logits, batch.labels) for logits in labelled]).mean()
    return Losses(fit + weight * consistency, labelled[0], {"consistency": consistency})
