import json
import math
from fractions import Fraction

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import norm

from lit_alt.theory.decompositions import ramp_decomposition, zero_one_decomposition
from lit_alt.theory.discrepancy import kolmogorov_smirnov
from lit_alt.theory.margins import margins, zero_one_loss

# Quarters, so that ties and the ramp's corners come up often.
samples = st.lists(st.integers(-6, 10).map(lambda n: n / 4), min_size=1, max_size=30)


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def brute_force_discrepancy(first, second):
    def share(sample, corner):
        return Fraction(sum(value <= corner for value in sample), len(sample))

    return float(max(abs(share(first, t) - share(second, t)) for t in first + second))


def test_margins_and_ties():
    margin = margins(tensor([[3, 1, 2], [3, 1, 2], [-2, -2, -5]]), torch.tensor([0, 1, 0]))
    assert margin.tolist() == [1, -2, 0]
    assert zero_one_loss(margin).tolist() == [0, 1, 1]


def test_one_dimensional_vectors(shared):
    cases = json.loads((shared / "vectors" / "theory.json").read_text())["cases"]
    cases = [c for c in cases if c["kind"] == "star_two_sample" and len(c["input"]["a"][0]) == 1]
    assert cases
    for case in cases:
        first, second = (tensor(case["input"][name])[:, 0] for name in "ab")
        assert kolmogorov_smirnov(first, second) == float(Fraction(case["exact"]["d_star"]))


@given(samples, samples, st.sampled_from([0.5, 1.0, 2.0]))
def test_ramp_terms_match_their_definitions(train, heldout, gamma):
    terms = ramp_decomposition(tensor(train), tensor(heldout), gamma, 0.1)
    clipped = [[min(max(value, 0), gamma) for value in sample] for sample in (train, heldout)]
    means = [1 - sum(sample) / len(sample) / gamma for sample in clipped]
    discrepancy, n = brute_force_discrepancy(*clipped), len(heldout)
    certified = means[0] + discrepancy + math.sqrt(math.log(20) / (2 * n))
    direct = means[1] + math.sqrt(math.log(10) / (2 * n))
    assert terms == pytest.approx((*means, 1, discrepancy, discrepancy, certified, direct))
    assert abs(terms.heldout - terms.train) <= terms.product + 1e-15
    assert terms.direct <= terms.certified


@given(samples, samples)
def test_zero_one_product_is_the_gap(train, heldout):
    terms = zero_one_decomposition(tensor(train), tensor(heldout), 0.05)
    errors = [sum(value <= 0 for value in sample) / len(sample) for sample in (train, heldout)]
    assert (terms.train, terms.heldout) == pytest.approx(errors)
    assert terms.product == pytest.approx(abs(errors[1] - errors[0]))
    assert terms.heldout <= terms.direct <= terms.certified


def test_bounds_cover_a_known_risk_even_for_a_memorised_training_set():
    true_error, true_ramp = norm.cdf(0, loc=0.5), quad(norm(loc=0.5).cdf, 0, 1)[0]
    memorised, delta, covered = torch.full((200,), 5.0), 0.2, torch.zeros(4)
    for heldout in torch.randn(500, 200) + 0.5:
        zero_one = zero_one_decomposition(memorised, heldout, delta)
        ramp = ramp_decomposition(memorised, heldout, 1.0, delta)
        bounds = tensor([zero_one.direct, zero_one.certified, ramp.direct, ramp.certified])
        covered += bounds >= tensor([true_error, true_error, true_ramp, true_ramp])
    assert (covered / 500 >= 1 - delta).all()
