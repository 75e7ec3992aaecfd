import numpy as np
import pytest
from scipy.stats import ks_2samp, qmc

from lit_alt.theory import local_discrepancy, star_discrepancy
from lit_alt.theory.boxes import plane_samples, plane_uniform
from tests.theory.brute_force import one_sided_discrepancies

LARGEST_SAMPLE = {1: 40, 2: 60, 3: 12, 4: 6, 5: 4}


def random_cases(d, two_samples, count=25):
    """On lattices of every coarseness, so with ties, repeats and points on the faces."""
    random = np.random.default_rng(d)

    def sample(levels):
        return (
            random.integers(levels + 1, size=(random.integers(LARGEST_SAMPLE[d]) + 1, d)) / levels
        )

    for levels in random.choice([1, 2, 5, 17, 10**6], count):
        yield sample(levels), sample(levels) if two_samples else None


@pytest.mark.parametrize("two_samples", [False, True])
@pytest.mark.parametrize("d", LARGEST_SAMPLE)
def test_exact_against_brute_force_with_its_worst_box(d, two_samples, monkeypatch):
    monkeypatch.setattr(plane_samples, "EVENTS_IN_CACHE", 16)
    for points, reference in random_cases(d, two_samples):
        excess, deficit = one_sided_discrepancies(points, reference)
        for side, expected in (
            ("excess", excess),
            ("deficit", deficit),
            ("both", max(excess, deficit)),
        ):
            found = star_discrepancy(points, reference, side=side, budget=1e7)
            assert found.lower == found.upper == pytest.approx(expected, abs=1e-14)
            local = local_discrepancy(points, found.corner, reference, closed=found.closed)
            assert abs(local) == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize("two_samples", [False, True])
@pytest.mark.parametrize("d", [2, 3, 4])
def test_any_budget_gives_a_true_bracket(d, two_samples):
    gaps = []
    for points, reference in random_cases(d, two_samples, count=10):
        expected = max(one_sided_discrepancies(points, reference))
        for budget in 1, 3e4, 1e5, 1e6:
            found = star_discrepancy(points, reference, budget=budget)
            assert found.lower - 1e-14 <= expected <= found.upper + 1e-14 <= 1 + 1e-14
            local = local_discrepancy(points, found.corner, reference, closed=found.closed)
            assert abs(local) == pytest.approx(found.lower, abs=1e-14)
            gaps.append(found.upper - found.lower)
    assert max(gaps) > 0 or (two_samples and d == 2)


def golden_set(n):
    index = np.arange(n)
    return np.c_[index / n, index * (1 + 5**0.5) / 2 % 1]


def test_known_values():
    found = [star_discrepancy(golden_set(n)).upper for n in (20, 50, 100, 500)]
    assert found == pytest.approx([0.1188, 0.05307, 0.02749, 0.00651], rel=1e-3)
    halton = qmc.Halton(2, scramble=False).random(10)
    assert star_discrepancy(halton)[:2] == pytest.approx((4 / 15, 4 / 15))
    assert star_discrepancy((np.arange(8) + 0.5) / 8).upper == 1 / 16


def test_the_plane_is_bracketed_when_the_sweep_uses_up_the_budget():
    points = golden_set(400)
    exact, found = star_discrepancy(points), star_discrepancy(points, budget=5.2e5)
    assert found.lower <= exact.lower == exact.upper <= found.upper < 2 * exact.upper
    assert found.lower < found.upper


def test_the_planes_algorithms_agree_with_the_general_search_on_large_samples(monkeypatch):
    random = np.random.default_rng(0)
    a, b = random.random((12_000, 2)).round(3), random.random((9000, 2)) ** 1.02

    def raised(points):  # An axis on which all points tie adds no box.
        return np.c_[np.zeros(len(points)), points]

    searched = star_discrepancy(raised(a), raised(b))
    assert searched[:2] == pytest.approx(star_discrepancy(a, b)[:2], abs=1e-14)

    swept = [star_discrepancy(points)[:2] for points in (a, b, golden_set(2000))]
    monkeypatch.setattr(plane_uniform, "steps_to_sweep", lambda sample: np.inf)
    for points, expected in zip((a, b, golden_set(2000)), swept, strict=True):
        assert star_discrepancy(points)[:2] == pytest.approx(expected, abs=1e-14)


def test_high_dimensions_are_bracketed_above_every_marginal():
    random = np.random.default_rng(0)
    a, b = random.random((60, 200)), random.random((40, 200))
    found = star_discrepancy(a, b, budget=3e8)
    assert ks_2samp(a, b).statistic.max() <= found.lower < found.upper <= 1


@pytest.mark.parametrize("d", [1, 2, 3, 30])
def test_a_sample_has_no_discrepancy_from_itself(d):
    points = np.random.default_rng(0).random((200, d))
    assert star_discrepancy(points, np.tile(points[::-1], (2, 1)))[:2] == (0, 0)
