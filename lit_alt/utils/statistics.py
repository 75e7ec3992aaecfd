"""Statistics over runs. Each is None where the runs cannot give it."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

CONFIDENCE = 0.95
FEWEST_RANKED = 3
FEWEST_FOR_RANK_INTERVAL = 5


class Summary(NamedTuple):
    mean: float
    sd: float | None  # The sample standard deviation, with n − 1.
    n: int


class Difference(NamedTuple):
    """One mean minus another. `pairs` is the number of seeds that were paired, or 0 for none."""

    value: float
    interval: tuple[float, float] | None
    pairs: int

    @property
    def kind(self) -> str:
        """How the interval was made: "paired" or "Welch", or "" if there is none."""
        if self.interval is None:
            return ""
        return "paired" if self.pairs else "Welch"


def summarize(values: Sequence[float]) -> Summary | None:
    if not values:
        return None
    sd = statistics.stdev(values) if len(values) > 1 else None
    return Summary(statistics.fmean(values), sd, len(values))


def difference(first: Mapping[int, float], second: Mapping[int, float]) -> Difference:
    """Compare two methods' values, which are given by seed.

    Runs that share a seed share their subsets and initial weights, so they are paired, and the
    other runs are left out. Welch's interval over all runs is used if the shared seeds are at most
    half of the smaller group's, or if their differences have no spread.
    """
    own, base = summarize(list(first.values())), summarize(list(second.values()))
    if not (own and base):
        raise ValueError("Each method needs a value.")
    changes = (first[seed] - second[seed] for seed in first if seed in second)
    paired = summarize([without_float_noise(change) for change in changes])
    if paired and paired.sd and 2 * paired.n > min(own.n, base.n):
        interval = _t_interval(paired.mean, paired.sd**2 / paired.n, paired.n - 1)
        return Difference(paired.mean, interval, paired.n)
    return Difference(own.mean - base.mean, welch_interval(own, base), 0)


def welch_interval(first: Summary, second: Summary) -> tuple[float, float] | None:
    """Bound the first mean minus the second. With no spread, the width is unknown, and not 0."""
    if first.sd is None or second.sd is None or first.sd == second.sd == 0:
        return None
    a, b = first.sd**2 / first.n, second.sd**2 / second.n
    freedom = (a + b) ** 2 / (a**2 / (first.n - 1) + b**2 / (second.n - 1))
    return _t_interval(first.mean - second.mean, a + b, freedom)


def rank_correlation(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Return Spearman's correlation, with average ranks for ties."""
    columns = [list(map(without_float_noise, column)) for column in (first, second)]
    if len(first) < FEWEST_RANKED or any(len(set(column)) == 1 for column in columns):
        return None
    from scipy.stats import spearmanr

    return float(spearmanr(*columns).statistic)


def rank_correlation_interval(rho: float | None, n: int) -> tuple[float, float] | None:
    """Bound Spearman's correlation by Fisher's transformation, with Bonett and Wright's variance.

    The approximation says nothing for very few runs, or for ranks that agree perfectly.
    """
    if rho is None or n < FEWEST_FOR_RANK_INTERVAL or abs(without_float_noise(rho)) == 1:
        return None
    quantile = statistics.NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    radius = quantile * math.sqrt((1 + rho**2 / 2) / (n - 3))
    return math.tanh(math.atanh(rho) - radius), math.tanh(math.atanh(rho) + radius)


def _t_interval(mean: float, variance: float, freedom: float) -> tuple[float, float]:
    from scipy.special import stdtrit

    radius = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * math.sqrt(variance)
    return mean - radius, mean + radius


def without_float_noise(value: float) -> float:
    """Round to 12 digits, so that equal differences, such as 0.3 − 0.1 and 0.4 − 0.2, tie."""
    return float(f"{value:.12g}")
