"""Crop, flip and normalisation, a batch at a time."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import pad
from torchvision.transforms.v2.functional import resize

from lit_alt.sharding import Shard

PadMode = Literal["zeros", "reflect"]
FlipOrder = Literal["random", "alternating"]


@dataclass(frozen=True)
class Preprocessing:
    """How a data set's images are cropped, flipped, resized and normalised.

    Attributes:
        mean: Each channel's mean, for pixels from 0 to 255.
        std: Each channel's standard deviation, on the same scale.
        padding: The largest random shift of a training image, in pixels.
        flip: Whether training images are mirrored at random.
        resize: The side of the square to which images are scaled, after any crop and flip.
        pad_mode: What a shift brings in: "zeros" is black, and "reflect" the image's mirror image.
        flip_order: "random" draws each flip afresh. "alternating" reverses it in every epoch.
    """

    mean: tuple[float, ...]
    std: tuple[float, ...]
    padding: int
    flip: bool
    _: KW_ONLY  # A subclass's fields keep their place.
    resize: int | None = None
    pad_mode: PadMode = "zeros"
    flip_order: FlipOrder = "random"

    def normalize(self, images: Tensor, dtype: torch.dtype) -> Tensor:
        """Turn a batch of images into the network's input, with no augmentation."""
        if self.resize:
            # Not `promote_types`, which PyTorch 2.6 cannot export.
            wide = images.double() if dtype == torch.float64 else images.float()
            images = resize(wide, [self.resize, self.resize])
        mean, std = (_per_channel(values, images.device, dtype) for values in (self.mean, self.std))
        return (images.to(dtype) - mean).div_(std)

    def augmenter(
        self, generator: torch.Generator, shard: Shard, dtype: torch.dtype
    ) -> Callable[[Tensor], Tensor]:
        """Return a function that gives each image a fresh random crop and flip, and normalises it.

        Called with `same_flip=True`, it repeats the flips of the call before. Called with `flips`,
        it mirrors the images of that mask.
        """
        mirrored: Tensor | None = None
        offsets = 2 * self.padding + 1
        choices = offsets**2 * (2 if self.flip else 1)

        def sample(count: int) -> Tensor:
            return torch.randint(choices, (count,), generator=generator, device=generator.device)

        def augment(images: Tensor, same_flip: bool = False, flips: Tensor | None = None) -> Tensor:
            nonlocal mirrored
            choice = shard.draw(sample, len(images)).to(images.device)
            top, left = choice // offsets % offsets, choice % offsets
            if mirrored is None or not same_flip:
                mirrored = choice >= offsets**2 if flips is None else flips
            views = crop_and_flip(images, self.padding, top, left, mirrored, self.pad_mode)
            return self.normalize(views, dtype)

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


def crop_and_flip(
    images: Tensor, padding: int, top: Tensor, left: Tensor, flip: Tensor, mode: PadMode = "zeros"
) -> Tensor:
    """Take each image's window of the padded image, mirrored or not. It is channels-last."""
    count, channels, height, width = images.shape
    device, pixels = images.device, images.permute(0, 2, 3, 1)
    across = torch.arange(width, device=device)
    rows = top[:, None] + torch.arange(height, device=device)
    columns = left[:, None] + torch.where(flip[:, None], width - 1 - across, across)
    if mode == "reflect":
        rows, columns = _reflected(rows - padding, height), _reflected(columns - padding, width)
    else:
        pixels = pad(pixels, (0, 0, padding, padding, padding, padding))

    # Whole rows first, then places within them: on a CPU, four times as quick as one gather.
    first_rows = torch.arange(count, device=device)[:, None] * pixels.shape[1]
    lines = pixels.flatten(2).flatten(0, 1).index_select(0, (first_rows + rows).flatten())
    places = (columns[:, :, None] * channels + torch.arange(channels, device=device)).flatten(1)
    windows = lines.unflatten(0, (count, height)).gather(2, places[:, None].expand(-1, height, -1))
    return windows.unflatten(2, (width, channels)).permute(0, 3, 1, 2)


def _reflected(places: Tensor, side: int) -> Tensor:
    """Mirror places that lie beyond the first or the last pixel in that pixel."""
    last = side - 1
    return last - (last - places.abs()).abs()


@cache
def _per_channel(values: tuple[float, ...], device: torch.device, dtype: torch.dtype) -> Tensor:
    # Cached, because a copy to the GPU at every step would wait for the step before. A tensor made
    # in inference mode could not be used in training later.
    with torch.inference_mode(False):
        return torch.tensor(values, device=device, dtype=dtype)[:, None, None]
