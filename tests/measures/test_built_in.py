import copy
import math
from dataclasses import replace
from itertools import product

import pytest
import torch
from scipy.stats import norm
from torch import nn

from lit_alt import measures
from lit_alt.errors import InputError
from lit_alt.measures import Samples
from lit_alt.measures.built_in import BUILT_IN
from lit_alt.models import WideResNet


def value_of(measure, network, samples):
    with torch.no_grad():
        (value,) = measure(network.eval(), copy.deepcopy(samples)).values()
    return value


def samples_of(images, labels=None, unlabelled=None):
    labels = torch.zeros(len(images), dtype=torch.long) if labels is None else torch.tensor(labels)
    unlabelled = images if unlabelled is None else unlabelled
    return Samples(images, labels, unlabelled, torch.Generator().manual_seed(0))


def pixels(*values):
    return torch.tensor(values, dtype=torch.float64).reshape(-1, 1, 1, 1)


class Lead(nn.Module):
    """Class 0 leads by a function of the image."""

    def __init__(self, lead=lambda images: images.flatten()):
        super().__init__()
        self.lead = lead

    def forward(self, images):
        return torch.stack([self.lead(images), torch.zeros(len(images))], dim=1)


def randomise_norms(network):
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            for tensor in layer.weight, layer.bias, layer.running_mean:
                tensor.data.normal_()
            layer.running_var.uniform_(0.5, 2)
    return network


def test_path_norm_is_the_sum_over_paths():
    conv, bn, linear = nn.Conv2d(2, 3, 2), nn.BatchNorm2d(3), nn.Linear(12, 2)
    network = randomise_norms(nn.Sequential(conv, bn, nn.ReLU(), nn.Flatten(), linear)).double()
    scale = bn.weight / (bn.running_var + bn.eps).sqrt()
    shift = bn.bias - scale * bn.running_mean
    paths = list(linear.bias)
    for output, channel, place in product(range(2), range(3), range(4)):
        last = linear.weight[output, 4 * channel + place]
        paths.append(shift[channel] * last)
        for first in *conv.weight[channel].flatten(), conv.bias[channel]:
            paths.append(first * scale[channel] * last)
    expected = sum(path.item() ** 2 for path in paths)
    found = value_of(measures.PathNorm(), network, samples_of(torch.zeros(1, 2, 3, 3)))
    assert found == pytest.approx(expected, rel=1e-12)


def test_path_norm_refuses_a_layer_that_has_no_paths():
    with pytest.raises(InputError, match="GroupNorm"):
        value_of(measures.PathNorm(), nn.GroupNorm(1, 1), samples_of(pixels(1)))


@pytest.fixture(scope="module")
def memoriser():
    torch.manual_seed(0)
    network, images = WideResNet(10, 1, 2, in_channels=1), torch.randn(48, 1, 8, 8)
    samples = samples_of(images[:24].double(), [0, 1] * 12, images[24:].double())
    samples = replace(samples, initial=copy.deepcopy(network.state_dict()))
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1)
    for _ in range(30):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(images[:24]), samples.labels).backward()
        optimizer.step()
    return network.double().eval(), samples


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_measure_says_truly_whether_rescaling_moves_it(name, memoriser, encoder):
    network, samples = memoriser
    rescaled, c = copy.deepcopy(network), 0.03
    for block in rescaled.blocks:
        for tensor in block.conv1.weight, block.conv1.bias, block.norm2.running_mean:
            tensor.data *= c
        block.norm2.running_var *= c**2
        block.norm2.eps *= c**2
    torch.testing.assert_close(rescaled(samples.images), network(samples.images))

    arguments = {
        "flatness": {"draws": 2, "steps": 6},
        "label_free_variation": {"images": 6},
        "surrogate_disagreement": {"encoder": encoder, "encoder_size": 16},
    }
    measure = BUILT_IN[name](**arguments.get(name, {}))
    before, after = (value_of(measure, each, samples) for each in (network, rescaled))
    assert math.isfinite(before)
    assert (after == pytest.approx(before, rel=1e-8)) is measure.invariant


def test_the_discrepancy_ignores_which_class_leads():
    samples = samples_of(pixels(1, -2, 3, -4), unlabelled=pixels(-0.5, 0.7, -1.5, 5))
    assert value_of(measures.LabelFreeDiscrepancy(), Lead(), samples) == 0.5


def test_the_variation_of_a_network_that_reads_one_pixel_is_that_of_a_box():
    samples = samples_of(torch.ones(2, 1, 8, 8), [1, 1])
    # The cutouts that hide the pixel form a box of centres. Each of its corners counts once.
    for row, corners in (0, 1), (4, 4):
        network = Lead(lambda images, row=row: images[:, 0, row, row] - 0.5)
        assert value_of(measures.LabelFreeVariation(), network, samples) == corners


def test_mixup_paths_join_images_of_one_class():
    # Class 0 wins outside (−1, 1). Only its path crosses a boundary, once in and once out.
    network = Lead(lambda images: images.flatten().abs() - 1)
    samples = samples_of(pixels(-2, 0.1, 2, -0.3, 9), [0, 1, 0, 1, 2])
    assert value_of(measures.MixupVariation(), network, samples) == (2 + 0) / 2
    assert value_of(measures.MixupError(), network, samples) == (1 + 0) / 2


def test_the_inverse_margin_needs_a_positive_tenth_percentile():
    measure = measures.InverseMargin()
    assert value_of(measure, Lead(), samples_of(pixels(-1, *range(2, 12)))) == pytest.approx(1 / 4)
    assert math.isnan(value_of(measure, Lead(), samples_of(pixels(-2, -1, *range(2, 11)))))


def test_flatness_has_the_closed_form_of_a_single_weight():
    # The sign of a weight flips with probability Φ(−1/σ), whatever its size.
    network = nn.Sequential(nn.Flatten(), nn.Linear(1, 2, bias=False)).double()
    network[1].weight.data = torch.tensor([[7.0], [0.0]]).double()
    found = value_of(measures.Flatness(draws=400, steps=8), network, samples_of(pixels(1)))
    assert found == pytest.approx(norm.ppf(0.9) ** 2, rel=0.25)


def test_the_distance_is_over_m_and_needs_the_initial_weights():
    layer, measure = nn.Linear(2, 3), measures.DistanceFromInit()
    initial = {name: weight.detach() + 2 for name, weight in layer.named_parameters()}
    samples = replace(samples_of(pixels(1)), train_size=8)
    assert value_of(measure, layer, replace(samples, initial=initial)) == pytest.approx(6 * 4 / 8)
    assert math.isnan(value_of(measure, layer, samples))


def test_surrogate_disagreement_is_the_gap_where_the_surrogate_is_right(encoder):
    labels = torch.arange(60) % 2
    images = labels[:, None, None, None] + 0.05 * torch.randn(60, 1, 4, 4)
    images[54:, 0, 0, 0] += 0.3  # The network errs on these six.

    def lead(some):
        marked = (some[:, None] == images[54:]).flatten(2).all(dim=2).any(dim=1)
        return (0.5 - some.mean(dim=(1, 2, 3))) * (1 - 2 * marked)

    samples = samples_of(images[:30], labels[:30].tolist(), images[30:])
    measure = measures.SurrogateDisagreement(encoder=encoder, encoder_size=16)
    assert value_of(measure, Lead(lead), samples) == pytest.approx(6 / 30)
