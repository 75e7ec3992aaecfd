"""What must hold for every regularizer that the package exports."""

import copy
import inspect

import pytest
import torch

from lit_alt import regularizers
from lit_alt.data import CIFAR10
from lit_alt.data.splits import Split
from lit_alt.models import WideResNet
from lit_alt.regularizers import VAT, Batch, DualCutout, PiModel, Regularizer, SingleCutout, Step
from lit_alt.sharding import Shard

METHODS = [
    member
    for member in vars(regularizers).values()
    if inspect.isclass(member) and issubclass(member, Regularizer) and member is not Regularizer
]
every_method = pytest.mark.parametrize("method", METHODS)


def losses_of(regularizer, network, seed=0, unlabelled=False):
    images = torch.randint(256, (6, 3, 8, 8), generator=torch.Generator().manual_seed(1)).byte()
    batch = Batch(images, torch.arange(6), images.flip(1) if unlabelled else None)
    generator = torch.Generator().manual_seed(seed)
    augment = CIFAR10.preprocessing.augmenter(generator, Shard(), torch.float32)
    return regularizer(network, batch, Step(0.5, generator, augment))


@every_method
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("unlabelled", [False, True])
def test_every_parameter_gets_a_finite_gradient(method, autocast, unlabelled):
    network = WideResNet(10, 1, 10)
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        losses = losses_of(method(), network, unlabelled=unlabelled)
    losses.total.backward()
    assert losses.logits.shape == (6, 10)
    assert losses.total.dtype == torch.float32
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@every_method
def test_all_randomness_comes_from_the_step(method):
    network = WideResNet(10, 1, 10)
    state = torch.get_rng_state()
    totals = [losses_of(method(), copy.deepcopy(network), seed).total for seed in (0, 0, 1)]
    assert totals[0] == totals[1] != totals[2]
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        (SingleCutout, "size", 0),
        (SingleCutout, "masks", "each"),
        (DualCutout, "weight", -1),
        (DualCutout, "weight", float("nan")),
        (DualCutout, "distance", "kl"),
        (PiModel, "ramp", 80),
        (PiModel, "noise", -0.1),
        (VAT, "radius", 0),
        (VAT, "xi", 0),
    ],
)
def test_bad_arguments_are_named(method, name, value):
    with pytest.raises(ValueError, match=name):
        method(**{name: value})


@pytest.mark.parametrize("method", [method for method in METHODS if method is not VAT])
def test_a_step_stays_on_its_device_and_never_reads_from_it(method):
    """The meta device refuses CPU operands and has no values, nor the autocast that VAT uses."""
    images, labels = Split(torch.zeros(4, 8, 8, 3).byte(), torch.arange(4)).to("meta").batch([0, 1])
    generator = torch.Generator()
    step = Step(0.5, generator, CIFAR10.preprocessing.augmenter(generator, Shard(), torch.float32))
    assert method()(WideResNet(10, 1, 10).to("meta"), Batch(images, labels), step).total.is_meta
