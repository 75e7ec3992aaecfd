"""The square mask of DeVries and Taylor (2017), a batch at a time."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from lit_alt.errors import InputError, check_choice, check_range
from lit_alt.regularizers.base import Step

Masks = Literal["per_image", "per_batch"]


@dataclass(frozen=True)
class RandomCutout:
    """Masks normalised images at centres that are uniform over all pixels."""

    size: int | None
    masks: Masks

    def __post_init__(self) -> None:
        if self.size is not None:
            check_range("size", self.size, 1)
        check_choice("masks", self.masks, Masks)

    def __call__(self, images: Tensor, step: Step) -> Tensor:
        size = side_for(images, self.size)
        return mask_squares(images, draw_centres(images, step, self.masks), size)


def side_for(images: Tensor, size: int | None, key: str = "model.regularizer.size") -> int:
    """Return the side of the cutout: `size`, or by default half of the image's shorter side."""
    height, width = images.shape[-2:]
    default = max(min(height, width) // 2, 1)
    size = size or default
    if size >= 2 * max(height, width) - 1:
        raise InputError(
            f"A cutout of size {size} blanks the whole {height} × {width} image, wherever its "
            f"centre is. Lower {key}, such as to {default}."
        )
    return size


def draw_centres(images: Tensor, step: Step, masks: Masks) -> Tensor:
    """Draw a centre [row, column] for each image, or a single one for the batch."""
    height, width = images.shape[-2:]
    if masks == "per_image":
        pixel = step.randint(height * width, images)
    else:
        device = step.generator.device
        pixel = torch.randint(height * width, (1,), generator=step.generator, device=device)
    return torch.stack([pixel // width, pixel % width], dim=1).to(images.device)


def mask_squares(images: Tensor, centres: Tensor, size: int) -> Tensor:
    """Zero the rows and columns in [centre − size/2, centre + size/2), clipped at the border."""

    def covered(length: int, centre: Tensor) -> Tensor:
        offset = torch.arange(length, device=images.device) - (centre[:, None] - size // 2)
        return (offset >= 0) & (offset < size)

    rows = covered(images.shape[-2], centres[:, 0])
    columns = covered(images.shape[-1], centres[:, 1])
    # Multiplying keeps the channels-last layout, which masked_fill would drop.
    return images * ~(rows[:, None, :, None] & columns[:, None, None, :])
