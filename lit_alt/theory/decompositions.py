"""Theorem 1 of Kawaguchi et al. for bounded losses, between a training and a held-out sample."""

from typing import NamedTuple

import torch
from torch import Tensor

from lit_alt.theory.concentration import clopper_pearson_upper, discrepancy_bound, hoeffding_upper
from lit_alt.theory.discrepancy import kolmogorov_smirnov
from lit_alt.theory.estimates import Estimate, estimate_mean
from lit_alt.theory.margins import ramp_loss, zero_one_loss


class Decomposition(NamedTuple):
    """The terms for one way of writing the loss as f ∘ T. `lit_alt.keys` defines each."""

    train: float
    heldout: float
    variation: float
    discrepancy: float
    product: float
    certified: float
    direct: float


def zero_one_decomposition(train: Tensor, heldout: Tensor, delta: float) -> Decomposition:
    """From margins, with T the 0-1 loss itself (the paper's Example 2)."""
    train, heldout = zero_one_loss(train), zero_one_loss(heldout)
    direct = clopper_pearson_upper(int(heldout.sum()), len(heldout), delta)
    return _decompose(train, heldout, delta, direct)


def ramp_decomposition(train: Tensor, heldout: Tensor, gamma: float, delta: float) -> Decomposition:
    """From margins, with T the margin clipped to [0, γ]."""
    train, heldout = ramp_loss(train, gamma), ramp_loss(heldout, gamma)
    direct = hoeffding_upper(float(heldout.mean()), len(heldout), delta)
    return _decompose(train, heldout, delta, direct)


def clipped_decomposition(
    train: Tensor, heldout: Tensor, clip: float, delta: float
) -> Decomposition:
    """From losses of at least 0, with T the loss clipped at `clip`."""
    train, heldout = (losses.double().clamp(0, clip) / clip for losses in (train, heldout))
    direct = hoeffding_upper(float(heldout.mean()), len(heldout), delta)
    unit = _decompose(train, heldout, delta, direct)
    return Decomposition(*(clip * term for term in unit))._replace(discrepancy=unit.discrepancy)


def under_label_noise(
    train: Tensor, by_class: Tensor, labels: Tensor, noise: float
) -> tuple[float, float]:
    """The expected held-out loss under the training labels' noise, and its D* from `train`.

    Args:
        train: The loss of each training image, against its noisy label.
        by_class: A row for each held-out image, with its loss under each label.
        labels: The held-out images' true labels.
        noise: The probability that a label is replaced by a uniformly random class.
    """
    clean, random = by_class.gather(1, labels[:, None])[:, 0], by_class.flatten()
    steps = train.unique()

    def difference(right: bool) -> Tensor:
        seen, kept, replaced = (
            torch.searchsorted(sample.sort().values, steps, right=right).double() / len(sample)
            for sample in (train, clean, random)
        )
        return (seen - (1 - noise) * kept - noise * replaced).abs().max()

    mean = (1 - noise) * clean.mean() + noise * random.mean()
    # Two distribution functions differ most at a step of either one, or just before it.
    return float(mean), float(max(difference(right=True), difference(right=False)))


def by_class_bounds(
    train: Tensor, train_labels: Tensor, heldout: Tensor, labels: Tensor, classes: int, delta: float
) -> tuple[float, float]:
    """`product` and `certified` for losses in [0, 1], with Theorem 1 applied to each class.

    Half of δ goes to the K classes' discrepancies, and half to Hoeffding's inequality for the
    classes' shares of the held-out sample.
    """
    product = reweighted = risk = 0.0
    for label in labels.unique():
        own, own_train = heldout[labels == label], train[train_labels == label]
        share = len(own) / len(heldout)
        mean = float(own_train.mean()) if len(own_train) else 0.0
        discrepancy = kolmogorov_smirnov(own_train, own) if len(own_train) else 1.0
        sampling_error = discrepancy_bound(len(own), 1, delta / (2 * classes))
        product += share * discrepancy
        reweighted += share * mean
        risk += share * (mean + discrepancy + sampling_error)
    proportion_term = abs(reweighted - float(train.mean()))
    return product + proportion_term, hoeffding_upper(risk, len(heldout), delta / 2)


def shuffled_discrepancy(train: Tensor, heldout: Tensor, shuffles: int = 50) -> Estimate:
    """The mean D* when the values are dealt at random to two samples of these sizes."""
    pooled, generator = torch.cat([train, heldout]), torch.Generator().manual_seed(0)
    deals = (pooled[torch.randperm(len(pooled), generator=generator)] for _ in range(shuffles))
    distances = [kolmogorov_smirnov(deal[: len(train)], deal[len(train) :]) for deal in deals]
    return estimate_mean(torch.tensor(distances, dtype=torch.float64))


def _decompose(train: Tensor, heldout: Tensor, delta: float, direct: float) -> Decomposition:
    # f is monotone and spans [0, 1], so V[f] = 1. It is also one-to-one, which leaves D* in one
    # dimension the same on the losses as on T.
    variation = 1.0
    discrepancy = kolmogorov_smirnov(train, heldout)
    train_mean = float(train.mean())
    sampling_error = discrepancy_bound(len(heldout), 1, delta)
    return Decomposition(
        train=train_mean,
        heldout=float(heldout.mean()),
        variation=variation,
        discrepancy=discrepancy,
        product=variation * discrepancy,
        certified=train_mean + variation * (discrepancy + sampling_error),
        direct=direct,
    )
