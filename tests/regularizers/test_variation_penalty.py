from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn.functional import cross_entropy, dropout
from torchvision.ops import StochasticDepth

from lit_alt.errors import InputError
from lit_alt.models import WideResNet
from lit_alt.regularizers import Batch, Step, VariationPenalty
from lit_alt.regularizers.joint_pass import joint_pass


def small_network(pixels):
    layers = nn.Flatten(), nn.Linear(pixels, 8), nn.ReLU(), nn.Linear(8, 3)
    return nn.Sequential(*layers).double()


def variation_by_definition(network, image, label, size, grid):
    height, width = image.shape[-2:]
    rows, columns = (np.unique(np.arange(grid) * (n - 1) // (grid - 1)) for n in (height, width))
    surface = np.empty((len(rows), len(columns)))
    for (i, row), (j, column) in product(enumerate(rows), enumerate(columns)):
        masked, top, left = image.clone(), row - size // 2, column - size // 2
        masked[:, max(top, 0) : top + size, max(left, 0) : left + size] = 0
        surface[i, j] = cross_entropy(network(masked[None]), label[None]).item()
    differences = np.diff(np.diff(surface, axis=0)), np.diff(surface[-1]), np.diff(surface[:, -1])
    return sum(np.abs(difference).sum() for difference in differences)


def step_at(row, column):
    draws = [row, column]

    class Fixed(Step):
        def randint(self, high, images):
            return torch.full((len(images),), draws.pop(0))

    return Fixed(0.5, torch.Generator(), lambda images: images)


@settings(max_examples=20)
@given(st.integers(3, 7), st.integers(3, 7), st.integers(2, 5), st.integers(1, 4), st.booleans())
def test_its_mean_over_cells_is_the_variation(height, width, grid, size, unlabelled):
    torch.manual_seed(height * width + grid)
    network, images = small_network(height * width), torch.randn(4, 1, height, width).double()
    labels = torch.tensor([2, 0, *network(images[2:]).argmax(dim=1)])
    batch = Batch(images[:2], labels[:2], images[2:]) if unlabelled else Batch(images, labels)
    samples = [
        VariationPenalty(size, grid=grid)(network, batch, step_at(*cell)).logs["consistency"].item()
        for cell in product(range(grid - 1), repeat=2)
    ]
    exact = [
        variation_by_definition(network, image, label, size, grid)
        for image, label in zip(images, labels, strict=True)
    ]
    assert np.mean(samples) == pytest.approx(np.mean(exact), rel=1e-9)


def test_its_own_draws_are_unbiased():
    network, image, label = small_network(36), torch.randn(1, 6, 6).double(), torch.tensor(1)
    batch = Batch(image.expand(20_000, 1, 6, 6), label.expand(20_000))
    step = Step(0.5, torch.Generator().manual_seed(0), lambda images: images)
    sampled = VariationPenalty(3, grid=4)(network, batch, step).logs["consistency"].item()
    assert sampled == pytest.approx(variation_by_definition(network, image, label, 3, 4), rel=0.02)


@pytest.mark.parametrize("compiled", [False, True])
def test_an_image_that_no_cutout_changes_has_no_variation(compiled):
    """Not so if its views had their own dropout masks, or the other images' changing statistics."""
    network, seen = WideResNet(10, 1, 10, dropout=0.5).double(), []
    network.register_forward_hook(lambda _, images, logits: seen.append(logits))
    if compiled:
        network.compile(backend="eager")
    images = torch.randn(3, 3, 8, 8).double() * torch.tensor([0, 1, 1]).view(3, 1, 1, 1)
    VariationPenalty()(network, Batch(images, torch.arange(3)), step_at(1, 2))
    spread = torch.cat(seen).view(4, 3, 10).std(dim=0).amax(dim=1)
    assert spread[0] < 1e-12 < 1e-3 < spread[1:].min()
    assert network.norm.num_batches_tracked == 1


class Applies(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, images):
        return self.function(images)


@pytest.mark.parametrize(
    "layer",
    [
        nn.Dropout(0.5),
        nn.Dropout(0.5, inplace=True),
        nn.Dropout2d(0.5),
        nn.AlphaDropout(0.5),
        StochasticDepth(0.5, "row"),
        Applies(lambda images: dropout(images, 0.5)),
    ],
)
def test_a_joint_pass_is_separate_passes_from_one_random_state(layer):
    network = nn.Sequential(
        nn.Conv2d(2, 2, 1), layer, nn.Conv2d(2, 2, 1), layer, nn.Flatten()
    ).double()
    views, separate = torch.randn(3, 8, 2, 2, 2).double(), []
    for view in views:
        torch.manual_seed(1)
        separate.append(network(view))
    state = torch.get_rng_state()
    torch.manual_seed(1)
    joint = joint_pass(network, list(views))
    assert torch.equal(torch.get_rng_state(), state)
    torch.testing.assert_close(list(joint), separate)
    gradients = (
        torch.autograd.grad(torch.stack(list(logits)).square().sum(), network[0].weight)
        for logits in (joint, separate)
    )
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("after", [nn.Identity(), nn.Dropout(0.5)])
def test_noise_that_cannot_be_shared_is_refused(after):
    network = nn.Sequential(Applies(lambda images: images + torch.randn_like(images)), after)
    with pytest.raises(InputError, match="cannot share"):
        joint_pass(network, [torch.ones(2, 3)] * 4)
