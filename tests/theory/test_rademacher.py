import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import binom

from lit_alt import theory
from tests.theory.brute_force import rademacher


def matrices(rows, columns):
    return arrays(float, st.tuples(rows, columns), elements=st.floats(-5, 5))


@given(matrices(st.integers(1, 5), st.integers(1, 7)))
def test_enumeration_against_the_definition(values):
    expected = rademacher(lambda signs: (values @ signs).max(), values.shape[1])
    assert theory.empirical_rademacher(values) == pytest.approx((expected, 0), abs=1e-12)

    x = values.T
    found = theory.linear_rademacher(x, radius=3)
    expected = rademacher(lambda signs: 3 * np.linalg.norm(signs @ x), len(x))
    assert found[:2] == pytest.approx((expected, 0), abs=1e-12)
    assert found.value <= found.upper + 1e-12


@given(matrices(st.integers(1, 4), st.sampled_from([3, 9, 40])), st.floats(-100, 100))
def test_translation_and_reflection_change_nothing(values, shift):
    original = pytest.approx(theory.empirical_rademacher(values, draws=200), abs=1e-10)
    assert theory.empirical_rademacher(values + shift, draws=200) == original
    assert theory.empirical_rademacher(-values, draws=200) == original


def mean_absolute_walk(n):
    heads = np.arange(n + 1)
    return binom.pmf(heads, n, 0.5) @ np.abs(2 * heads - n)


def test_monte_carlo_is_seeded_and_its_standard_error_is_honest():
    constants, exact = np.ones((2, 50)) * [[1], [-1]], mean_absolute_walk(50) / 50
    found = [theory.empirical_rademacher(constants, draws=400, seed=seed) for seed in range(200)]
    scores = [(value - exact) / stderr for value, stderr in found]
    assert abs(np.mean(scores)) < 0.25
    assert np.std(scores) == pytest.approx(1, abs=0.15)
    assert found[3] == theory.empirical_rademacher(constants, draws=400, seed=3)

    linear = theory.linear_rademacher(np.ones(50), radius=1)
    assert 0 < abs(linear.value - exact) < 4 * linear.stderr


def test_the_average_over_samples():
    # For {z, −z} and z = 0 or 1, the complexity is that of a walk over the ones.
    random = np.random.default_rng(0)
    samples = (np.outer([1, -1], random.integers(2, size=8)) for _ in range(300))
    exact = sum(binom.pmf(k, 8, 0.5) * mean_absolute_walk(k) for k in range(9)) / 8
    value, stderr = theory.average_rademacher(samples)
    assert 0 < abs(value - exact) < 3 * stderr < 0.01


def test_uniform_bounds_cover_a_class_of_thresholds():
    random, thresholds, n, delta = np.random.default_rng(0), np.linspace(0, 1, 21), 200, 0.2
    finite, misses = theory.finite_class_bound(21, n, delta), np.zeros(2)
    for _ in range(50):
        values = random.random(n) <= thresholds[:, None]
        gaps = thresholds - values.mean(axis=1)
        complexity = theory.empirical_rademacher(values, draws=200).value
        misses += (
            gaps.max() > theory.rademacher_bound(complexity, n, delta),
            abs(gaps).max() > finite,
        )
    assert misses.max() <= 50 * delta


def test_the_closed_forms():
    delta = 2 / math.e**2
    assert theory.rademacher_bound(0.1, 100, delta) == pytest.approx(0.5)
    assert theory.finite_class_bound(2**5000, 100, delta) == pytest.approx(
        math.sqrt(0.01 + 25 * math.log(2))
    )
    assert theory.linear_complexity(2, 3, n=9) == 2
    assert theory.two_layer_complexity(2, 3, width=16, input_norm=5, n=100) == pytest.approx(24)
    # (3/√9) · 8 · ((16/2)^(2/3) + (108/4)^(2/3))^(3/2)
    assert 10 ** theory.log10_deep_complexity([2, 4], [16, 108], 3, 9) == pytest.approx(8 * 13**1.5)
    assert theory.log10_deep_complexity([1e10] * 100, [1e10] * 100, 1, 1) == pytest.approx(1003)


def test_the_l2_ball_is_its_best_net_and_has_the_notes_rate():
    def through_net(eps):
        return 2 * 3 * eps + theory.finite_class_bound(math.ceil((1 + 4 / eps) ** 5), 1000, 0.05)

    best = min(map(through_net, np.linspace(1e-4, 0.01, 500)))
    assert theory.l2_ball_bound(5, 2, 3, 1000, 0.05) == pytest.approx(best, rel=1e-4)
    assert 0.1 < theory.l2_ball_bound(5, 2, 3, 10**5, 0.05) / best < 0.12
    assert theory.l2_ball_bound(5, 0, 3, 1000, 0.05) == theory.finite_class_bound(1, 1000, 0.05)


@given(st.integers(1, 60), st.floats(0, 0.5))
def test_the_tail_bounds_hold_for_a_coin(n, t):
    tail = binom.sf(math.ceil(n * (0.5 + t)) - 1, n, 0.5)
    assert tail <= theory.hoeffding_tail(t, n) == pytest.approx(math.exp(-2 * n * t**2))
    assert theory.mcdiarmid_tail(2 * t, [2 / n] * n) == pytest.approx(theory.hoeffding_tail(t, n))
