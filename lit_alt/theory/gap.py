"""Theorem 1: the gap E f − mean f(points), as a bound and as an identity."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lit_alt.errors import InputError, check_range
from lit_alt.theory.discrepancy import DEFAULT_BUDGET, star_discrepancy
from lit_alt.theory.inputs import as_cube_points, as_numbers
from lit_alt.theory.variation import signed_measure


class GapIdentity(NamedTuple):
    """`contributions` has the local discrepancy times ν_f at each node, and `gap` is its sum."""

    gap: float
    contributions: Tensor


def gap_bound(
    variation: float, points: Any, reference: Any = None, *, budget: float = DEFAULT_BUDGET
) -> float:
    """Theorem 1(i): |gap| ≤ V[f] · D*. Where D* is only bracketed, its upper end is used."""
    variation = float(as_numbers("variation", variation, ndim=0))
    check_range("variation", variation, 0)
    return variation * star_discrepancy(points, reference, budget=budget).upper


def gap_identity(
    values: Any, axes: Sequence[Any], points: Any, reference: Any = None
) -> GapIdentity:
    """Theorem 1(ii), for a step function: gap = ∫ (F_reference − F_points) dν_f.

    Args:
        values: f at the nodes of a grid. Between them, f(t) is its value at the next node up, so f
            is left-continuous, as the identity needs.
        axes: The nodes' coordinates on each axis, ascending and ending in 1.
        points: A point of the unit cube in each row.
        reference: The sample that E is over. None is the uniform measure.
    """
    values = as_numbers("values", values)
    nodes = [as_cube_points("axes", axis, 1)[:, 0].contiguous() for axis in axes]
    if [len(axis) for axis in nodes] != list(values.shape) or not nodes:
        raise InputError(f"axes must have the lengths of values' shape, {tuple(values.shape)}.")
    if any(axis[-1] != 1 or (axis.diff() <= 0).any() for axis in nodes):
        raise InputError("axes must each ascend, and end in 1.")

    def distribution(name: str, sample: Any) -> Tensor:
        columns = as_cube_points(name, sample, len(nodes)).T.contiguous()
        cells = tuple(map(torch.searchsorted, nodes, columns))
        counts = torch.zeros_like(values).index_put(cells, values.new_ones(()), accumulate=True)
        return reduce(torch.cumsum, range(len(nodes)), counts) / columns.shape[1]

    if reference is None:
        expected = reduce(lambda volume, axis: volume[..., None] * axis, nodes)
    else:
        expected = distribution("reference", reference)
    contributions = (expected - distribution("points", points)) * signed_measure(values[None])[0]
    return GapIdentity(float(contributions.sum()), contributions)
