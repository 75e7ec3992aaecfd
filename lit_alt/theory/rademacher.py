"""Rademacher complexity, as in sections 2 and 4.1 of the notes."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lit_alt.errors import InputError, check_range
from lit_alt.theory.concentration import check_delta
from lit_alt.theory.estimates import Estimate, estimate_mean
from lit_alt.theory.inputs import as_numbers, as_rows

MOST_POINTS_ENUMERATED = 16
VALUES_AT_ONCE = 2**22


class LinearComplexity(NamedTuple):
    """An estimated complexity. `upper` is the notes' closed form, (B/n) sqrt(Σ‖xᵢ‖²)."""

    value: float
    stderr: float
    upper: float


def empirical_rademacher(values: Any, *, draws: int = 10_000, seed: int = 0) -> Estimate:
    """E_σ max_f (1/n) Σ σᵢ f(zᵢ), with a row of `values` for each f and a column for each zᵢ.

    Up to n = 16 it enumerates the signs. Beyond, it is a seeded Monte Carlo mean over `draws`.
    """
    values = as_numbers("values", values, ndim=2)
    # The mean row has expectation 0 under σ. Without it the variance is lower, and the estimate is
    # as invariant to translation as the quantity.
    centred = values - values.mean(dim=0)
    return _mean_over_signs(centred.T, lambda sums: sums.amax(dim=1), draws, seed)


def average_rademacher(samples: Iterable[Any], *, draws: int = 1000, seed: int = 0) -> Estimate:
    """The mean of `empirical_rademacher` over independent samples, each a matrix of values."""
    complexities = [
        empirical_rademacher(values, draws=draws, seed=seed + index).value
        for index, values in enumerate(samples)
    ]
    if len(complexities) < 2:
        raise InputError("samples must hold at least two matrices, for a standard error.")
    return estimate_mean(torch.tensor(complexities, dtype=torch.float64))


def linear_rademacher(
    x: Any, radius: float, *, draws: int = 10_000, seed: int = 0
) -> LinearComplexity:
    """The empirical complexity of {x ↦ ⟨w, x⟩ : ‖w‖ ≤ radius} on the rows of `x`."""
    x = as_rows("x", x)
    radius = float(as_numbers("radius", radius, ndim=0))
    check_range("radius", radius, 0)
    value, stderr = _mean_over_signs(x, lambda sums: radius * sums.norm(dim=1), draws, seed)
    return LinearComplexity(value, stderr, radius * float(x.norm()) / len(x))


def rademacher_bound(complexity: float, n: int, delta: float) -> float:
    """The notes' Theorem 2: a bound on true less empirical risk, with probability 1 − δ.

    `complexity` is the empirical one, of a class of losses in [0, 1] that was fixed before the
    sample was seen. The notes state the other direction; 1 − f has the same complexity.
    """
    check_range("complexity", complexity, 0)
    check_range("n", n, 1)
    check_delta(delta)
    return 2 * complexity + 3 * math.sqrt(math.log(2 / delta) / (2 * n))


def _mean_over_signs(
    rows: Tensor, supremum: Callable[[Tensor], Tensor], draws: int, seed: int
) -> Estimate:
    """E_σ supremum((1/n) Σ σᵢ rowsᵢ). Each σ is paired with −σ, so reflection changes nothing."""
    check_range("draws", draws, 4)
    n, generator = len(rows), torch.Generator().manual_seed(seed)
    exact = n <= MOST_POINTS_ENUMERATED
    pairs = torch.arange(2 ** (n - 1) if exact else draws // 2)
    means = []
    for numbers in pairs.split(max(VALUES_AT_ONCE // max(rows.shape), 1)):
        if exact:
            bits = numbers[:, None] >> torch.arange(n) & 1
        else:
            bits = torch.randint(2, (len(numbers), n), generator=generator)
        sums = (2 * bits - 1).double() @ rows / n
        means.append((supremum(sums) + supremum(-sums)) / 2)
    estimate = estimate_mean(torch.cat(means))
    return estimate._replace(stderr=0.0) if exact else estimate
