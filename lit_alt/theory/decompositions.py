"""Theorem 1 of Kawaguchi et al. for losses in [0, 1], between a training and a held-out sample."""

from typing import NamedTuple

from torch import Tensor

from lit_alt.theory.concentration import clopper_pearson_upper, discrepancy_bound, hoeffding_upper
from lit_alt.theory.discrepancy import kolmogorov_smirnov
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
