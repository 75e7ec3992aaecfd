"""A test for each row of the errata in docs/theory.md: the printed form fails, and ours holds."""

import math

import numpy as np
import pytest
import torch
from scipy.stats import binom

from lit_alt import theory


def test_theorem_2_needs_half_of_a2():
    # The noise is 0 or ±2, so E ξ² = 2. With Ŵ = W* the risk is 1, and the training loss is 2.
    found = theory.structured_label_bound([[1]], [[1]], [[0.5]], noise=[[2]], noise_power=2)
    gap, printed = 1 - 2, found.product + found.a1 + 2 * found.a2
    assert printed == -2 < gap == found.total


def test_remark_5_the_true_weights_need_not_minimise_the_bound():
    def bound(w):
        return theory.structured_label_bound([[w]], [[1]], [[0.5]], [[2]], 2).total

    assert bound(0.9) < bound(1)


def test_theorem_3s_m_is_a_supremum_over_the_labels_too():
    found = theory.unstructured_label_variation([[-0.1]])
    m_at_label_0 = 0.1
    assert (m_at_label_0 + 1) * 0.1 + m_at_label_0 < found.exact <= found.paper_bound
    assert found.largest_residual == 1.1


def test_the_identity_is_for_left_continuous_f():
    # ν_f is one atom at 1/2, for 1[t ≤ 1/2] and for its right-continuous twin 1[t < 1/2] alike.
    left_gap, right_gap = 0.5 - 1, 0.5 - 0
    assert theory.gap_identity([1, 0], [[0.5, 1]], points=[0.5]).gap == left_gap != right_gap


def test_proposition_1_fails_at_a_kink():
    t = np.linspace(0, 1, 9)
    assert theory.vitali_variation(np.maximum(t[:, None] + t - 1, 0)) == 1
    with pytest.raises(ValueError, match=r"order-2 variation is at least 1, .* give 0\."):
        theory.smooth_variation(lambda t: torch.relu(t.sum(dim=1) - 1), d=2)


def test_a_relu_of_three_inputs_has_no_finite_variation():
    def on_grid(cells):
        sums = np.indices([cells + 1] * 3).sum(axis=0) / cells
        return theory.vitali_variation(np.maximum(sums - 1.5, 0))

    assert on_grid(32) > 1.9 * on_grid(16) > 3.6 * on_grid(8)


def test_vitalis_sum_includes_the_first_cell():
    values = [1, 0, 0]  # Without the first cell V would be 0, and Theorem 1 would deny this gap.
    assert theory.gap_identity(values, [[0, 0.5, 1]], points=[0]).gap == -1
    assert theory.vitali_variation(values) == 1


def test_proposition_3_is_vacuous_at_cifars_size():
    assert theory.attainable_discrepancy(50_000, 2) == pytest.approx(40.8, abs=0.05)
    assert theory.attainable_discrepancy(50_000, 650) == math.inf


def test_a5s_rate_is_for_some_set_and_has_no_confidence():
    # Uniform draws fall below 0.1 together with positive probability, so no δ is free.
    assert theory.star_discrepancy(np.linspace(0, 0.1, 400)).lower > 10 * math.sqrt(1 / 400)
    assert theory.discrepancy_bound(400, 1, delta=1e-100) > 10 * math.sqrt(1 / 400)


def test_equation_4s_hoeffding_term_is_loose():
    found = theory.class_conditional_bound(
        [0.01] * 100, [0] * 100, [500] * 100, [0.1] * 100, 2, 1, 0.05
    )
    assert found.hoeffding_term > 6 * found.hoeffding_union > 0


def test_mcdiarmid_has_one_minus_sign():
    printed = math.exp(-(-2 * 0.2**2) / (100 * 0.01**2))
    assert binom.sf(69, 100, 0.5) < theory.mcdiarmid_tail(0.2, [0.01] * 100) < 0.001 < 1 < printed


def test_the_notes_theorem_2_turns_round_with_one_minus_f():
    # A class that memorises: each loss is 0 on at most n points, and 1 elsewhere. Empirical less
    # true risk is never positive, so the printed direction is empty. The useful gap is 1.
    losses = np.indices([2] * 8).reshape(8, -1).T
    complexity = theory.empirical_rademacher(losses).value
    assert complexity == theory.empirical_rademacher(1 - losses).value == 0.5
    assert theory.rademacher_bound(complexity, 10**9, 0.05) >= 1


def test_the_deep_formula_scales_with_the_inputs_norm():
    x = 2 * np.eye(4)  # ‖x‖ ≤ 2, so as printed any c would do.
    true_complexity = theory.linear_rademacher(x, radius=1).value
    with_c_1, with_c_2 = (10 ** theory.log10_deep_complexity([1], [1], c, 4) for c in (1, 2))
    assert with_c_1 < true_complexity == pytest.approx(with_c_2)


def test_the_recap_needs_both_sides():
    true, empirical = np.array([0.0, 0.9]), np.array([1.0, 0.9])
    excess_risk = true[empirical.argmin()] - true.min()
    assert 2 * (true - empirical).max() < excess_risk <= 2 * abs(true - empirical).max()
    # So the finite class's bound is two-sided: δ is shared between two tails of each function.
    assert theory.hoeffding_tail(theory.finite_class_bound(2, 50, 0.1), 50) == pytest.approx(
        0.1 / 4
    )


def test_the_multivariate_dkw_bound_is_false():
    d, n = 200, 100
    atoms = np.eye(d)
    found = theory.star_discrepancy(
        atoms[np.random.default_rng(0).integers(d, size=n)], atoms, budget=5e8
    )
    assert d * (n + 1) * math.exp(-2 * n * 0.5**2) < 1e-15
    assert 0.5 <= found.lower <= theory.discrepancy_bound(n, d, 0.05)
