"""Labelled images, and seeded ways to choose among them."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from lit_alt.seeding import seeded_generator


@dataclass(frozen=True)
class Split:
    """uint8 images in NHWC order, with int64 labels."""

    images: Tensor
    labels: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    def select(self, rows: Tensor) -> Self:
        return type(self)(self.images[rows], self.labels[rows])

    def to(self, device: torch.device) -> Self:
        return type(self)(self.images.to(device), self.labels.to(device))

    def checksum(self) -> str:
        """Identifies the images, their labels and their order."""
        digest = hashlib.sha256()
        for tensor in self.images, self.labels:
            digest.update(tensor.cpu().contiguous().numpy().data)
        return digest.hexdigest()[:16]

    @cached_property
    def fingerprints(self) -> list[int]:
        """A hash of each image's pixels."""
        return [fingerprint(image) for image in self.images.cpu().contiguous().numpy()]

    def batch(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Images in NCHW order, which is a channels-last view of them, and labels."""
        return self.images[rows].permute(0, 3, 1, 2), self.labels[rows]


def fingerprint(pixels: np.ndarray) -> int:
    """Hash a contiguous array to 63 bits, which fit in an int64 tensor."""
    return int.from_bytes(hashlib.sha256(pixels.data).digest()[:8], "big") >> 1


def balanced_rows(labels: Tensor, size: int, generator: torch.Generator) -> Tensor:
    """`size` rows with the same number from each class, as far as each class lasts."""
    return _rows_in_turn(labels, size, generator, proportional=False)


def stratified_rows(labels: Tensor, size: int, generator: torch.Generator) -> Tensor:
    """`size` rows in which the classes keep their proportions, as an estimate of a mean needs."""
    return _rows_in_turn(labels, size, generator, proportional=True)


def share_of_each_class(labels: Tensor, fraction: float) -> Tensor:
    """A mask that no seed changes. A class of two or more has rows on both sides of it."""
    chosen = torch.zeros(len(labels), dtype=torch.bool)
    for label in labels.unique().tolist():
        rows = (labels == label).nonzero()[:, 0]
        count = min(max(round(len(rows) * fraction), 1), len(rows) - 1)
        order = torch.randperm(len(rows), generator=seeded_generator(0, "test share", label))
        chosen[rows[order[:count]]] = True
    return chosen


def other_rows(rows: Tensor, count: int) -> Tensor:
    """The numbers below `count` that are not in `rows`."""
    keep = torch.ones(count, dtype=torch.bool)
    keep[rows] = False
    return keep.nonzero()[:, 0]


def with_label_noise(
    split: Split, chance: float, classes: int, generator: torch.Generator
) -> Split:
    """Each label is drawn again with that chance, from all classes: it may come out the same."""
    redrawn = torch.rand(len(split), generator=generator) < chance
    random_labels = torch.randint(classes, (len(split),), generator=generator)
    return replace(split, labels=torch.where(redrawn, random_labels, split.labels))


def _rows_in_turn(
    labels: Tensor, size: int, generator: torch.Generator, proportional: bool
) -> Tensor:
    # Each class forms a shuffled queue, and the queues take turns. A smaller subset is therefore
    # part of every larger one from the same seed.
    shuffled = torch.randperm(len(labels), generator=generator)
    labels = labels.cpu()[shuffled]
    turn = torch.empty(len(labels), dtype=torch.float64)
    for label in labels.unique():
        members = labels == label
        place = torch.arange(int(members.sum()), dtype=torch.float64) + 0.5
        turn[members] = place / len(place) if proportional else place
    return shuffled[turn.argsort(stable=True)[:size]].sort().values
