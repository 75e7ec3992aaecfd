import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from lit_alt.theory import discrepancy_bound
from lit_alt.theory.concentration import clopper_pearson_upper


@pytest.mark.parametrize(("d", "expected"), [(1, 0.0136), (2, 0.0316), (4, 0.0432), (650, 0.600)])
def test_known_values(d, expected):
    assert float(f"{discrepancy_bound(10_000, d, 0.05):.3g}") == expected


@given(st.integers(1, 50_000), st.integers(2, 700), st.floats(1e-9, 0.999))
def test_the_best_grid_is_found(n, d, delta):
    k = np.arange(1, 100_000)
    expected = np.min(d / k + np.sqrt((d * np.log(k) + math.log(2 / delta)) / (2 * n)))
    assert discrepancy_bound(n, d, delta) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("arguments", "name"), [((0, 1, 0.1), "n"), ((9, 0, 0.1), "d"), ((9, 1, 1), "delta")]
)
def test_bad_arguments_are_named(arguments, name):
    with pytest.raises(ValueError, match=f"^{name} must"):
        discrepancy_bound(*arguments)


@given(st.integers(1, 500), st.floats(0, 0.999), st.floats(0.001, 0.5))
def test_clopper_pearson_inverts_the_binomial_tail(n, share, delta):
    errors = int(n * share)
    assert binom.cdf(errors, n, clopper_pearson_upper(errors, n, delta)) == pytest.approx(delta)


def test_clopper_pearson_when_every_image_is_wrong():
    assert clopper_pearson_upper(7, 7, 0.05) == 1
