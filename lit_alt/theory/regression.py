"""Theorems 2 and 3: the squared loss of a linear map of features in the unit cube."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from lit_alt.errors import InputError, check_range
from lit_alt.theory.gap import gap_bound
from lit_alt.theory.inputs import as_cube_points, as_numbers, as_rows, check_same_shape
from lit_alt.theory.variation import Variation


class QuadraticVariation(NamedTuple):
    """V[f] of f(t) = ‖At + b‖²/2 on the unit cube, which has orders 1 and 2 only.

    Attributes:
        exact: V[f] itself.
        paper_bound: The theorem's closed form, which is never below it.
        largest_residual: The sup of ‖At + b‖∞ over the cube: Theorem 3's M.
    """

    exact: float
    paper_bound: float
    by_order: tuple[float, float]
    largest_residual: float

    @property
    def entanglement(self) -> float:
        return Variation(self.exact, self.by_order).entanglement


class StructuredLabelBound(NamedTuple):
    """Equation 2: gap ≤ `total` = `product` + `a1` + `a2`, with `product` = V[f] · D*."""

    total: float
    product: float
    a1: float
    a2: float


def structured_label_variation(w_hat: Any, w_star: Any) -> QuadraticVariation:
    """Theorem 2's f(t) = ‖(Ŵ − W*)t‖²/2. The matrices have a row for each output."""
    error = _weight_error(w_hat, w_star)
    order1, order2, residual = _exact_terms(error, error.new_zeros(len(error)))
    paper_bound = float((error.T @ error).abs().sum()) + order2
    return QuadraticVariation(order1 + order2, paper_bound, (order1, order2), residual)


def unstructured_label_variation(w: Any, bias: Any = None) -> QuadraticVariation:
    """Theorem 3's f(t, y) = ‖Wt + bias − y‖²/2, over t and y together. The paper has no bias."""
    w = as_numbers("w", w, ndim=2)
    bias = w.new_zeros(len(w)) if bias is None else as_numbers("bias", bias, ndim=1)
    check_same_shape(bias=bias, **{"a column of w": w[:, 0]})
    order1, order2, m = _exact_terms(torch.cat([w, -torch.eye(len(w))], dim=1), bias)
    paper_bound = float((m + 1) * w.abs().sum() + (w.T @ w).triu(1).abs().sum() + len(w) * m)
    return QuadraticVariation(order1 + order2, paper_bound, (order1, order2), m)


def structured_label_bound(
    w_hat: Any, w_star: Any, features: Any, noise: Any, noise_power: float, reference: Any = None
) -> StructuredLabelBound:
    """Theorem 2, with the exact V[f], and with the factor 1/2 that the printed A₂ lacks.

    Args:
        w_hat: The learned matrix.
        w_star: The true one: a label is W*φ(x) + ξ.
        features: φ(x) of each training input, a row each.
        noise: Their ξ, a row each.
        noise_power: E‖ξ‖².
        reference: A sample that stands for the measure of φ(x). None is the uniform measure.
    """
    error = _weight_error(w_hat, w_star)
    features, noise = as_cube_points("features", features, error.shape[1]), as_rows("noise", noise)
    check_range("noise_power", noise_power, 0)
    residuals = features @ error.T
    check_same_shape(noise=noise, predictions=residuals)
    product = gap_bound(structured_label_variation(w_hat, w_star).exact, features, reference)
    a1 = float((noise * residuals).sum(dim=1).mean())
    a2 = (noise_power - float(noise.square().sum(dim=1).mean())) / 2
    return StructuredLabelBound(product + a1 + a2, product, a1, a2)


def unstructured_label_bound(w: Any, features: Any, labels: Any, reference: Any = None) -> float:
    """Theorem 3, with the exact V[f]. A row of `reference` is features and then labels."""
    w = as_numbers("w", w, ndim=2)
    features = as_cube_points("features", features, w.shape[1])
    labels = as_cube_points("labels", labels, len(w))
    if len(features) != len(labels):
        raise InputError(f"features has {len(features)} rows and labels {len(labels)}. Match them.")
    points = torch.cat([features, labels], dim=1)
    return gap_bound(unstructured_label_variation(w).exact, points, reference)


def _weight_error(w_hat: Any, w_star: Any) -> Tensor:
    w_hat, w_star = as_numbers("w_hat", w_hat, ndim=2), as_numbers("w_star", w_star, ndim=2)
    check_same_shape(w_hat=w_hat, w_star=w_star)
    return w_hat - w_star


def _exact_terms(a: Tensor, b: Tensor) -> tuple[float, float, float]:
    gram = a.T @ a
    # Along the edge from the anchor on axis l, the derivative is linear: from `start` to `end`.
    end = gram.sum(dim=1) + b @ a
    start = end - gram.diagonal()
    crossing = (start.square() + end.square()) / (2 * gram.diagonal())
    order1 = torch.where(start * end >= 0, (start + end).abs() / 2, crossing).sum()
    residual = torch.maximum(a.clamp(min=0).sum(dim=1) + b, -a.clamp(max=0).sum(dim=1) - b).max()
    return float(order1), float(gram.triu(1).abs().sum()), float(residual)
