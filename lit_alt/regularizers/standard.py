"""The baseline: crop, flip and cross-entropy."""

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from lit_alt.regularizers.base import Batch, Losses, Regularizer, Step, logits_of


class Standard(Regularizer):
    """Cross-entropy on one augmented view."""

    def forward(self, network: nn.Module, batch: Batch, step: Step) -> Losses:
        return self.loss_of_views(network, batch, step.augment(batch.images))

    def loss_of_views(self, network: nn.Module, batch: Batch, view: Tensor) -> Losses:
        logits = logits_of(network, view)
        return Losses(cross_entropy(logits, batch.labels), logits, {})
