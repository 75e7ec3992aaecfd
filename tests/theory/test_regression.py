"""Theorems 2 and 3, and Equation 4."""

import math
from itertools import product

import numpy as np
import pytest
import torch

from lit_alt import theory


def uniform_risk(a):
    """E‖At‖²/2 for t uniform on the cube."""
    return (np.square(a.sum(axis=1)).sum() / 4 + np.square(a).sum() / 12) / 2


@pytest.mark.parametrize("seed", range(5))
def test_exact_variations_match_proposition_1(seed):
    w, w_star, bias = torch.randn(3, 2, 2, generator=torch.Generator().manual_seed(seed)).double()
    cases = [
        (theory.structured_label_variation(w, w_star), lambda t: t @ (w - w_star).T, 2),
        (
            theory.unstructured_label_variation(w[:1], bias[0, :1]),
            lambda t: t[:, :2] @ w[:1].T + bias[0, 0] - t[:, 2:],
            3,
        ),
    ]
    for found, residual, d in cases:
        expected = theory.smooth_variation(
            lambda t, r=residual: r(t).square().sum(1) / 2, d, nodes=32
        )
        assert found.by_order == pytest.approx(expected.by_order[:2], rel=2e-3)
        assert found.entanglement == pytest.approx(expected.entanglement, rel=2e-3)
        assert found.exact <= found.paper_bound
        vertices = torch.tensor(list(product((0.0, 1.0), repeat=d))).double()
        assert found.largest_residual == pytest.approx(float(residual(vertices).abs().max()))


def test_an_unused_feature_adds_nothing():
    assert theory.structured_label_variation([[2.0, 1]], [[0.0, 1]])[:2] == (2, 4)


@pytest.mark.parametrize("seed", range(20))
def test_the_bounds_hold_for_least_squares(seed):
    random = np.random.default_rng(seed)
    m = seed + 1
    x, w_star, noise = random.random((m, 2)), random.normal(size=(2, 2)), random.normal(size=(m, 2))

    def fit(y):
        w = np.linalg.lstsq(x, y)[0].T
        return w, np.square(x @ w.T - y).sum(axis=1).mean() / 2

    w, training_loss = fit(x @ w_star.T + noise)
    gap = uniform_risk(w - w_star) + 1 - training_loss
    found = theory.structured_label_bound(w, w_star, x, noise, noise_power=2)
    signal_gap = uniform_risk(w - w_star) - np.square(x @ (w - w_star).T).sum(axis=1).mean() / 2
    assert gap == pytest.approx(signal_gap + found.a1 + found.a2)
    assert gap <= found.total

    labels = random.random((m, 1))
    w, training_loss = fit(labels)
    assert uniform_risk(np.c_[w, -1]) - training_loss <= theory.unstructured_label_bound(
        w, x, labels
    )


def test_equation_4_with_the_explicit_constant():
    found = theory.class_conditional_bound([0.25, 0.75], [2, 4], [100, 400], [0, 0], 1, None, 0.04)
    assert found.variation_term == pytest.approx(2 * math.sqrt(math.log(200) / 200))


@pytest.mark.parametrize("c2", [None, 2.0])
def test_a_class_without_images_costs_its_whole_probability(c2):
    def bound(share):
        return theory.class_conditional_bound(
            [1 - share, share], [0, 3], [9, 0], [0, 1], 2, c2, 0.1
        )

    assert bound(0) == (0, 0, 0)
    assert bound(0.25) == (0.75, 0.25, 0.25)
