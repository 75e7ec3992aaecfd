import copy

import numpy as np
import pytest
import torch
from torch import nn

from lit_alt.data import Digits
from lit_alt.data.foreign import ForeignData
from lit_alt.models import WideResNet
from lit_alt.regularizers import VAT, DualCutout, Regularizer, Standard, VariationPenalty
from lit_alt.training.views_picture import IMAGES, TILE_PIXELS, sample_views
from tests.own_parts import Plain


class Inverting(Regularizer):
    """Gives the network the negative of each image, as the data normalises it."""

    def __init__(self, data):
        super().__init__()
        self.preprocessing = data.applied_preprocessing

    def forward(self, network, batch, step):
        network(self.preprocessing.normalize(255 - batch.images, torch.float32))


@pytest.fixture(scope="module")
def data():
    return Digits(train_size=20)


@pytest.fixture
def network():
    return WideResNet(10, 1, 10, in_channels=1, dropout=0.3).eval()


def tiles(picture):
    """By row and column, without the lines between them."""
    pixels, pitch = np.array(picture.convert("L"))[2:, 2:], TILE_PIXELS + 2
    return pixels.reshape(IMAGES, pitch, -1, pitch)[:, :-2, :, :-2].transpose(0, 2, 1, 3)


def test_it_shows_each_image_beside_what_any_method_makes_of_it(network, data):
    plain, views = tiles(sample_views(network, Inverting(data), data)).transpose(1, 0, 2, 3)
    assert np.array_equal(views, 255 - plain)
    training_images = data.splits.train.images[..., 0].tolist()
    assert all(tile[::8, ::8].tolist() in training_images for tile in plain)


@pytest.mark.parametrize(
    ("method", "views"), [(Standard, 1), (DualCutout, 2), (VAT, 4), (VariationPenalty, 4)]
)
def test_it_has_a_column_a_view_and_changes_nothing(network, data, method, views):
    weights, state = copy.deepcopy(network.state_dict()), torch.get_rng_state()
    assert tiles(sample_views(network, method(), data)).shape[1] == 1 + views
    torch.testing.assert_close(network.state_dict(), weights, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), state)
    assert not network.training


def test_a_failure_costs_only_the_picture(data):
    assert sample_views(nn.Linear(1, 1), Standard(), data) is None


def test_a_users_datamodule_is_shown_on_its_own_scale():
    data = ForeignData(Plain())
    data.prepare_data()
    network = nn.Sequential(nn.Flatten(), nn.LazyLinear(data.num_classes))
    plain = tiles(sample_views(network, Standard(), data))[:, 0]
    assert plain.min() < 64 < 192 < plain.max()
