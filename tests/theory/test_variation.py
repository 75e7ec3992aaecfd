import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from lit_alt import theory
from tests.theory.brute_force import variation_by_order

grids = arrays(float, array_shapes(max_dims=4, max_side=4), elements=st.floats(-9, 9))


@given(grids)
def test_against_the_definition(values):
    expected = variation_by_order(values)
    found = theory.hardy_krause_variation(values)
    assert found.by_order == pytest.approx(expected, abs=1e-10)
    assert found.total == pytest.approx(sum(expected), abs=1e-10)
    assert theory.vitali_variation(values) == pytest.approx(expected[-1], abs=1e-10)


@given(grids)
def test_a_subgrid_with_the_anchor_gives_a_lower_bound(values):
    subgrid = values[tuple(slice((length - 1) % 2, None, 2) for length in values.shape)]
    whole, part = (theory.hardy_krause_variation(grid).total for grid in (values, subgrid))
    assert part <= whole + 1e-10


def test_entanglement_is_the_share_of_the_mixed_orders():
    t = np.linspace(0, 1, 5)
    assert theory.hardy_krause_variation(t[:, None] + t**2).entanglement == 0
    assert theory.hardy_krause_variation(t[:, None] * t).entanglement == pytest.approx(1 / 3)
    assert theory.hardy_krause_variation(np.ones((2, 2))).entanglement == 0


@pytest.mark.parametrize(
    ("f", "by_order"),
    [
        (lambda t: torch.sin(2 * math.pi * t[:, 0]), [4]),
        (lambda t: t.prod(dim=1), [3, 3, 1]),
        (lambda t: t.sum(dim=1).exp(), [2 * math.e * (math.e - 1), (math.e - 1) ** 2]),
        (lambda t: 3 * t[:, 0] - t[:, 1], [4, 0]),
        (lambda t: torch.full((len(t),), 7.0), [0, 0]),
    ],
)
def test_proposition_1_on_closed_forms(f, by_order):
    with torch.no_grad():
        assert theory.smooth_variation(f, len(by_order)).by_order == pytest.approx(
            by_order, rel=1e-4
        )


@pytest.mark.parametrize("seed", range(12))
def test_theorem_1_is_an_identity_and_a_bound(seed):
    random = np.random.default_rng(seed)
    d = seed % 3 + 1
    axes = [np.append(np.sort(random.choice(8, 3, replace=False)), 8) / 8 for _ in range(d)]
    values = random.normal(size=[4] * d)
    points, sample = (random.integers(9, size=(n, d)) / 8 for n in (7, 11))

    def mean_f(rows):
        cells = [
            [np.flatnonzero(axis >= t)[0] for axis, t in zip(axes, row, strict=True)]
            for row in rows
        ]
        return np.mean([values[tuple(cell)] for cell in cells])

    centres = (np.indices([8] * d).reshape(d, -1).T + 0.5) / 8
    variation = theory.hardy_krause_variation(values).total
    for reference, expectation in (sample, mean_f(sample)), (None, mean_f(centres)):
        gap = expectation - mean_f(points)
        assert theory.gap_identity(values, axes, points, reference).gap == pytest.approx(gap)
        assert abs(gap) <= theory.gap_bound(variation, points, reference) + 1e-12
        assert abs(gap) <= theory.gap_bound(variation, points, reference, budget=1) + 1e-12
