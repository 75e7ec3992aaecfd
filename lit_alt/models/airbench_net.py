"""The network of Keller Jordan's airbench (2024), arXiv 2404.00498."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, unfold

from lit_alt.errors import InputError, check_range

SMALLEST_SIDE = 16
WHITENING_EPSILON = 5e-4


class AirbenchNet(nn.Module):
    """A whitening stem, three stages of two convolutions, a global maximum and a linear head.

    The stem's kernels and batch norm's scales are frozen. `fit` sets the kernels through
    `initialize_from`. In your own Trainer, call that before you build the `Classifier`.

    Args:
        num_classes: The number of logits.
        widths: The number of channels in each of the three stages.
        in_channels: The number of channels of an image, whose sides are at least 16 pixels.
    """

    def __init__(
        self, num_classes: int, widths: Sequence[int] = (64, 256, 256), in_channels: int = 3
    ) -> None:
        super().__init__()
        check_range("num_classes", num_classes, 2)
        check_range("in_channels", in_channels, 1)
        if len(widths) != 3 or min(widths) < 1:
            raise InputError(f"widths must be three numbers above 0, not {list(widths)}.")

        channels = 2 * (in_channels * 2 * 2)  # Each direction of a 2 × 2 patch, and its negative.
        self.stem = nn.Conv2d(in_channels, channels, 2)
        self.stem.weight.requires_grad_(False)
        self.activation = nn.GELU()
        self.stages = nn.Sequential(*map(_Stage, (channels, *widths), widths))
        self.head = nn.Linear(widths[-1], num_classes, bias=False)
        with torch.no_grad():
            self.head.weight /= self.head.weight.std()

    def forward(self, images: Tensor) -> Tensor:
        _check_size(images)
        maps = self.stages(self.activation(self.stem(images)))
        # Pooling keeps the place of each maximum. `amax` finds it again by comparing values, which
        # fails where compiling has rounded only one of the two to bfloat16.
        features = max_pool2d(maps, maps.shape[2:]).flatten(1)
        return self.head(features / self.head.in_features)

    @torch.no_grad()
    def initialize_from(self, images: Tensor) -> None:
        """Set the stem to whiten the 2 × 2 patches of these normalised training images."""
        _check_size(images)
        variances, directions = torch.linalg.eigh(_patch_covariance(images))
        kernels = (directions / (variances + WHITENING_EPSILON).sqrt()).T
        self.stem.weight.copy_(torch.cat([kernels, -kernels]).view(self.stem.weight.shape))


class _Stage(nn.Sequential):
    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.conv1 = _convolution(in_channels, channels)
        self.pool = nn.MaxPool2d(2)
        self.norm1 = _norm(channels)
        self.activation1 = nn.GELU()
        self.conv2 = _convolution(channels, channels)
        self.norm2 = _norm(channels)
        self.activation2 = nn.GELU()


def _convolution(in_channels: int, channels: int) -> nn.Conv2d:
    """A 3 × 3 convolution whose first outputs start as copies of its inputs."""
    layer = nn.Conv2d(in_channels, channels, 3, padding=1, bias=False)
    nn.init.dirac_(layer.weight[:in_channels])
    return layer


def _norm(channels: int) -> nn.BatchNorm2d:
    layer = nn.BatchNorm2d(channels, eps=1e-12, momentum=0.4)
    layer.weight.requires_grad_(False)
    return layer


def _patch_covariance(images: Tensor) -> Tensor:
    """The covariance of all 2 × 2 patches, in float64, summed over a few images at a time."""
    count, sums, products = 0, torch.tensor(0.0), torch.tensor(0.0)
    for part in images.split(100):
        patches = unfold(part.double(), 2).transpose(0, 1).flatten(1)
        count += patches.shape[1]
        sums, products = sums + patches.sum(dim=1), products + patches @ patches.T
    return products / count - torch.outer(sums, sums) / count**2


def _check_size(images: Tensor) -> None:
    height, width = images.shape[2:]
    if min(height, width) < SMALLEST_SIDE:
        raise InputError(
            f"AirbenchNet needs images of at least {SMALLEST_SIDE} pixels a side, not "
            f"{height} × {width}. Enlarge them: --data.resize {SMALLEST_SIDE}."
        )
