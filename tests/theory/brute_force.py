"""Answers straight from the definitions, to compare with."""

from itertools import combinations, product

import numpy as np


def one_sided_discrepancies(points, reference=None):
    """The largest excess and deficit, over every corner, closed and open."""
    points = np.asarray(points, dtype=float)
    pooled = points if reference is None else np.concatenate([points, reference])
    corners = np.array(list(product(*({*column, 1.0} for column in pooled.T))))[:, None]
    closed = (points <= corners).all(axis=2).mean(axis=1)
    if reference is not None:
        difference = closed - (np.asarray(reference) <= corners).all(axis=2).mean(axis=1)
        return difference.max(), (-difference).max()
    volumes, opened = corners[:, 0].prod(axis=1), (points < corners).all(axis=2).mean(axis=1)
    return (closed - volumes).max(), (volumes - opened).max()


def variation_by_order(values):
    values = np.asarray(values, dtype=float)
    axes = range(values.ndim)

    def vitali(face):
        restricted = values[tuple(slice(None) if axis in face else -1 for axis in axes)]
        for axis in range(len(face)):
            restricted = np.diff(restricted, axis=axis)
        return np.abs(restricted).sum()

    return [sum(map(vitali, combinations(axes, k + 1))) for k in axes]


def rademacher(supremum, n):
    return np.mean([supremum(np.array(signs)) for signs in product((-1, 1), repeat=n)]) / n
