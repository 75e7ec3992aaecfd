"""How far a sample of size n can stray from its measure, with probability 1 − δ."""

import math
from typing import Any

from scipy.special import betaincinv

from lit_alt.errors import InputError, check_range
from lit_alt.theory.inputs import as_numbers, check_not_negative


def check_delta(delta: float) -> None:
    if not 0 < delta < 1:
        raise InputError(f"delta must be above 0 and below 1, not {delta}.")


def discrepancy_bound(n: int, d: int, delta: float) -> float:
    """With probability 1 − δ, the most that D* of n i.i.d. points in d dimensions can be.

    It holds for any measure. At d = 1 it is the Dvoretzky-Kiefer-Wolfowitz inequality with
    Massart's constant. Above, each box is bracketed on a grid of k quantiles an axis, at a cost of
    d/k, and Hoeffding's inequality covers the k^d grid boxes. A value of 1 or more says nothing.
    """
    check_range("n", n, 1)
    check_range("d", d, 1)
    check_delta(delta)
    confidence = math.log(2 / delta)
    if d == 1:
        return math.sqrt(confidence / (2 * n))

    def deviation(k: float) -> float:
        return math.sqrt((d * math.log(k) + confidence) / (2 * n))

    # d/k + deviation(k) has one stationary point, its minimum, where k = 4n deviation(k).
    best = 1.0
    for _ in range(100):
        best = 4 * n * deviation(best)
    return min(d / k + deviation(k) for k in (math.floor(best), math.ceil(best)))


def attainable_discrepancy(m: int, d: int) -> float:
    """Proposition 3: some set of m points has at most this D*. It says nothing of a sample."""
    check_range("m", m, 1)
    check_range("d", d, 1)
    try:
        return 63 * math.sqrt(d) * (2 + math.log2(m)) ** ((3 * d + 1) / 2) / m
    except OverflowError:
        return math.inf


def mcdiarmid_tail(t: float, differences: Any) -> float:
    """A bound on P(g − E g ≥ t), if changing input i changes g by at most `differences[i]`."""
    check_not_negative(t=t, differences=differences)
    return _tail(t, float(as_numbers("differences", differences).square().sum()))


def hoeffding_tail(t: float, n: int, width: float = 1.0) -> float:
    """A bound on P(mean − E mean ≥ t), for n independent values in an interval of that width."""
    check_not_negative(t=t, width=width)
    check_range("n", n, 1)
    return _tail(t, width**2 / n)


def _tail(t: float, squared_differences: float) -> float:
    return math.exp(-2 * t**2 / squared_differences) if squared_differences else float(t == 0)


def hoeffding_upper(mean: float, n: int, delta: float) -> float:
    """An upper confidence limit for the expectation of a loss in [0, 1]."""
    return mean + math.sqrt(math.log(1 / delta) / (2 * n))


def clopper_pearson_upper(errors: int, n: int, delta: float) -> float:
    """The exact one-sided upper confidence limit for an error rate."""
    return 1.0 if errors == n else float(betaincinv(errors + 1, n - errors, 1 - delta))


def surrogate_certificate(errors: int, n: int, disagreements: int, u: int, delta: float) -> float:
    """Return a bound on a classifier's true error, which holds with probability at least 1 − δ.

    A classifier errs only where a second one, the surrogate, errs or differs from it. The bound is
    the sum of the Clopper-Pearson limits of those two rates, each at δ/2 (Bazinet, Zantedeschi and
    Germain, 2026). A value of 1 or more says nothing.

    Args:
        errors: The surrogate's errors on `n` labelled images that it never saw.
        n: The number of those images. The classifier itself may have trained on them.
        disagreements: How many of `u` unlabelled images the two classify differently.
        u: The number of those images, which neither may have seen.
        delta: The probability with which the bound may fail.

    Example:
        >>> round(surrogate_certificate(300, 10_000, 520, 10_000, delta=0.05), 4)
        0.0901
    """
    check_delta(delta)
    for name, count, of, total in (
        ("errors", errors, "n", n),
        ("disagreements", disagreements, "u", u),
    ):
        check_range(of, total, 1)
        check_range(name, count, 0, total)
        if count % 1 or total % 1:
            raise InputError(f"{name} and {of} must be counts of images, not {count} and {total}.")
    half = delta / 2
    return clopper_pearson_upper(errors, n, half) + clopper_pearson_upper(disagreements, u, half)
