"""Variation in the senses of Vitali and of Hardy and Krause (the paper's section 2.1.2)."""

from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import torch
from scipy.special import roots_legendre
from torch import Tensor

from lit_alt.errors import InputError, check_range
from lit_alt.theory.inputs import as_numbers

HIGHEST_SMOOTH_DIMENSION = 6
MOST_QUADRATURE_POINTS = 2**18
QUADRATURE_TOLERANCE = 0.05


class Variation(NamedTuple):
    """`by_order[k - 1]` sums the Vitali variations of all faces with k free coordinates."""

    total: float
    by_order: tuple[float, ...]

    @property
    def entanglement(self) -> float:
        """Example 1: the share of orders 2 and up. It is 0 for a sum of functions of one axis."""
        return sum(self.by_order[1:]) / self.total if self.total else 0.0


def hardy_krause_variation(values: Any) -> Variation:
    """V[f] on a grid, from f at its nodes. The last index of each axis is the anchor, t = 1.

    It is exact for a function of the grid, and a lower bound for one sampled from the cube.
    """
    by_order = variation_by_order(_as_grid(values)[None])[0]
    return Variation(float(by_order.sum()), tuple(by_order.tolist()))


def vitali_variation(values: Any) -> float:
    """The sum over all of a grid's cells, the first included, of |the mixed difference|."""
    return hardy_krause_variation(values).by_order[-1]


def smooth_variation(f: Callable[[Tensor], Tensor], d: int, nodes: int | None = None) -> Variation:
    """Proposition 1: V[f] as integrals of |mixed derivatives|, by Gauss-Legendre quadrature.

    Args:
        f: Maps a float64 tensor with a point in each row to a value for each, differentiably.
        d: The dimension.
        nodes: The number of quadrature nodes on an axis. The default falls with the dimension.
    """
    check_range("d", d, 1, HIGHEST_SMOOTH_DIMENSION)
    if nodes is None:
        nodes = min(round(MOST_QUADRATURE_POINTS ** (1 / d)), 1024)
    check_range("nodes", nodes, 2)
    roots, weights = (torch.from_numpy(array) for array in roots_legendre(nodes))
    by_order = [
        sum(
            _integral(f, d, face, (roots + 1) / 2, weights / 2)
            for face in combinations(range(d), k)
        )
        for k in range(1, d + 1)
    ]
    _check_no_kinks(f, d, nodes, by_order)
    return Variation(sum(by_order), tuple(by_order))


def signed_measure(grids: Tensor) -> Tensor:
    """The atoms of ν_f for each grid of a batch: f(t) is their sum over [t, 1], with f(1) last."""
    for axis in range(1, grids.ndim):
        grids = -grids.diff(dim=axis, append=torch.zeros_like(grids.narrow(axis, 0, 1)))
    return grids


def variation_by_order(grids: Tensor) -> Tensor:
    """A row for each grid of a batch, and a column for each order."""
    order = torch.zeros(grids.shape[1:], dtype=torch.long)
    for axis, length in enumerate(order.shape):
        order.narrow(axis, 0, length - 1).add_(1)
    masses = signed_measure(grids).abs().flatten(1)
    return masses.new_zeros(len(grids), grids.ndim).index_add(1, order.flatten(), masses)[:, 1:]


def _as_grid(values: Any) -> Tensor:
    grid = as_numbers("values", values)
    if not grid.ndim:
        raise InputError("values is a single number. Give f at the nodes of a grid.")
    return grid


def _product(axis: Tensor, d: int) -> Tensor:
    return torch.cartesian_prod(*[axis] * d).reshape(-1, d)


def _values_of(f: Callable[[Tensor], Tensor], points: Tensor) -> Tensor:
    values = f(points)
    if not isinstance(values, Tensor) or values.numel() != len(points):
        raise InputError("f must return a tensor with one value for each row of its argument.")
    return values.reshape(-1)


@torch.enable_grad()
def _integral(
    f: Callable[[Tensor], Tensor], d: int, face: tuple[int, ...], roots: Tensor, weights: Tensor
) -> float:
    points = torch.ones(len(roots) ** len(face), d, dtype=torch.float64)
    points[:, face] = _product(roots, len(face))
    derivative = _values_of(f, points.requires_grad_())
    for axis in face:
        if not derivative.requires_grad:
            return 0.0
        (gradient,) = torch.autograd.grad(
            derivative.sum(), points, create_graph=True, materialize_grads=True
        )
        derivative = gradient[:, axis]
    volumes = _product(weights, len(face)).prod(dim=1)
    return float(as_numbers("f's derivative", derivative).abs() @ volumes)


def _check_no_kinks(f: Callable[[Tensor], Tensor], d: int, nodes: int, found: list[float]) -> None:
    """Autograd misses kinks and jumps. A grid's variation sees them, and never exceeds V."""
    points = _product(torch.linspace(0, 1, nodes, dtype=torch.float64), d)
    values = as_numbers("f", _values_of(f, points)).reshape([nodes] * d)
    rounding = 1e-15 * 2**d * float(values.abs().sum())
    for order, least in enumerate(hardy_krause_variation(values).by_order, start=1):
        if least > found[order - 1] * (1 + QUADRATURE_TOLERANCE) + rounding:
            raise InputError(
                f"f is not smooth at this resolution: its order-{order} variation is at least "
                f"{least:.4g}, and its derivatives give {found[order - 1]:.4g}. "
                "Raise nodes, or if f has kinks use hardy_krause_variation."
            )
