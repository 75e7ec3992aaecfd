import math
from itertools import product

import pytest
import torch
from torch.nn.functional import conv2d

from lit_alt import theory
from lit_alt.theory.norms import conv_power_iteration
from lit_alt.theory.spectral import Layer, Residual, log10_spectral_complexity


def unrolled_norm(weight, size, stride, padding):
    shape = (weight.shape[1], *size)
    basis = torch.eye(math.prod(shape), dtype=torch.float64).reshape(-1, *shape)
    return float(
        torch.linalg.matrix_norm(conv2d(basis, weight, None, stride, padding).flatten(1), 2)
    )


@pytest.mark.parametrize("stride", [1, 2, 3, (2, 1)])
@pytest.mark.parametrize("padding", [0, 1, 2, (0, 1)])
def test_the_certified_norm_is_never_below_the_unrolled_matrixs(stride, padding):
    kernels, sizes = [(1, 1), (3, 3), (2, 4)], [(4, 4), (5, 7), (3, 6)]
    for channels, kernel, size in product([(1, 1), (2, 3), (5, 1)], kernels, sizes):
        weight = torch.randn(*channels, *kernel, dtype=torch.float64)
        truth = unrolled_norm(weight, size, stride, padding)
        assert truth <= theory.conv_operator_norm(weight, size, stride, padding)


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (3, 2), (1, 2)])
def test_the_two_norms_bracket_the_truth_closely(kernel, stride):
    weight, padding = torch.randn(6, 4, kernel, kernel, dtype=torch.float64), kernel // 2
    truth = unrolled_norm(weight, (12, 12), stride, padding)
    below, vector = conv_power_iteration(
        weight, torch.randn(1, 4, 12, 12).double(), stride, padding
    )
    above = theory.conv_operator_norm(weight, 12, stride, padding)
    assert 0.97 * truth < below <= truth + 1e-12 < above < 1.1 * truth
    again, same = conv_power_iteration(weight, vector, stride, padding)
    assert again == pytest.approx(below, rel=1e-12)
    assert same is vector


def test_the_unpadded_fourier_transform_is_no_bound():
    weight = torch.tensor([-1.0, 1, -1], dtype=torch.float64)
    assert torch.fft.fft(weight).abs().max() == pytest.approx(2)
    assert theory.conv_operator_norm(weight.view(1, 1, 1, 3), (1, 3), padding=(0, 1)) >= 1 + 2**0.5


def test_the_21_norm_sums_over_outputs():
    assert theory.norm_21([[3, 4], [0, 1]]) == 6
    assert theory.norm_21(torch.full((3, 1, 2, 2), 2.0), torch.ones(3, 1, 2, 2)) == 6


def test_a_residual_network_worked_by_hand():
    network = [Layer(2, 1, offset=1), Residual([Layer(3, 2), Layer(4, 0.5)], []), Layer(5, 7)]
    # The inputs' norms are 1, 3, 9 and 39; the Lipschitz constants onward 65, 20, 5 and 1.
    terms = 1 * 1 * 65, 2 * 3 * 20, 0.5 * 9 * 5, 7 * 39 * 1
    expected = sum(term ** (2 / 3) for term in terms) ** 1.5
    assert 10 ** log10_spectral_complexity(network, 1) == pytest.approx(expected)
