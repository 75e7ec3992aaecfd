"""FixMatch: Sohn et al. (2020), arXiv 2001.07685."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from lit_alt.augmentation.policies import Policy
from lit_alt.errors import check_choice, check_range
from lit_alt.regularizers.base import Batch, Losses, Regularizer, Step, logits_of
from lit_alt.regularizers.cutout import RandomCutout
from lit_alt.regularizers.views import fit_plus_consistency


class FixMatch(Regularizer):
    """Cross-entropy on the labels, plus that of a strong view on a weak view's confident guess.

    The strong view has an augmentation policy and a cutout. If no labels are hidden, the labelled
    images serve as the unlabelled ones too.

    Args:
        weight: The factor on the guesses' cross-entropy, averaged over all unlabelled images.
        threshold: The least probability at which a guess counts.
        size: The side of the cutout, in pixels. None is half of the image's shorter side.
        strong_policy: The strong view's policy. "fixmatch" is the authors', whose strengths are
            random and reach three times RandAugment's. None is `data.policy`, or else RandAugment.
    """

    def __init__(
        self,
        weight: float = 1.0,
        threshold: float = 0.95,
        size: int | None = None,
        strong_policy: Policy | None = None,
    ) -> None:
        super().__init__()
        check_range("weight", weight, 0)
        check_range("threshold", threshold, 0, 1)
        if strong_policy is not None:
            check_choice("strong_policy", strong_policy, Policy)
        self.weight = weight
        self.threshold = threshold
        self.cutout = RandomCutout(size, "per_image")
        self.strong_policy = strong_policy

    def forward(self, network: nn.Module, batch: Batch, step: Step) -> Losses:
        unlabelled = batch.images if batch.unlabelled is None else batch.unlabelled
        labelled, weak = step.weak(batch.images), step.weak(unlabelled)
        strong = self.cutout(step.strong(unlabelled, self.strong_policy), step)
        return self.loss_of_views(network, batch, labelled, weak, strong)

    def loss_of_views(self, network: nn.Module, batch: Batch, *views: Tensor) -> Losses:
        # One pass, so that all views share batch-norm statistics, as in the authors' code.
        logits = logits_of(network, torch.cat(views))
        labelled, weak, strong = logits.split([len(view) for view in views])
        confidence, guess = weak.detach().softmax(dim=1).max(dim=1)
        counts = (confidence >= self.threshold).to(logits.dtype)
        consistency = (counts * cross_entropy(strong, guess, reduction="none")).mean()
        losses = fit_plus_consistency(batch, [labelled], consistency, self.weight)
        return losses._replace(logs={**losses.logs, "confident": counts.mean()})
