"""Samples and the uniform measure, on the grid of corners at which a supremum can be reached."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

Axes = list[np.ndarray]  # The distinct coordinates on each axis, ascending and ending in 1.


class Box(NamedTuple):
    """The best box found, with its corner as an index on each axis. No box exceeds `ceiling`."""

    excess: float
    corner: tuple[int, ...]
    ceiling: float


@dataclass(frozen=True)
class Sample:
    """The point in column i lies in each box whose corner is at least `ranks[:, i]`."""

    ranks: np.ndarray
    axes: Axes

    def __len__(self) -> int:
        return self.ranks.shape[1]

    def opened(self) -> "Sample":
        """The sample as boxes without their upper faces see it."""
        return Sample(self.ranks + 1, self.axes)

    def is_same_measure(self, other: "Sample") -> bool:
        (mine, counts), (theirs, their_counts) = (
            np.unique(sample.ranks, axis=1, return_counts=True) for sample in (self, other)
        )
        same_shares = np.array_equal(counts * len(other), their_counts * len(self))
        return same_shares and np.array_equal(mine, theirs)

    def along_last_axis(self, corners: np.ndarray) -> np.ndarray:
        """The mass at each last coordinate, for each row of indices on the other axes."""
        ranks, ends = self._by_last_axis
        inside = np.ones((len(corners), len(self)), dtype=bool)
        for axis, indices in enumerate(corners.T):
            inside &= ranks[axis] <= indices[:, None]
        counts = np.zeros((len(corners), len(self) + 1), dtype=np.int32)
        np.cumsum(inside, axis=1, out=counts[:, 1:])
        return counts.take(ends, axis=1) / len(self)

    @cached_property
    def _by_last_axis(self) -> tuple[np.ndarray, np.ndarray]:
        ranks = self.ranks.take(self.ranks[-1].argsort(), axis=1)
        return ranks, ranks[-1].searchsorted(np.arange(len(self.axes[-1])), side="right")


@dataclass(frozen=True)
class Uniform:
    axes: Axes

    def __len__(self) -> int:
        return 0

    def along_last_axis(self, corners: np.ndarray) -> np.ndarray:
        volumes = np.ones(len(corners))
        for axis, indices in enumerate(corners.T):
            volumes *= self.axes[axis][indices]
        return volumes[:, None] * self.axes[-1]


Measure = Sample | Uniform


def on_common_grid(points: np.ndarray, reference: np.ndarray | None) -> tuple[Sample, Measure]:
    """Without a reference sample, the second measure is the uniform one."""
    parts = [points, *([] if reference is None else [reference]), np.ones((1, points.shape[1]))]
    axes, ranks = [], np.empty((points.shape[1], sum(map(len, parts))), dtype=np.int32)
    for axis in range(points.shape[1]):
        column = np.concatenate([part[:, axis] for part in parts])
        coordinates, ranks[axis] = np.unique(column, return_inverse=True)
        axes.append(coordinates)
    second = Uniform(axes) if reference is None else Sample(ranks[:, len(points) : -1], axes)
    return Sample(ranks[:, : len(points)], axes), second
