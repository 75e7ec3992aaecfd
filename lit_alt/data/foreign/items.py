"""Reads and checks the items of a user's map-style data set, each under a seed of its own."""

from typing import Any

import numpy as np
import torch
from lightning.pytorch.utilities.seed import isolate_rng
from torch import Tensor

from lit_alt.data.global_seed import seed_all
from lit_alt.data.splits import pixel_key
from lit_alt.errors import InputError, describe_fault
from lit_alt.utils.seeding import derive_seed

TRIAL_ITEMS = 128


def tensor_key(image: Tensor) -> int:
    return pixel_key(image.detach().to("cpu", torch.float32).contiguous().numpy())


class Items:
    """One loader's data set. Construction reads it through once, for its labels."""

    def __init__(self, dataset: Any, whose: str) -> None:
        self.dataset, self.whose = dataset, whose
        self.shape: tuple[int, ...] = ()
        self.labels: list[int] = []
        self.pixel_keys: list[int] = []
        self.blank: list[bool] = []
        if not len(dataset):
            raise InputError(f"{whose} has no images. Check the data's path and settings.")
        with isolate_rng(include_cuda=False):
            for row in range(len(dataset)):
                image, label = self._item(row, _fixed_seed(row))
                self.labels.append(label)
                self.pixel_keys.append(tensor_key(image))
                self.blank.append(bool((image == image[:, :1, :1]).all()))
        self.is_repeatable = self.reads_as_at_first()
        self.is_random = not self.reads_as_at_first(reseeded=True)

    def reads_as_at_first(self, reseeded: bool = False) -> bool:
        """Whether a sample of the items, read again, is the same as on construction."""
        with isolate_rng(include_cuda=False):
            for trial in range(TRIAL_ITEMS):
                row = trial * len(self.labels) // TRIAL_ITEMS
                image = self.draw(row, trial if reseeded else None)
                if tensor_key(image) != self.pixel_keys[row]:
                    return False
        return True

    def draw(self, row: int, seed: int | None = None) -> Tensor:
        """Read an item under a seed, or else its fixed one. This reseeds the global generators."""
        image, label = self._item(row, _fixed_seed(row) if seed is None else seed)
        if label != self.labels[row]:
            raise InputError(
                f"Item {row} of {self.whose} had label {self.labels[row]}, and now has {label}. "
                "An index must always give the same image and label."
            )
        return image

    def _item(self, row: int, seed: int) -> tuple[Tensor, int]:
        seed_all(seed)
        where = f"Item {row} of {self.whose}"
        try:
            item = self.dataset[row]
        except Exception as error:
            raise InputError(f"{where} cannot be read. {describe_fault(error)}.") from error
        if not isinstance(item, tuple | list) or len(item) != 2:
            raise InputError(f"{where} must be a pair: (image, label).")
        image, label = (
            torch.from_numpy(np.array(part))
            if isinstance(part, np.ndarray | np.number | int | float)
            else part
            for part in item
        )
        if not isinstance(image, Tensor) or not image.is_floating_point() or image.ndim != 3:
            raise InputError(
                f"{where} has {_describe(image)} as its image. It must be a float tensor of shape "
                "(channels, height, width), as from torchvision's ToTensor."
            )
        if not isinstance(label, Tensor) or label.is_floating_point() or label.numel() != 1:
            raise InputError(f"{where} has {_describe(label)} as its label. It must be one int.")
        self.shape = self.shape or tuple(image.shape)
        if image.shape != self.shape:
            raise InputError(
                f"{where} has shape {tuple(image.shape)}, and item 0 has {self.shape}. "
                "Resize or crop the images to one size."
            )
        # A copy, in case the data set fills the same buffer for the next item.
        return image.detach().to("cpu", torch.float32, copy=True), int(label)


def _fixed_seed(row: int) -> int:
    return derive_seed(0, "fixed draw", row)


def _describe(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"{value.dtype} of shape {tuple(value.shape)}"
    return f"a {type(value).__name__}"
