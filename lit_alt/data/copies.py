"""Finds identical images by their content, in time linear in the number of images."""

import torch
from torch import Tensor

from lit_alt.data.splits import Split


def image_keys(split: Split) -> list[int]:
    """Return a 63-bit key for each image. Images with the same pixels have the same key.

    A data set with random transforms is keyed by one fixed draw of them, which hides its copies.

    Example:
        >>> distinct = len(set(image_keys(data.splits.train)))
    """
    return split.pixel_keys


def copies_among(split: Split, *others: Split | None) -> Tensor:
    """Return a boolean mask, on the CPU, of the images of `split` that occur in any of `others`."""
    known = {key for other in others if other for key in image_keys(other)}
    return torch.tensor([key in known for key in image_keys(split)], dtype=torch.bool)


def first_copies(split: Split) -> Tensor:
    """Return for each image the first row with the same pixels: its own, unless it is a repeat."""
    first: dict[int, int] = {}
    rows = [first.setdefault(key, row) for row, key in enumerate(image_keys(split))]
    return torch.tensor(rows, dtype=torch.long)


def repeats_in(split: Split) -> Tensor:
    """Return a boolean mask of the images that have the pixels of an earlier one."""
    return first_copies(split) != torch.arange(len(split))
