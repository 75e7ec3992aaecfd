import math
from fractions import Fraction

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import ks_2samp, norm

from lit_alt.theory.decompositions import (
    by_class_bounds,
    clipped_decomposition,
    ramp_decomposition,
    shuffled_discrepancy,
    under_label_noise,
    zero_one_decomposition,
)
from lit_alt.theory.discrepancy import kolmogorov_smirnov
from lit_alt.theory.margins import margins, margins_of_every_class, ramp_loss, zero_one_loss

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


@given(samples, samples)
def test_the_bound_by_class_covers_the_gap_whatever_the_classes(train, heldout):
    losses = [tensor(sample).clamp(0, 1) for sample in (train, heldout)]
    labels = torch.arange(len(train)) % 2, torch.arange(len(heldout)) % 3
    product, certified = by_class_bounds(losses[0], labels[0], losses[1], labels[1], 3, 0.1)
    assert abs(losses[1].mean() - losses[0].mean()) <= product + 1e-12
    assert certified > losses[1].mean()
    one_class = by_class_bounds(losses[0], labels[0] * 0, losses[1], labels[1] * 0, 1, 0.1)
    assert one_class[0] == pytest.approx(kolmogorov_smirnov(*losses))


def test_shuffling_removes_a_real_difference_but_not_the_sampling_noise():
    value, stderr = shuffled_discrepancy(torch.randn(800).double(), torch.randn(800).double() + 3)
    kolmogorovs_mean = math.sqrt(math.pi / 2) * math.log(2) * math.sqrt(2 / 800)
    assert abs(value - kolmogorovs_mean) < 3 * stderr < 0.01


def test_bounds_cover_a_known_risk_even_for_a_memorised_training_set():
    """Margins are normal, and the clipped loss is exponential."""
    true_error, true_ramp = norm.cdf(0, loc=0.5), quad(norm(loc=0.5).cdf, 0, 1)[0]
    risks = tensor([true_error] * 2 + [true_ramp] * 3 + [1 - math.exp(-3)] * 2)
    memorised, labels, delta = torch.full((200,), 5.0), torch.arange(200) % 2, 0.2
    covered = []
    for heldout in torch.randn(500, 200) + 0.5:
        zero_one = zero_one_decomposition(memorised, heldout, delta)
        ramp = ramp_decomposition(memorised, heldout, 1.0, delta)
        no_loss, losses = torch.zeros(200).double(), ramp_loss(heldout, 1.0)
        _, by_class = by_class_bounds(no_loss, labels, losses, (heldout > 1).long(), 2, delta)
        clipped = clipped_decomposition(no_loss, torch.empty(200).exponential_(), 3.0, delta)
        covered.append(tensor([*zero_one[-2:], *ramp[-2:], by_class, *clipped[-2:]]) >= risks)
    assert (torch.stack(covered).double().mean(dim=0) >= 1 - delta).all()


def test_the_loss_under_noise_is_that_of_the_written_out_mixture():
    logits, labels = torch.randint(4, (20, 4)).double(), torch.randint(4, (20,))
    train = torch.randint(-3, 4, (15,)).double()
    by_class = torch.stack([margins(logits, torch.full((20,), k)) for k in range(4)], dim=1)
    assert margins_of_every_class(logits).equal(by_class)
    # At a noise of one half, the true label has as much weight as the four random ones together.
    mixture = torch.cat([margins(logits, labels).repeat(4), by_class.flatten()])
    expected = mixture.mean().item(), ks_2samp(train, mixture).statistic
    assert under_label_noise(train, by_class, labels, 0.5) == pytest.approx(expected)
