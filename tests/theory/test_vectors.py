"""Every case of the reference vectors."""

import json

import pytest

from lit_alt import theory


def star_uniform(points):
    result = theory.star_discrepancy(points)
    assert result.lower == result.upper
    return {"d_star": result.upper}


def star_two_sample(a, b):
    sides = {"d_star": "both", "a_minus_b": "excess", "b_minus_a": "deficit"}
    results = {name: theory.star_discrepancy(a, b, side=side) for name, side in sides.items()}
    assert all(result.lower == result.upper for result in results.values())
    return {name: result.upper for name, result in results.items()}


def hk_grid(values):
    return theory.hardy_krause_variation(values)._asdict()


def quadratic(result):
    v1, v2 = result.by_order
    return {"v1": v1, "v2": v2, "v_exact": result.exact, "paper_bound": result.paper_bound}


def theorem2(W_hat, W_star):
    return quadratic(theory.structured_label_variation(W_hat, W_star))


def theorem3(W):
    result = theory.unstructured_label_variation(W)
    return {**quadratic(result), "M": result.largest_residual}


def rademacher_finite(values):
    result = theory.empirical_rademacher(values)
    assert result.stderr == 0
    return {"value": result.value}


def rademacher_l2(X, B):
    result = theory.linear_rademacher(X, B)
    assert result.stderr == 0
    return {"value": result.value, "notes_bound": result.upper}


def eq4(V, **others):
    result = theory.class_conditional_bound(variation=V, **others)
    return {
        "variation_term": result.variation_term,
        "hoeffding_printed": result.hoeffding_term,
        "total_printed": result.total,
        "hoeffding_union": result.hoeffding_union,
    }


KINDS = [
    *(star_uniform, star_two_sample, hk_grid, theorem2, theorem3, eq4),
    *(rademacher_finite, rademacher_l2),
]


@pytest.mark.parametrize("compute", KINDS)
def test_each_case(shared, compute):
    vectors = json.loads((shared / "vectors" / "theory.json").read_text())
    assert set(vectors["kinds"]) == {kind.__name__ for kind in KINDS}
    cases = [case for case in vectors["cases"] if case["kind"] == compute.__name__]
    assert cases
    for case in cases:
        found = compute(**case["input"])
        for name, expected in case["expected"].items():
            assert found[name] == pytest.approx(expected, rel=1e-10, abs=1e-12), (case["id"], name)
