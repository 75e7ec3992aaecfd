"""The stability loss, against its formulas in loops."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from lit_alt.regularizers import Batch, Stability, Step
from lit_alt.regularizers.stability import mutual_exclusivity


@given(st.integers(2, 5), st.integers(2, 4), st.integers(0, 3), st.integers(0, 99))
def test_formula(views, classes, unlabelled, seed):
    generator, count = torch.Generator().manual_seed(seed), 3 + unlabelled
    logits = 3 * torch.randn(views, count, classes, generator=generator, dtype=torch.float64)
    labels, queue = torch.randint(classes, (3,), generator=generator), list(logits)
    batch = Batch(torch.zeros(3), labels, torch.zeros(unlabelled) if unlabelled else None)
    losses = Stability(views, 0.7, 0.3)(
        nn.Identity(), batch, Step(0, generator, lambda _: queue.pop(0))
    )

    p = logits.softmax(dim=2).tolist()
    fit = -sum(math.log(view[i][labels[i]]) for view in p for i in range(3)) / (3 * views)
    pairs = sum(
        math.dist(p[j][i], p[k][i]) ** 2
        for i in range(count)
        for j in range(views)
        for k in range(j)
    )
    exclusivity = -sum(
        row[k] * math.prod(1 - other for other in row[:k] + row[k + 1 :])
        for view in p
        for row in view
        for k in range(classes)
    )
    assert losses.logs["consistency"].item() == pytest.approx(pairs / count)
    assert losses.total.item() == pytest.approx(fit + (0.7 * pairs + 0.3 * exclusivity) / count)


@pytest.mark.parametrize("margin", [10.0, 16.0, 17.0, 200.0])
def test_exclusivity_of_a_saturated_prediction(margin):
    logits = torch.tensor([[[margin, 0.0, -1.0]]], requires_grad=True)
    value = mutual_exclusivity(logits.softmax(dim=2))
    value.backward()
    assert value.item() == pytest.approx(-1, abs=2e-4)
    assert logits.grad.abs().max() < 2e-4
