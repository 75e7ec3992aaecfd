"""Averages a network's logits over fixed views of each image."""

from collections.abc import Callable
from typing import Literal

from torch import Tensor, nn
from torch.nn.functional import pad

Views = Literal["plain", "flip", "flip_shift"]


def average_over_views(network: Callable[[Tensor], Tensor], images: Tensor, views: Views) -> Tensor:
    """Return the logits of normalised images, as `model.test_views` defines them.

    "flip" averages an image and its mirror image. "flip_shift" gives those half of the weight, and
    the other half to the same two views of the image shifted by a pixel each way on its diagonal.
    The first call of the network is always on the images as they are.
    """
    if views == "plain":
        return network(images)

    def mirrored(view: Tensor) -> Tensor:
        return (network(view) + network(view.flip(-1))) / 2

    centred = mirrored(images)
    if views == "flip":
        return centred
    padded = pad(images, (1, 1, 1, 1), mode="reflect")
    shifted = (mirrored(padded[..., :-2, :-2]) + mirrored(padded[..., 2:, 2:])) / 2
    return (centred + shifted) / 2


class AveragedViews(nn.Module):
    """A backbone with its test views, for use without Lightning."""

    def __init__(self, backbone: nn.Module, views: Views) -> None:
        super().__init__()
        self.backbone, self.views = backbone, views

    def forward(self, images: Tensor) -> Tensor:
        return average_over_views(self.backbone, images, self.views)


def with_views(backbone: nn.Module, views: Views) -> nn.Module:
    """Return a module that computes a run's logits: for "plain", the backbone itself."""
    return backbone if views == "plain" else AveragedViews(backbone, views)
