"""Sets of images, ready for the network, that can be read in any order."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.loaders import CPU_PASS_SIZE, batch_size_for
from lit_alt.data.splits import Split, balanced_rows, stratified_rows
from lit_alt.utils.seeding import seeded_generator

ACCELERATOR_PASS_SIZE = 500

Batches = Iterator[tuple[Tensor, Tensor]]


class Images(ABC):
    """Labelled images to measure a network on.

    Subsets ignore the run's seed, so that all runs on the same data are measured alike.
    """

    batch_size: int
    were_trained_on = False  # True of held-out images that are all copies of training images.

    @property
    @abstractmethod
    def classes(self) -> Tensor:
        """A number for each image, on the CPU, that is equal within a class."""

    @abstractmethod
    def batches(self, rows: Tensor) -> Batches:
        """Those images and their labels, on the network's device."""

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def black(self) -> Tensor | int:
        """What a shifted image is padded with."""
        return 0

    @cached_property
    def example(self) -> Tensor:
        """The first image, as a batch of one."""
        ((image, _),) = self.batches(torch.zeros(1, dtype=torch.long))
        return image

    def proportional_rows(self, size: int) -> Tensor:
        return stratified_rows(self.classes, size, seeded_generator(0, "bound sample"))

    def balanced_rows(self, size: int) -> Tensor:
        return balanced_rows(self.classes, size, seeded_generator(0, "variation sample"))


@dataclass
class SplitImages(Images):
    """A split of one of lit_alt's DataModules, normalised and not augmented."""

    split: Split
    data: ImageDataModule
    device: torch.device
    dtype: torch.dtype

    def __post_init__(self) -> None:
        self.batch_size = pass_size(self.device, self.data.normalised_shape)

    @classmethod
    def for_module(cls, split: Split, data: ImageDataModule, module: Any) -> Self:
        """Prepare a split with the device and the number type of a LightningModule."""
        return cls(split, data, module.device, module.dtype)

    @classmethod
    def of_both_sides(cls, data: ImageDataModule, module: Any) -> tuple[Self, Self]:
        """Prepare the labelled training images and the held-out images."""
        train, heldout = data.splits.labelled, data.splits.heldout
        return cls.for_module(train, data, module), cls.for_module(heldout, data, module)

    @property
    def classes(self) -> Tensor:
        return self.split.labels

    @cached_property
    def black(self) -> Tensor:
        image, _ = self.split.batch(torch.zeros(1, dtype=torch.long))
        return self._normalize(torch.zeros_like(image))[:, :, :1, :1]

    def batches(self, rows: Tensor) -> Batches:
        for some in in_batches(rows, self.batch_size):
            images, labels = self.split.batch(some)
            yield self._normalize(images), labels.to(self.device)

    def _normalize(self, images: Tensor) -> Tensor:
        return self.data.applied_preprocessing.normalize(images.to(self.device), self.dtype)


def pass_size(device: torch.device, shape: Sequence[int]) -> int:
    """Return how many images go through a network at once. `shape` ends in height and width."""
    return batch_size_for(CPU_PASS_SIZE if device.type == "cpu" else ACCELERATOR_PASS_SIZE, shape)


def in_batches(rows: Tensor, size: int) -> tuple[Tensor, ...]:
    """Cut rows into batches. Unlike `split`, this gives no batch for no rows."""
    return rows.split(size) if len(rows) else ()
