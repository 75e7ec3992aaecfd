import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from lit_alt.models import WideResNet


@pytest.mark.parametrize(
    ("variant", "classes", "expected"),
    [("released", 10, 36_489_290), ("released", 100, 36_546_980), ("original", 10, 36_479_194)],
)
def test_parameter_count_of_wrn_28_10(variant, classes, expected):
    with torch.device("meta"):
        network = WideResNet(28, 10, classes, variant)
    assert sum(parameter.numel() for parameter in network.parameters()) == expected


def test_released_wrn_28_10_takes_the_published_operations():
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        WideResNet(28, 10, 10).eval()(torch.empty(1, 3, 32, 32))
    assert round(counter.get_total_flops() / 1e9, 1) == 11.9


def test_original_variant_matches_its_definition():
    network = WideResNet(16, 2, 7, "original").double()
    images = torch.randn(4, 3, 16, 16, dtype=torch.float64)

    def activate(maps, norm):
        return functional.batch_norm(maps, None, None, norm.weight, norm.bias, True).relu()

    maps = functional.conv2d(images, network.stem.weight, padding=1)
    for index, block in enumerate(network.blocks):
        stride = 2 if index in (2, 4) else 1
        activated = activate(maps, block.norm1)
        inner = functional.conv2d(activated, block.conv1.weight, stride=stride, padding=1)
        inner = functional.conv2d(activate(inner, block.norm2), block.conv2.weight, padding=1)
        if index % 2 == 0:
            maps = functional.conv2d(activated, block.shortcut.weight, stride=stride)
        maps = maps + inner
    expected = network.head(activate(maps, network.norm).mean(dim=(2, 3)))
    torch.testing.assert_close(network(images), expected)


def test_original_variant_has_he_initialisation():
    weight = WideResNet(10, 2, 10, "original").blocks[-1].conv2.weight
    assert weight.std().item() == pytest.approx((2 / (128 * 9)) ** 0.5, rel=0.02)


@pytest.mark.parametrize("variant", ["released", "original"])
@pytest.mark.parametrize(("depth", "width", "shape"), [(10, 1, (1, 8, 8)), (22, 3, (3, 17, 30))])
def test_any_depth_width_and_image_size(variant, depth, width, shape):
    network = WideResNet(depth, width, 5, variant, in_channels=shape[0])
    convolutions = [m for m in network.modules() if isinstance(m, nn.Conv2d)]
    assert sum(layer.kernel_size == (3, 3) for layer in convolutions) == depth - 3
    assert network(torch.randn(2, *shape)).shape == (2, 5)


def test_dropout_acts_only_in_training():
    network, images = WideResNet(10, 1, 10, "original", dropout=0.3), torch.randn(2, 3, 8, 8)
    assert not torch.equal(network(images), network(images))
    assert torch.equal(network.eval()(images), network(images))


@pytest.mark.parametrize(
    "bad",
    [
        {"depth": 4},
        {"depth": 27},
        {"width": 0},
        {"num_classes": 1},
        {"variant": "x"},
        {"dropout": 1},
    ],
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        WideResNet(**{"depth": 10, "width": 1, "num_classes": 10, **bad})
