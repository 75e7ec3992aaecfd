"""Equation 4: Theorem 1 within each class, over a hidden space that leaves the label alone."""

import math
from typing import Any, NamedTuple

from lit_alt.errors import InputError, check_positive, check_range
from lit_alt.theory.concentration import check_delta, discrepancy_bound
from lit_alt.theory.inputs import as_numbers, check_not_negative, check_same_shape


class ClassConditionalBound(NamedTuple):
    """Equation 4's terms. `hoeffding_term` is as printed, and `hoeffding_union` as derived."""

    variation_term: float
    hoeffding_term: float
    hoeffding_union: float

    @property
    def total(self) -> float:
        return self.variation_term + self.hoeffding_term


def class_conditional_bound(
    p: Any, variation: Any, counts: Any, mean_loss: Any, d_z: int, c2: float | None, delta: float
) -> ClassConditionalBound:
    """The terms of Equation 4. The first four arguments have a value for each class.

    A class with no training image adds p · V and p · mean_loss, since D* is at most 1. Its
    `mean_loss` should then be the loss at any one of its points, or a bound on that.

    Args:
        p: The classes' true probabilities.
        variation: V[f_y].
        counts: The numbers of training images.
        mean_loss: The mean training losses.
        d_z: The dimension of the hidden space.
        c2: The paper's constant, which it gives no value. With None, c₂ sqrt(d_z / n_y) becomes
            `discrepancy_bound(n_y, d_z, δ/2K)`.
        delta: The bound holds with probability 1 − δ.
    """
    given = {"p": p, "variation": variation, "counts": counts, "mean_loss": mean_loss}
    columns = {name: as_numbers(name, values, ndim=1) for name, values in given.items()}
    check_same_shape(**columns)
    check_not_negative(**columns)
    check_range("d_z", d_z, 1)
    check_delta(delta)
    if c2 is not None:
        check_positive("c2", c2)
    if abs(float(columns["p"].sum()) - 1) > 1e-4:
        raise InputError(f"p must sum to 1, not {float(columns['p'].sum())}.")
    classes, m = len(columns["p"]), float(columns["counts"].sum())
    if not m or columns["counts"].frac().any():
        raise InputError("counts must be whole numbers, and not all 0.")

    variation_term = printed = union = 0.0
    for share, v, n, loss in zip(*(column.tolist() for column in columns.values()), strict=True):
        if not n:
            variation_term += share * v
            printed += share * loss
            union += share * loss
            continue
        rate = c2 * math.sqrt(d_z / n) if c2 else discrepancy_bound(n, d_z, delta / (2 * classes))
        variation_term += share * v * rate
        printed += loss * math.sqrt(math.log(2 / delta) / (2 * n))
        union += loss * math.sqrt(math.log(2 * classes / delta) / (2 * m))
    return ClassConditionalBound(variation_term, printed, union)
