import math

import numpy as np
import pytest
import torch

from lit_alt import theory as t

NAN = math.nan
EQUATION_4 = {
    "p": [1],
    "variation": [1],
    "counts": [5],
    "mean_loss": [0],
    "d_z": 2,
    "c2": 1,
    "delta": 0.1,
}


def equation_4(**changes):
    return t.class_conditional_bound(**EQUATION_4 | changes)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: t.star_discrepancy([]), "points is empty"),
        (lambda: t.star_discrepancy([[0.5]], np.empty((0, 1))), "reference is empty"),
        (lambda: t.star_discrepancy([[NAN]]), "points holds NaN"),
        (lambda: t.star_discrepancy([[0.5], [1.5]]), r"points must lie in \[0, 1\]"),
        (lambda: t.star_discrepancy([[0.5]], [[-1]]), "reference must lie"),
        (lambda: t.star_discrepancy([[0, 1]], [[0]]), "reference has dimension 1"),
        (lambda: t.star_discrepancy([[0, 1], [0]]), "points has rows of unequal"),
        (lambda: t.star_discrepancy([["a"]]), "points must hold real"),
        (lambda: t.star_discrepancy(torch.ones(1, 1) * 1j), "points must hold real"),
        (lambda: t.star_discrepancy(np.zeros((2, 2, 2))), "points must have a point in each row"),
        (lambda: t.star_discrepancy([0], budget=0), "budget"),
        (lambda: t.star_discrepancy([0], side="up"), "side"),
        (lambda: t.local_discrepancy([[0, 1]], [1]), "corner has dimension"),
        (lambda: t.hardy_krause_variation([[]]), "values is empty"),
        (lambda: t.hardy_krause_variation([1, math.inf]), "values holds NaN"),
        (lambda: t.hardy_krause_variation(3), "values is a single"),
        (lambda: t.smooth_variation(lambda x: x, 2), "f must return"),
        (lambda: t.smooth_variation(torch.sin, 50), "d must be"),
        (lambda: t.smooth_variation(lambda x: (x - 2).log(), 1), "f holds NaN"),
        (lambda: t.gap_bound(NAN, [0]), "variation"),
        (lambda: t.gap_identity([1, 2], [[0, 0.5]], [0]), "axes must each ascend"),
        (lambda: t.gap_identity([1, 2], [[1]], [0]), "axes must have the lengths"),
        (lambda: t.structured_label_variation([[1, 2]], [[1]]), "w_hat .* w_star"),
        (lambda: t.structured_label_bound([[1]], [[1]], [0, 1], [0], 1), "noise"),
        (lambda: t.unstructured_label_variation([1, 2]), "w must be 2-dimensional"),
        (lambda: t.unstructured_label_variation([[1]], bias=[1, 2]), "bias"),
        (lambda: t.unstructured_label_bound([[1]], [0, 1], [0]), "features has 2 rows"),
        (lambda: equation_4(p=[0.5]), "p must sum to 1"),
        (lambda: equation_4(variation=[1, 1]), "same shape"),
        (lambda: equation_4(variation=[-1]), "variation must be at least 0"),
        (lambda: equation_4(counts=[0.5]), "counts"),
        (lambda: equation_4(c2=0), "c2"),
        (lambda: equation_4(delta=1), "delta"),
        (lambda: t.empirical_rademacher([[]]), "values is empty"),
        (lambda: t.average_rademacher([[[1]]]), "samples"),
        (lambda: t.linear_rademacher([[1]], -1), "radius"),
        (lambda: t.finite_class_bound(NAN, 1, 0.1), "size"),
        (lambda: t.mcdiarmid_tail(1, [-1]), "differences"),
        (lambda: t.conv_operator_norm(np.ones((1, 1, 3, 3)), 2), "larger than"),
        (lambda: t.conv_operator_norm(np.ones((1, 1, 3, 3)), 8, stride=0), "stride"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_every_container_gives_the_same_answer_and_is_left_alone():
    points = [[0.25, 0.5], [0.75, 0.125]]
    tensor, array = torch.tensor(points, requires_grad=True), np.array(points[::-1])[::-1]
    forms = tensor, tensor.bfloat16(), list(tensor), array, tuple(map(tuple, points))
    assert {t.star_discrepancy(form) for form in forms} == {t.star_discrepancy(points)}
    assert array.tolist() == points
