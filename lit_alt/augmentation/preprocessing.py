"""Crop, flip and normalisation, a batch at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import pad
from torchvision.transforms.v2.functional import resize

from lit_alt.sharding import Shard


@dataclass(frozen=True)
class Preprocessing:
    """How a data set's images are cropped, flipped, resized and normalised.

    Attributes:
        mean: Each channel's mean, for pixels from 0 to 255.
        std: Each channel's standard deviation, on the same scale.
        padding: The largest random shift of a training image, in pixels.
        flip: Whether training images are mirrored at random.
        resize: The side of the square to which images are scaled, after any crop and flip.
    """

    mean: tuple[float, ...]
    std: tuple[float, ...]
    padding: int
    flip: bool
    resize: int | None = field(default=None, kw_only=True)  # A subclass's fields keep their place.

    def normalize(self, images: Tensor, dtype: torch.dtype) -> Tensor:
        """Turn a batch of images into the network's input, with no augmentation."""
        if self.resize:
            wide = images.to(torch.promote_types(dtype, torch.float32))
            images = resize(wide, [self.resize, self.resize])
        mean, std = (_per_channel(values, images.device, dtype) for values in (self.mean, self.std))
        return (images.to(dtype) - mean) / std

    def augmenter(
        self, generator: torch.Generator, shard: Shard, dtype: torch.dtype
    ) -> Callable[[Tensor], Tensor]:
        """A function that gives each image a fresh random crop and flip, and normalises it.

        Called with `same_flip=True`, it repeats the flips of the call before.
        """
        flips: list[Tensor] = []
        offsets = 2 * self.padding + 1
        choices = offsets**2 * (2 if self.flip else 1)

        def sample(count: int) -> Tensor:
            return torch.randint(choices, (count,), generator=generator, device=generator.device)

        def augment(images: Tensor, same_flip: bool = False) -> Tensor:
            choice = shard.draw(sample, len(images)).to(images.device)
            top, left = choice // offsets % offsets, choice % offsets
            if not same_flip:
                flips[:] = [choice >= offsets**2]
            return self.normalize(crop_and_flip(images, self.padding, top, left, flips[0]), dtype)

        return augment


def channel_statistics(images: Tensor) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Each channel's mean and standard deviation over uint8 NHWC images, or 1 if it is constant."""
    levels, means, stds = torch.arange(256), [], []
    for channel in images.unbind(dim=-1):
        counts = channel.flatten().bincount(minlength=256)
        # In whole numbers, so that every machine gets the same answer.
        size, total, squares = (int((counts * levels**power).sum()) for power in range(3))
        means.append(total / size)
        stds.append(math.sqrt(size * squares - total**2) / size or 1.0)
    return tuple(means), tuple(stds)


def crop_and_flip(images: Tensor, padding: int, top: Tensor, left: Tensor, flip: Tensor) -> Tensor:
    """Pad with black, then take each image's window, mirrored or not, in one gather."""
    count, _, height, width = images.shape
    device = images.device
    across = torch.arange(width, device=device)
    rows = top[:, None] + torch.arange(height, device=device)
    columns = left[:, None] + torch.where(flip[:, None], width - 1 - across, across)

    padded = pad(images.permute(0, 2, 3, 1), (0, 0, padding, padding, padding, padding))
    image = torch.arange(count, device=device)[:, None, None]
    return padded[image, rows[:, :, None], columns[:, None, :]].permute(0, 3, 1, 2)


@cache
def _per_channel(values: tuple[float, ...], device: torch.device, dtype: torch.dtype) -> Tensor:
    # Cached, because a copy to the GPU at every step would wait for the step before. A tensor made
    # in inference mode could not be used in training later.
    with torch.inference_mode(False):
        return torch.tensor(values, device=device, dtype=dtype)[:, None, None]
