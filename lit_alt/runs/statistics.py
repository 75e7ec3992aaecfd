"""Statistics over runs. Each is None where the runs cannot give it."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

CONFIDENCE = 0.95
FEWEST_RANKED = 3


class Summary(NamedTuple):
    mean: float
    sd: float | None  # The sample standard deviation, with n − 1.
    n: int


def summarize(values: Sequence[float]) -> Summary | None:
    if not values:
        return None
    sd = statistics.stdev(values) if len(values) > 1 else None
    return Summary(statistics.fmean(values), sd, len(values))


def welch_interval(first: Summary, second: Summary) -> tuple[float, float] | None:
    """For the first mean less the second. With no spread in either, its width is unknown, not 0."""
    from scipy.special import stdtrit

    if first.sd is None or second.sd is None or first.sd == second.sd == 0:
        return None
    a, b = first.sd**2 / first.n, second.sd**2 / second.n
    freedom = (a + b) ** 2 / (a**2 / (first.n - 1) + b**2 / (second.n - 1))
    radius = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * math.sqrt(a + b)
    return first.mean - second.mean - radius, first.mean - second.mean + radius


def rank_correlation(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Spearman's, with average ranks for ties."""
    # Equal differences of errors, such as 0.3 − 0.1 and 0.4 − 0.2, must tie.
    columns = [[float(f"{value:.12g}") for value in column] for column in (first, second)]
    if len(first) < FEWEST_RANKED or any(len(set(column)) == 1 for column in columns):
        return None
    from scipy.stats import spearmanr

    return float(spearmanr(*columns).statistic)
