import copy
import math

import pytest
import torch
from torch import nn

from lit_alt import theory
from lit_alt.measures.frozen import FrozenNetwork
from lit_alt.measures.wide_resnet_norms import PowerIteration, as_chain, linear_parts
from lit_alt.models import WideResNet
from lit_alt.theory.spectral import Layer, Residual, log10_spectral_complexity

CPU = torch.device("cpu")


def certified(name, conv, shape):
    return theory.conv_operator_norm(conv.weight, shape[2:], conv.stride, conv.padding)


def chain_of(network, image, initial, conv_norm):
    frozen = FrozenNetwork(network, CPU)
    with frozen.measuring():
        return as_chain(frozen, image, initial, conv_norm)


def perturbed(network):
    network = copy.deepcopy(network).eval()
    for name, value in network.state_dict().items():
        if value.is_floating_point():
            value += 0.05 * (torch.rand_like(value) if "var" in name else torch.randn_like(value))
    return network


@pytest.mark.parametrize("variant", ["released", "original"])
def test_each_layers_norms_against_its_unrolled_matrix(variant):
    initial = WideResNet(10, 1, 3, variant, in_channels=1).double()
    network, image, inputs = perturbed(initial), torch.randn(1, 1, 4, 4).double(), {}
    for name, layer in network.named_modules():
        layer.register_forward_pre_hook(lambda _, x, name=name: inputs.update({name: x[0][:1]}))
    _, layers = chain_of(network, image, linear_parts(initial), certified)
    _, from_below = chain_of(network, image, linear_parts(initial), PowerIteration())
    assert set(layers) == set(linear_parts(initial))
    for name, found in layers.items():
        layer, zero = network.get_submodule(name), torch.zeros_like(inputs[name])
        basis = torch.eye(zero.numel()).double().reshape(-1, *zero.shape[1:])
        with torch.no_grad():
            truth = float(torch.linalg.matrix_norm((layer(basis) - layer(zero)).flatten(1), 2))
            assert found.offset == pytest.approx(float(layer(zero).norm()))
        assert 0.9 * truth < from_below[name].operator_norm <= truth + 1e-12
        assert truth <= found.operator_norm + 1e-12
    moved = network.stem.weight - initial.stem.weight
    assert layers["stem"].distance == pytest.approx(sum(kernel.norm().item() for kernel in moved))


@pytest.mark.parametrize("variant", ["released", "original"])
def test_the_chain_has_the_networks_wiring(variant):
    """With one channel's worth of positive, centred weights, every norm bound is attained."""
    network = WideResNet(16, 1, 2, variant, in_channels=1).double().eval()
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.weight.data.zero_()
            layer.weight.data[(0, 0, *(size // 2 for size in layer.weight.shape[2:]))] = (
                0.5 + torch.rand(())
            )
            if layer.bias is not None:
                layer.bias.data.zero_()
        if isinstance(layer, nn.BatchNorm2d):
            layer.weight.data.fill_(0.5 + torch.rand(()))
    image = torch.ones(1, 1, 1, 1).double()
    chain, _ = chain_of(network, image, None, certified)

    def lipschitz(parts):
        return math.prod(
            sum(map(lipschitz, part)) if isinstance(part, Residual) else part.operator_norm
            for part in parts
        )

    assert lipschitz(chain) == pytest.approx(network(image)[0, 0].item())


def test_wrn_28_10_gives_finite_values():
    network = WideResNet(28, 10, 100)
    chain, layers = chain_of(network, torch.randn(1, 3, 32, 32), None, lambda _, conv, __: 1e13)
    assert sum(layer.operator_norm == 1e13 for layer in layers.values()) == 28
    assert 308 < log10_spectral_complexity(chain, 100) < 400
    assert isinstance(chain[-2], Layer)
    assert chain[-2].operator_norm == 1 / 8


def test_a_wrapper_that_changes_the_input_has_no_chain():
    network = WideResNet(10, 1, 3)
    assert chain_of(nn.Sequential(network), torch.randn(1, 3, 8, 8), None, PowerIteration())
    assert not chain_of(
        nn.Sequential(nn.Tanh(), network), 9 * torch.randn(1, 3, 8, 8), None, certified
    )
