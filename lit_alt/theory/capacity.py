"""The notes' closed forms for a class of models that is fixed before the data is seen."""

import math
from typing import Any

import numpy as np

from lit_alt.errors import check_positive, check_range
from lit_alt.theory.concentration import check_delta
from lit_alt.theory.inputs import as_numbers, check_not_negative, check_same_shape
from lit_alt.theory.spectral import Layer, log10_spectral_complexity


def finite_class_bound(size: int, n: int, delta: float) -> float:
    """With probability 1 − δ, the most |true − empirical risk| among `size` losses in [0, 1]."""
    check_range("size", min(size, 1), 1)  # A size may be too large for a float.
    check_range("n", n, 1)
    check_delta(delta)
    return math.sqrt((math.log(size) + math.log(2 / delta)) / (2 * n))


def l2_ball_bound(p: int, radius: float, lipschitz: float, n: int, delta: float) -> float:
    """The same for p parameters in a ball, and a loss in [0, 1] that is Lipschitz in them.

    The notes give only the rate, sqrt(p/n). Here an ε-net of at most (1 + 2·radius/ε)^p points is
    a finite class, and moving to it costs 2 · lipschitz · ε. Every ε is valid; a good one is used.
    """
    check_range("p", p, 1)
    check_not_negative(radius=radius, lipschitz=lipschitz)
    one_point = finite_class_bound(1, n, delta)
    fineness = np.logspace(-15, 0, 1501)  # ε / radius
    net = np.sqrt(one_point**2 + p * np.log1p(2 / fineness) / (2 * n))
    reach = 2 * lipschitz * radius
    return min(float((reach * fineness + net).min()), reach + one_point)


def linear_complexity(radius: float, input_norm: float, n: int) -> float:
    """Section 4.1: BC/√n, for weights of norm B and inputs with E‖x‖² ≤ C²."""
    check_not_negative(radius=radius, input_norm=input_norm)
    check_range("n", n, 1)
    return radius * input_norm / math.sqrt(n)


def two_layer_complexity(
    output_radius: float, unit_radius: float, width: int, input_norm: float, n: int
) -> float:
    """Section 4.2: 2 B_w B_u C sqrt(m/n), for m ReLU units with weights of norm B_u each."""
    check_not_negative(output_radius=output_radius, unit_radius=unit_radius)
    check_range("width", width, 1)
    return 2 * math.sqrt(width) * linear_complexity(output_radius * unit_radius, input_norm, n)


def log10_deep_complexity(operator_norms: Any, norms_21: Any, input_norm: float, n: int) -> float:
    """Section 4.3: log₁₀ of (c/√n) Πkᵢ (Σ (bᵢ/kᵢ)^(2/3))^(3/2), for inputs with ‖x‖ ≤ c.

    The notes drop constants and logarithms, so this is a proxy and no bound.
    """
    k = as_numbers("operator_norms", operator_norms, ndim=1)
    b = as_numbers("norms_21", norms_21, ndim=1)
    check_same_shape(operator_norms=k, norms_21=b)
    check_not_negative(operator_norms=k, norms_21=b)
    check_positive("input_norm", input_norm)
    check_range("n", n, 1)
    layers = [Layer(*norms) for norms in zip(k.tolist(), b.tolist(), strict=True)]
    return log10_spectral_complexity(layers, input_norm) - math.log10(n) / 2
