"""One small run's last row, against loops written from the definitions."""

import math
from itertools import product

import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp
from torch.nn.functional import cross_entropy, pad

from lit_alt import theory
from lit_alt.training.fit import fit as train
from tests.helpers import TINY, parts_of, rows_of
from tests.theory.brute_force import variation_by_order

GAMMA, DELTA = 2, 0.1


@pytest.fixture(scope="module")
def run(offline, tmp_path_factory):
    folder = tmp_path_factory.mktemp("terms")
    bounds = f"--bounds.gamma={GAMMA}", f"--bounds.delta={DELTA}", "--bounds.variation_images=20"
    flags = "--data.test_size=20", "--trainer.max_epochs=5", "--trainer.precision=64-true"
    parts = parts_of([*TINY, f"--run_dir={folder}", *bounds, *flags, "--data.batch_size=16"])
    train(parts)
    network = parts.model.backbone.double().eval().requires_grad_(False)
    return network, parts.data.splits, rows_of(folder)[-1]


def normalized(images):
    return (images.double().permute(0, 3, 1, 2) - 73.3) / 90.3


def ramp(logits, label):
    others = torch.cat([logits[:, :label], logits[:, label + 1 :]], dim=1).amax(dim=1)
    return (1 - (logits[:, label] - others) / GAMMA).clamp(0, 1).numpy()


def cutouts(image):
    views = normalized(image[None]).repeat(64, 1, 1, 1)
    for view, (row, column) in zip(views, product(range(8), repeat=2), strict=True):
        view[:, max(row - 2, 0) : row + 2, max(column - 2, 0) : column + 2] = 0
    return views


def shifts(image):
    padded = pad(image, (0, 0, 1, 1, 1, 1))
    return normalized(
        torch.stack([padded[r : r + 8, c : c + 8] for r, c in product(range(3), repeat=2)])
    )


@pytest.mark.parametrize(("space", "views", "side"), [("cutout", cutouts, 8), ("shift", shifts, 3)])
def test_variation(run, space, views, side):
    network, splits, row = run
    labels = splits.test.labels.numpy()
    pairs = zip(splits.test.images, labels, strict=True)
    orders = np.array(
        [variation_by_order(ramp(network(views(x)), y).reshape(side, side)) for x, y in pairs]
    )
    total = orders.sum(axis=1)
    expected = {f"class_{y}": total[labels == y].mean() for y in range(10)}
    expected["class_stderr"] = total.std(ddof=1) / math.sqrt(2)
    for name, values in ("total", total), ("order1", orders[:, 0]), ("order2", orders[:, 1]):
        expected |= {name: values.mean(), f"{name}_stderr": values.std(ddof=1) / math.sqrt(20)}
    assert {name: row[f"variation/{space}/{name}"] for name in expected} == pytest.approx(expected)
    assert orders.mean(axis=0).min() > 0


def test_clipped_cross_entropy(run):
    network, splits, row = run
    clip = 2 * math.log(10)
    train, heldout = (
        cross_entropy(network(normalized(split.images)), split.labels, reduction="none")
        .clamp(max=clip)
        .numpy()
        for split in (splits.train, splits.test)
    )
    distance = ks_2samp(train, heldout).statistic
    expected = {
        "train": train.mean(),
        "heldout": heldout.mean(),
        "variation": clip,
        "discrepancy": distance,
        "product": clip * distance,
        "certified": train.mean() + clip * (distance + math.sqrt(math.log(2 / DELTA) / 40)),
        "direct": heldout.mean() + clip * math.sqrt(math.log(1 / DELTA) / 40),
    }
    assert {name: row[f"bound/clipped_ce/{name}"] for name in expected} == pytest.approx(expected)


def test_equation_4(run):
    network, splits, row = run
    logits, labels = network(normalized(splits.train.images)), splits.train.labels
    losses = sum(ramp(logits[labels == y], y).mean() for y in range(10))
    variation = row["variation/cutout/total"] * theory.discrepancy_bound(13, 2, DELTA / 20)
    hoeffding = losses * math.sqrt(math.log(2 / DELTA) / 26)
    found = [row[f"eq4/{name}"] for name in ("variation_term", "hoeffding_term", "proxy")]
    assert found == pytest.approx([variation, hoeffding, variation + hoeffding])


def test_the_head(run):
    network, splits, row = run
    maps = network.activation(
        network.norm(network.blocks(network.stem(normalized(splits.train.images))))
    )
    features = maps.mean(dim=(2, 3))
    low, high = features.amin(dim=0), features.amax(dim=0)

    def f(t):
        return (network.head(low + t[:, :64] * (high - low)) - t[:, 64:]).square().sum(dim=1) / 2

    edges = torch.ones(74, 501, 74).double()
    edges[range(74), :, range(74)] = torch.linspace(0, 1, 501).double()
    order1 = f(edges.flatten(0, 1)).reshape(74, -1).diff().abs().sum()
    hessian = torch.autograd.functional.hessian(lambda t: f(t[None])[0], edges[0, 0])
    order2 = hessian.triu(1).abs().sum()
    assert row["head/variation"] == pytest.approx(float(order1 + order2), rel=1e-5)
    assert row["head/entanglement"] == pytest.approx(float(order2 / (order1 + order2)), rel=1e-5)
    assert row["head/variation"] < row["head/paper_bound"]

    radius = torch.cat([network.head.weight, network.head.bias[:, None]], dim=1).norm().item()
    linear = theory.linear_rademacher(pad(features, (0, 1), value=1), radius, draws=4)
    assert row["rademacher/head"] == pytest.approx(linear.upper)
    normalisation = math.log10(GAMMA * math.sqrt(130))
    spectral = row["rademacher/log10_spectral"]
    assert row["rademacher/log10_spectral_gap"] == pytest.approx(spectral - normalisation)
