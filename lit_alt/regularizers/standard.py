"""The baseline: crop, flip and cross-entropy."""

from torch import nn
from torch.nn.functional import cross_entropy

from lit_alt.regularizers.base import Batch, Losses, Regularizer, Step, logits_of


class Standard(Regularizer):
    """Cross-entropy on one augmented view."""

    def forward(self, network: nn.Module, batch: Batch, step: Step) -> Losses:
        logits = logits_of(network, step.augment(batch.images))
        return Losses(cross_entropy(logits, batch.labels), logits, {})
