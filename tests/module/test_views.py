import numpy as np
import pytest
import torch
from torch import nn

from lit_alt.errors import InputError
from lit_alt.module import Classifier
from lit_alt.regularizers import Standard

# For each setting, the weight of each shift. An image and its mirror image share it evenly.
SHIFTS = {"flip": {0: 1.0}, "flip_shift": {0: 0.5, -1: 0.25, 1: 0.25}}


@pytest.mark.parametrize("views", SHIFTS)
def test_the_logits_are_the_weighted_mean_over_the_views(views):
    network = nn.Sequential(nn.Flatten(), nn.Linear(2 * 4 * 5, 3), nn.Tanh())
    images = torch.randn(6, 2, 4, 5)
    padded = np.pad(images.numpy(), [(0, 0), (0, 0), (1, 1), (1, 1)], mode="reflect")
    expected = 0
    for shift, weight in SHIFTS[views].items():
        view = padded[:, :, 1 + shift : 5 + shift, 1 + shift : 6 + shift]
        for side in view, view[..., ::-1]:
            expected += weight / 2 * network(torch.tensor(side.copy()))
    torch.testing.assert_close(Classifier(network, Standard(), test_views=views)(images), expected)


def test_unknown_views_are_refused():
    with pytest.raises(InputError, match="plain or flip or flip_shift"):
        Classifier(nn.Linear(1, 1), Standard(), test_views="mirror")
