"""Winograd's convolutions against PyTorch's own, and where a run uses them."""

import random
from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.nn.functional import conv2d

from lit_alt.models import AirbenchNet
from lit_alt.module import winograd
from lit_alt.module.winograd import WinogradConvolutions, winograd_conv2d
from tests.helpers import ROOT, fit, result_of


@pytest.fixture
def calls(monkeypatch):
    """The shape of the kernels in each of Winograd's convolutions."""
    shapes = []

    def counted(maps, kernels):
        shapes.append(tuple(kernels.shape[:2]))
        return winograd_conv2d(maps, kernels)

    monkeypatch.setattr(winograd, "winograd_conv2d", counted)
    return shapes


def random_maps(*shape):
    return torch.randn(shape).contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("seed", range(20))
def test_values_and_two_orders_of_gradients_are_those_of_conv2d(seed):
    draw = random.Random(seed).randint
    torch.manual_seed(seed)
    channels = draw(1, 4)
    maps = random_maps(draw(1, 3), channels, draw(1, 20), draw(1, 20)).double().requires_grad_()
    kernels = torch.randn(draw(1, 4), channels, 3, 3).double().requires_grad_()

    def derivatives(outputs):
        first = torch.autograd.grad(outputs.sin().sum(), (maps, kernels), create_graph=True)
        return outputs, first, torch.autograd.grad(first[0].square().sum(), kernels)

    expected = derivatives(conv2d(maps, kernels, padding=1))
    torch.testing.assert_close(derivatives(winograd_conv2d(maps, kernels)), expected)


@pytest.mark.parametrize("side", [3, 7, 8, 15, 32])
def test_float32_rounds_far_less_than_bfloat16(side):
    torch.manual_seed(0)
    maps, kernels = random_maps(2, 48, side, side), torch.randn(48, 48, 3, 3)
    exact = conv2d(maps.double(), kernels.double(), padding=1)
    assert (winograd_conv2d(maps, kernels) - exact).norm() < 1e-4 * exact.norm()


@pytest.mark.parametrize(
    "change",
    [
        {"bias": True},
        {"stride": 2},
        {"padding": 0},
        {"padding": "same"},
        {"padding_mode": "reflect"},
        {"dilation": 2},
        {"groups": 2},
        {"kernel_size": 1},
        {"out_channels": 8},
    ],
)
def test_any_other_convolution_is_left_alone(change, calls):
    usual = {"in_channels": 96, "out_channels": 96, "kernel_size": 3, "padding": 1, "bias": False}
    maps = random_maps(32, 96, 5, 5)
    with WinogradConvolutions():
        nn.Conv2d(**usual | change)(maps)
        assert not calls
        nn.Conv2d(**usual)(maps)
    assert calls == [(96, 96)]


def test_a_network_gets_the_same_logits(calls):
    torch.manual_seed(0)
    network = AirbenchNet(10, (8, 48, 64)).to(memory_format=torch.channels_last)
    images = random_maps(32, 3, 32, 32)
    expected = deepcopy(network)(images)
    with WinogradConvolutions():
        torch.testing.assert_close(network(images), expected, atol=1e-3, rtol=0)
    assert calls == [(48, 48), (64, 48), (64, 64)]


@pytest.mark.parametrize(("fast", "count"), [(True, 3), (False, 0)])
def test_only_the_training_steps_of_a_fast_run_use_them(fast, count, calls):
    fit(
        "run",
        "--model.backbone=AirbenchNet",
        "--model.backbone.widths=[8,48,64]",
        "--model.regularizer=Standard",
        "--data.resize=32",
        "--data.batch_size=32",
        "--trainer.max_steps=1",
        "--trainer.precision=32",
        "--bounds.every_n_epochs=0",
        *[f"--config={ROOT}/configs/fast.yaml"] * fast,
    )
    assert result_of("run")["steps"] == 1
    assert len(calls) == count
