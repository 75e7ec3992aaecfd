import pytest
import torch
from torch import nn

from lit_alt.errors import InputError
from lit_alt.module.views import with_views
from lit_alt.regularizers import features_of


class HeadDefinedFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(5, 3)
        self.body = nn.Sequential(nn.Flatten(), nn.Linear(16, 5), nn.Tanh())

    def forward(self, images):
        return self.head(self.body(images))


@pytest.mark.parametrize("views", ["plain", "flip_shift"])
def test_they_are_the_input_of_the_layer_that_runs_last(views):
    backbone, images = HeadDefinedFirst(), torch.rand(2, 1, 4, 4)
    network = with_views(backbone, views)
    logits, features = features_of(network, images)
    assert logits.equal(network(images))
    assert features.equal(backbone.body(images))
    assert features.requires_grad


def test_both_are_widened_under_autocast():
    with torch.autocast("cpu", torch.bfloat16):
        found = features_of(HeadDefinedFirst(), torch.rand(2, 16))
    assert [tensor.dtype for tensor in found] == [torch.float32] * 2


def test_they_are_found_within_a_compiled_loss():
    network, images = HeadDefinedFirst(), torch.rand(2, 16)
    network.compile(backend="eager")
    network(images)
    doubled = torch.compile(lambda: 2 * features_of(network, images)[1], backend="eager")
    assert doubled().equal(2 * network.body(images))


def test_a_network_without_a_linear_head_is_refused():
    with pytest.raises(InputError, match="Flatten does not end in an"):
        features_of(nn.Flatten(), torch.rand(2, 4))
