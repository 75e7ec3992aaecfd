"""Scores for how well a measure orders runs by their generalization gap. They need no PyTorch."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from statistics import NormalDist
from typing import Any

import numpy as np
from scipy.special import xlogy

from lit_alt.errors import InputError
from lit_alt.utils.statistics import CONFIDENCE

CONDITIONED_SETTINGS = 2


def granulated_tau(measure: Any, gap: Any, factors: Any) -> float:
    """Return the granulated Kendall's τ of Jiang et al. (2020), which lies in [−1, 1].

    For each setting it takes the mean of sign(Δmeasure) · sign(Δgap) over the pairs of runs that
    differ in that setting alone. It then averages over the settings that vary.

    Args:
        measure: A value for each run.
        gap: Each run's generalization gap.
        factors: A row of settings for each run. Every combination of their values must occur.

    Example:
        >>> granulated_tau([1, 2, 4, 3], [1, 2, 3, 4], [[0, 0], [0, 1], [1, 0], [1, 1]])
        0.5
    """
    return RunGrid(gap, factors).granulated_tau(measure)


def conditional_mutual_information(measure: Any, gap: Any, factors: Any) -> float:
    """Return the score of the PGDL competition (2020), which lies in [0, 1].

    It is the share of the information in "which of two runs has the larger gap?" that the measure
    gives once two of the runs' settings are known, for the least favourable two. It is nearly
    blind to the measure's sign. The arguments are those of `granulated_tau`, and at least three
    settings must vary.
    """
    return RunGrid(gap, factors).information(measure)


def kendall_tau(measure: Any, gap: Any) -> tuple[float, float, float] | None:
    """Return Kendall's τ and the ends of its interval, or None if either side is constant.

    As in Wilson's interval for a proportion, the variance is taken at each candidate τ: it is the
    variance under independence, times 1 − τ². So a perfect order of few runs proves little.
    """
    from scipy.stats import kendalltau  # It is slow to import.

    n, tau = len(gap), float(kendalltau(measure, gap).statistic)
    if math.isnan(tau):
        return None
    k = NormalDist().inv_cdf((1 + CONFIDENCE) / 2) ** 2 * 2 * (2 * n + 5) / (9 * n * (n - 1))
    radius = math.sqrt(k * (1 + k - tau**2))
    return tau, (tau - radius) / (1 + k), (tau + radius) / (1 + k)


class RunGrid:
    """The gaps of runs over a complete grid of settings, against which to score measures."""

    def __init__(self, gap: Any, factors: Any) -> None:
        rows = [_plain(row) for row in factors]
        if not all(isinstance(row, list | tuple) and len(row) == len(rows[0]) for row in rows):
            raise InputError("factors must have a row of settings for each run, all equally long.")
        self.gap = _values("gap", gap, len(rows))
        columns = [_numbered(column) for column in zip(*rows, strict=True)]
        self.settings = [column for column in columns if column.any()]
        if not self.settings:
            raise InputError("No setting differs between the runs.")
        found = len(set(zip(*self.settings, strict=True)))
        if found < (whole := math.prod(int(column.max()) + 1 for column in self.settings)):
            raise InputError(
                f"The grid is incomplete: the runs cover {found:,} of the {whole:,} combinations "
                "of their settings."
            )

    def granulated_tau(self, measure: Any) -> float:
        values, gap = _values("measure", measure, len(self.gap)), self.gap
        signs = (np.sign(values[i] - values[j]) * np.sign(gap[i] - gap[j]) for i, j in self._pairs)
        return float(np.mean([agreements.mean() for agreements in signs]))

    def information(self, measure: Any) -> float:
        if len(self.settings) <= CONDITIONED_SETTINGS:
            raise InputError(
                "Conditional mutual information holds two settings fixed, so at least three must "
                f"vary, and the runs differ in {len(self.settings)}."
            )
        values = _values("measure", measure, len(self.gap))
        larger = values[:, None] > values
        bits = np.stack([larger, larger & self._larger_gap]).astype(np.float32)
        shares = []
        for members, pairs, gaps in self._groups:
            own, both = (members.T @ bits @ members).astype(float)
            if gap_entropy := _entropy(pairs, gaps):
                joint = _entropy(pairs, both, own - both, gaps - both)
                shares.append((_entropy(pairs, own) + gap_entropy - joint) / gap_entropy)
        if not shares:
            raise InputError("Every run has the same gap, so there is nothing to predict.")
        return max(min(shares), 0.0)

    @cached_property
    def _pairs(self) -> list[tuple[Any, ...]]:
        """For each setting, the first and the second runs of the pairs that differ in it alone."""
        differs = np.stack([column[:, None] != column for column in self.settings])
        return [np.nonzero(np.triu(own & (differs.sum(axis=0) == 1))) for own in differs]

    @cached_property
    def _larger_gap(self) -> Any:
        return self.gap[:, None] > self.gap

    @cached_property
    def _groups(self) -> list[tuple[Any, Any, Any]]:
        """For each two settings: which runs are in which group, as a matrix of 0 and 1, and for
        each two groups the number of pairs of runs, and of those whose first has the larger gap.
        """
        found = []
        for known in combinations(self.settings, CONDITIONED_SETTINGS):
            group = _numbered(list(zip(*known, strict=True)))
            members = np.eye(group.max() + 1, dtype=np.float32)[group]
            sizes, gaps = members.sum(axis=0, dtype=float), members.T @ self._larger_gap @ members
            found.append((members, np.outer(sizes, sizes), gaps.astype(float)))
        return found


def _entropy(pairs: Any, *counts: Any) -> float:
    """The mean entropy of groups of `pairs`, from the counts of all of their outcomes but one."""
    outcomes = np.stack([*counts, pairs - sum(counts)])
    return float(-xlogy(outcomes, outcomes / pairs).sum() / pairs.sum())


def _numbered(values: Sequence[Any]) -> Any:
    """Number the distinct values from 0. They need be neither ordered nor hashable."""
    return np.unique([values.index(value) for value in values], return_inverse=True)[1]


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _values(name: str, value: Any, runs: int) -> Any:
    values = np.asarray(_plain(value))
    if values.shape != (runs,) or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise InputError(
            f"{name} must be one finite number for each of the {runs} rows of factors."
        )
    return values.astype(float)
