"""Computes the values of `lit_alt.keys` from what the forward passes found."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from lit_alt import theory
from lit_alt.errors import check_positive, check_range
from lit_alt.measures.passes import Head
from lit_alt.measures.scores import Scores
from lit_alt.measures.surfaces import Surfaces
from lit_alt.theory.concentration import check_delta
from lit_alt.theory.decompositions import (
    clipped_decomposition,
    ramp_decomposition,
    under_label_noise,
    zero_one_decomposition,
)
from lit_alt.theory.estimates import estimate_mean
from lit_alt.theory.margins import margins_of_every_class, ramp_loss, zero_one_loss
from lit_alt.theory.spectral import Chain, log10_spectral_complexity
from lit_alt.theory.variation import variation_by_order

Terms = dict[str, float]

HIDDEN_DIMENSION = 2  # A cutout's centre.
ALL_COPIES = "No bound is certified: every held-out image is a copy of a training image."
NO_LOGITS = "Only errors are measured: the network ends in a softmax, and other terms need logits."
NO_HEAD = "head/* and rademacher/head* are skipped: the logits do not come from an nn.Linear."
NO_GRID = "variation/* and eq4/* are skipped: they need two held-out images in NCHW order."
NO_CHAIN = "rademacher/log10_* are skipped: they are derived for lit_alt's WideResNet only."
NO_DISTANCE = "rademacher/log10_* are skipped: no weight has moved since they were first seen."


@dataclass(frozen=True)
class TermSettings:
    """The settings of the bound terms, which `GeneralizationBounds` describes."""

    gamma: float
    delta: float
    clip: float | None
    cutout_size: int | None
    variation_images: int | None

    def __post_init__(self) -> None:
        check_positive("bounds.gamma", self.gamma)
        check_delta(self.delta)
        for name, size in ("clip", self.clip), ("cutout_size", self.cutout_size):
            if size is not None:
                check_positive(f"bounds.{name}", size)
        if self.variation_images:
            check_range("bounds.variation_images, unless 0,", self.variation_images, 2)

    def clip_for(self, classes: int) -> float:
        return self.clip or 2 * math.log(classes)


def decomposition_terms(
    train: Scores, heldout: Scores, classes: int, settings: TermSettings
) -> Terms:
    clip, delta = settings.clip_for(classes), settings.delta
    losses = train.cross_entropies, heldout.cross_entropies
    decompositions = {
        "zero_one": zero_one_decomposition(train.margins, heldout.margins, delta),
        "ramp": ramp_decomposition(train.margins, heldout.margins, settings.gamma, delta),
        "clipped_ce": clipped_decomposition(*losses, clip, delta),
    }
    return {"bound/train_count": len(train.labels), "bound/heldout_count": len(heldout.labels)} | {
        f"bound/{loss}/{term}": value
        for loss, decomposition in decompositions.items()
        for term, value in decomposition._asdict().items()
    }


def noise_terms(
    train: Scores, logits: Tensor, labels: Tensor, noise: float, settings: TermSettings
) -> Terms:
    """Return the held-out side of each gap under the noise that the training labels have."""
    logits, gamma = logits.cpu().double(), settings.gamma
    clip, by_class = settings.clip_for(logits.shape[1]), margins_of_every_class(logits)
    cross_entropies = -logits.log_softmax(dim=1)
    sides_and_range: dict[str, tuple[Tensor, Tensor, float]] = {
        "zero_one": (zero_one_loss(train.margins), zero_one_loss(by_class), 1),
        "ramp": (ramp_loss(train.margins, gamma), ramp_loss(by_class, gamma), 1),
        "clipped_ce": (train.cross_entropies.clamp(0, clip), cross_entropies.clamp(0, clip), clip),
    }
    terms = {}
    for loss, (seen, unseen, variation) in sides_and_range.items():
        mean, discrepancy = under_label_noise(seen, unseen, labels, noise)
        terms[f"bound/{loss}/noisy_heldout"] = mean
        terms[f"bound/{loss}/noisy_product"] = variation * discrepancy
    return terms


def with_trivial_bounds(terms: Terms) -> Terms:
    """Replace each bound on a true loss by that loss's range, which needs no held-out image."""
    bounds = (key for key in terms if key.endswith(("certified", "direct")))
    return terms | {key: terms[f"{key.rpartition('/')[0]}/variation"] for key in bounds}


def variation_terms(surfaces: Surfaces) -> Terms:
    """Average each image's own variation. The variation of the averaged surface would be less."""
    labels = surfaces.labels
    terms: Terms = {"variation/count": len(labels)}
    present, counts = labels.unique(return_counts=True)
    for space, losses in ("cutout", surfaces.cutout), ("shift", surfaces.shift):
        prefix, (order1, order2) = f"variation/{space}", variation_by_order(losses).T
        total = order1 + order2
        for name, values in ("total", total), ("order1", order1), ("order2", order2):
            terms[f"{prefix}/{name}"], terms[f"{prefix}/{name}_stderr"] = estimate_mean(values)
        for label in present.tolist():
            terms[f"{prefix}/class_{label}"] = float(total[labels == label].mean())
        # A class may have a single image, so the spread is taken from all of them.
        terms[f"{prefix}/class_stderr"] = float(total.std()) / math.sqrt(counts.min())
    return terms


def equation_4_terms(
    terms: Terms, train: Scores, heldout: Scores, m: int, classes: int, settings: TermSettings
) -> Terms:
    """Evaluate Equation 4 with the cutout variation in `terms`.

    `train` is a sample of the m training images, in the classes' proportions.
    """
    sampled = train.labels.bincount(minlength=classes).double()
    summed_loss = train.labels.bincount(ramp_loss(train.margins, settings.gamma), classes)
    mean_variation = terms["variation/cutout/total"]
    bound = theory.class_conditional_bound(
        p=heldout.labels.bincount(minlength=classes).double() / len(heldout.labels),
        variation=[
            terms.get(f"variation/cutout/class_{y}", mean_variation) for y in range(classes)
        ],
        counts=(sampled * m / len(train.labels)).round(),
        mean_loss=torch.where(sampled > 0, summed_loss / sampled, 1),
        d_z=HIDDEN_DIMENSION,
        c2=None,
        delta=settings.delta,
    )
    return {f"eq4/{name}": value for name, value in bound._asdict().items()} | {
        "eq4/proxy": bound.total
    }


def on_unit_cube(head: Head) -> tuple[Tensor, Tensor]:
    """Return the weight and bias that give the same logits from features scaled to [0, 1]."""
    return head.weight * (head.high - head.low), head.bias + head.weight @ head.low


def head_radius(head: Head) -> float:
    """Return the last layer's norm, with its bias as the weight of a constant feature."""
    return math.hypot(head.weight.norm(), head.bias.norm())


def head_terms(head: Head, sampled: int, m: int, settings: TermSettings) -> Terms:
    variation = theory.unstructured_label_variation(*on_unit_cube(head))
    feature_norm = math.sqrt(head.sum_of_squares / sampled + 1)
    complexity = theory.linear_complexity(head_radius(head), feature_norm, m)
    # The ramp loss is √2/γ-Lipschitz in the K logits, and contracting a vector costs √2 more.
    loss_complexity = 2 * math.sqrt(len(head.weight)) * complexity / settings.gamma
    return {
        "head/variation": variation.exact,
        "head/paper_bound": variation.paper_bound,
        "head/entanglement": variation.entanglement,
        "rademacher/head": complexity,
        "rademacher/head_gap": theory.rademacher_bound(loss_complexity, m, settings.delta),
    }


def spectral_terms(chain: Chain, input_norm: float, m: int, settings: TermSettings) -> Terms:
    """Return the spectral terms, or none while no weight has moved and the complexity is 0."""
    complexity = log10_spectral_complexity(chain, input_norm)
    terms = {
        "rademacher/log10_spectral": complexity,
        "rademacher/log10_spectral_gap": complexity - math.log10(settings.gamma * math.sqrt(m)),
    }
    return terms if math.isfinite(complexity) else {}
