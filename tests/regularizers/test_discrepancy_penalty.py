from functools import partial
from itertools import combinations, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from torch import nn
from torch.nn.functional import cross_entropy

from lit_alt.errors import InputError
from lit_alt.regularizers import Batch, DiscrepancyPenalty, Step
from lit_alt.regularizers.discrepancy_penalty import into_unit_cube, squared_discrepancy
from tests.helpers import ROOT, error_of, fit, fit_arguments, result_of
from tests.regularizers.methods import train

STEP = Step(0.5, torch.Generator(), lambda images: images)


def integral(sample, reference):
    """Σᵤ d^−|u| ∫ (F − G)², box by box: both functions are constant between the points."""
    d, total = sample.shape[1], 0.0
    for subset in (list(u) for size in range(1, d + 1) for u in combinations(range(d), size)):
        cuts = [np.unique([0, *sample[:, j], *reference[:, j], 1]) for j in subset]
        for box in product(*(zip(cut[:-1], np.diff(cut), strict=True) for cut in cuts)):
            corner, sides = np.array(box).T
            f, g = ((points[:, subset] <= corner).all(1).mean() for points in (sample, reference))
            total += d ** -len(subset) * (f - g) ** 2 * sides.prod()
    return total


def penalty(sample, reference):
    points = into_unit_cube(torch.cat([sample, reference]))
    return squared_discrepancy(points[: len(sample)], points[len(sample) :])


@given(st.integers(1, 3), st.integers(1, 4), st.integers(1, 3), st.integers(0, 999))
def test_it_is_the_integral(d, m, n, seed):
    points = np.random.default_rng(seed).random((m + n, d)).round(1)  # With ties, 0 and 1.
    value = squared_discrepancy(torch.tensor(points[:m]), torch.tensor(points[m:]))
    assert value.item() == pytest.approx(integral(points[:m], points[m:]), abs=1e-12)


@pytest.mark.parametrize("unlabelled", [0, 3])
def test_the_loss_compares_last_hidden_layers(unlabelled):
    network = nn.Sequential(nn.Linear(5, 2), nn.BatchNorm1d(2), nn.Tanh(), nn.Linear(2, 4)).double()
    images, labels = torch.randn(6 + unlabelled, 5).double(), torch.tensor([0, 3, 1])
    batch = Batch(images[:3], labels, images[3:-3] if unlabelled else None, images[-3:])
    losses = DiscrepancyPenalty(0.7)(network, batch, STEP)

    features = network[:3](images).detach().numpy()
    points = norm.cdf(features, features.mean(axis=0), features.std(axis=0))
    expected, fit = integral(points[:-3], points[-3:]), cross_entropy(network(images)[:3], labels)
    assert losses.logs["consistency"].item() == pytest.approx(expected, rel=1e-3)
    assert (losses.total - fit).item() == pytest.approx(0.7 * expected, rel=1e-3)


def test_float32_resolves_it_in_640_dimensions():
    sample, reference = torch.randn(2, 32, 640)
    found = []
    for dtype in torch.float64, torch.float32:
        leaf = sample.to(dtype, copy=True).requires_grad_()
        with torch.autocast("cpu", torch.bfloat16):
            value = penalty(leaf, reference.to(dtype))
        found.append((value.item(), torch.autograd.grad(value, leaf)[0].flatten().double()))
    (exact, exact_gradient), (value, gradient) = found
    # For uniform points, k(x, x) is about exp(1/2) and k(x, y) about exp(1/3).
    assert exact == pytest.approx(2 / 32 * (np.exp(1 / 2) - np.exp(1 / 3)), rel=0.15)
    assert value == pytest.approx(exact, rel=1e-3)
    assert (gradient - exact_gradient).norm() < 1e-2 * exact_gradient.norm()
    assert penalty(sample + 1, reference) > 5 * value


@pytest.mark.parametrize("scale", [1e-6, 1e-2, 1e3])
def test_collapsing_or_saturating_the_features_gains_nothing(scale):
    sample, reference = torch.randn(2, 16, 8, dtype=torch.float64)
    factor = torch.tensor(scale, dtype=torch.float64, requires_grad=True)
    value = penalty(factor * (sample + 1) + 5, factor * reference + 5)
    assert value.item() == pytest.approx(penalty(sample + 1, reference).item(), rel=1e-6)
    assert abs(scale * torch.autograd.grad(value, factor)[0]) < 1e-6 * value


@pytest.mark.parametrize("alive", [0, 3])
def test_dead_units_have_a_finite_gradient(alive):
    features = torch.cat([torch.randn(8, alive), torch.zeros(8, 2)], dim=1).requires_grad_()
    penalty(features[:4], features[4:]).backward()
    assert features.grad.isfinite().all()


@pytest.mark.parametrize(
    "layers", [[], [nn.Linear(4, 6), nn.AdaptiveAvgPool1d(4)]], ids=["none", "not last"]
)
def test_a_network_without_a_linear_head_is_named(layers):
    batch = Batch(torch.rand(2, 4), torch.arange(2), None, torch.rand(2, 4))
    with pytest.raises(InputError, match="Sequential does not end in an"):
        DiscrepancyPenalty()(nn.Sequential(*layers), batch, STEP)


def test_without_reference_images_it_says_what_to_add(capsys, tmp_path):
    message = error_of(capsys, fit_arguments("run", "--model.regularizer=DiscrepancyPenalty"))
    assert "Add --data.reference_size" in message
    assert not (tmp_path / "run" / "checkpoints" / "last.ckpt").exists()

    fit("run", f"--config={ROOT / 'configs' / 'method' / 'discrepancy.yaml'}")
    assert result_of("run")["train/consistency"] > 0


@pytest.mark.parametrize("mixing", [{"mixup": 1.0}, {"cutmix": 1.0}])
@pytest.mark.parametrize("hidden", [{}, {"labelled_size": 20}])
def test_mixing_changes_the_cross_entropy_and_not_the_discrepancy(mixing, hidden):
    def row(**model):
        still = {"optimizer": partial(torch.optim.SGD, lr=0)}
        return train(DiscrepancyPenalty, model=still | model, **hidden)

    plain, mixed = row(), row(**mixing)
    assert mixed["train/consistency"] == pytest.approx(plain["train/consistency"], rel=1e-9)
    assert mixed["train/loss"] != pytest.approx(plain["train/loss"], rel=1e-4)
