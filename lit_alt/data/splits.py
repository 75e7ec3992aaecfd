"""Labelled images, and seeded ways to choose among them."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from lit_alt.utils.seeding import seeded_generator

NO_LABEL = -1
# Class counts that equal shares would give less often than this count as unbalanced.
BALANCE_P_VALUE = 0.001


@dataclass(frozen=True)
class Split:
    """uint8 images in NHWC order, with int64 labels.

    `facts` holds further tensors with a row for each image, which follow it into every subset.
    """

    images: Tensor
    labels: Tensor
    facts: Mapping[str, Tensor] = field(default_factory=dict, kw_only=True)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def ids(self) -> Tensor:
        """Each image's place in the whole set that it came from."""
        if "ids" in self.facts:
            return self.facts["ids"]
        return torch.arange(len(self), device=self.labels.device)

    @property
    def clean_labels(self) -> Tensor:
        """The labels before any label noise."""
        return self.facts.get("clean_labels", self.labels)

    @property
    def groups(self) -> Tensor | None:
        """A key for each image's group, if images are grouped, as by patient."""
        return self.facts.get("groups")

    def with_facts(self, **facts: Tensor) -> Self:
        return replace(self, facts={**self.facts, **facts})

    def numbered(self) -> Self:
        """Return the images as a whole set, whose ids count from 0."""
        return self.with_facts(ids=torch.arange(len(self)))

    def keyed(self) -> Self:
        """Return the images with their keys as a fact, so that no subset hashes them again."""
        return self.with_facts(keys=torch.tensor(self.pixel_keys, dtype=torch.long))

    def select(self, rows: Tensor) -> Self:
        facts = {name: values[rows] for name, values in self.facts.items()}
        images = self.images[rows.to(self.images.device)]
        return replace(self, images=images, labels=self.labels[rows], facts=facts)

    def followed_by(self, other: "Split") -> "Split":
        """Join two splits. `other` has the same facts, except that it need have no label noise."""
        theirs = {"clean_labels": other.labels, **other.facts}
        facts = {name: torch.cat([values, theirs[name]]) for name, values in self.facts.items()}
        images, labels = (self.images, other.images), (self.labels, other.labels)
        return Split(torch.cat(images), torch.cat(labels), facts=facts)

    def to(self, device: torch.device) -> Self:
        facts = {name: values.to(device) for name, values in self.facts.items()}
        labels = self.labels.to(device)
        return replace(self, images=self._images_on(device), labels=labels, facts=facts)

    def _images_on(self, device: torch.device) -> Tensor:
        return self.images.to(device)

    def checksum(self) -> str:
        """Identifies the images, their labels and their order."""
        digest = hashlib.sha256()
        for tensor in self.images, self.labels:
            digest.update(tensor.cpu().contiguous().numpy().data)
        return digest.hexdigest()[:16]

    @cached_property
    def pixel_keys(self) -> list[int]:
        """A hash of each image's pixels."""
        if "keys" in self.facts:
            return self.facts["keys"].tolist()
        return [pixel_key(image) for image in self.images.cpu().contiguous().numpy()]

    @property
    def blank(self) -> Tensor:
        return blank_images(self.images)

    def batch(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Images in NCHW order, which is a channels-last view of them, and labels."""
        images = self.images.index_select(0, rows.to(self.images.device))
        return images.permute(0, 3, 1, 2), self.labels[rows]


def pixel_key(pixels: np.ndarray) -> int:
    """Hash a contiguous array to 63 bits, which fit in an int64 tensor."""
    return int.from_bytes(hashlib.sha256(pixels.data).digest()[:8], "big") >> 1


def blank_images(images: Tensor) -> Tensor:
    """Return a mask of the NHWC images whose pixels all have the same colour."""
    rows, channels = images.cpu().flatten(1).numpy(), images.shape[-1]
    parts = np.array_split(rows, rows.size // 2**24 + 1)
    return torch.cat([torch.tensor((p[:, channels:] == p[:, :-channels]).all(1)) for p in parts])


def is_unbalanced(labels: Tensor) -> bool:
    """Whether a χ² test rejects equal shares for the classes that are present."""
    counts = labels[labels != NO_LABEL].unique(return_counts=True)[1].cpu().double()
    statistic = ((counts - counts.mean()).square() / counts.mean()).sum()
    p_value = torch.special.gammaincc(counts.new_tensor((len(counts) - 1) / 2), statistic / 2)
    return len(counts) > 1 and bool(p_value < BALANCE_P_VALUE)


def balanced_rows(labels: Tensor, size: int, generator: torch.Generator) -> Tensor:
    """`size` rows with the same number from each class, as far as each class lasts."""
    return _in_turn(labels, generator, proportional=False)[:size].sort().values


def stratified_rows(
    labels: Tensor, size: int, generator: torch.Generator, first: Tensor | None = None
) -> Tensor:
    """`size` rows in which the classes keep their proportions, as an estimate of a mean needs.

    `first` gives each image's first copy. With it, copies are chosen together, or not at all,
    so the rows may fall a little short of `size`.
    """
    order = _in_turn(labels, generator, proportional=True)
    if first is not None:
        chosen = _whole_groups(order, size, first.bincount(minlength=len(first)))
        if chosen:
            return torch.isin(first, torch.tensor(chosen)).nonzero()[:, 0]
    return order[:size].sort().values


def share_of_each_class(labels: Tensor, fraction: float, first: Tensor | None = None) -> Tensor:
    """Return a mask that no seed changes, with the same share of the rows of each class.

    A class of two or more has rows on both sides of it.

    `first` gives each image's first copy. With it, copies stay on one side, unless no class has
    two different images.
    """
    groups = torch.arange(len(labels)) if first is None else first
    sizes, chosen = groups.bincount(minlength=len(labels)), []
    for label in labels.unique().tolist():
        rows = (labels == label).nonzero()[:, 0]
        smallest = int(sizes[groups[rows]].min())
        count = min(max(round(len(rows) * fraction), smallest), len(rows) - 1)
        order = torch.randperm(len(rows), generator=seeded_generator(0, "test share", label))
        chosen += _whole_groups(rows[order], count, sizes)
    if first is not None and not chosen:
        return share_of_each_class(labels, fraction)
    return torch.isin(groups, torch.tensor(chosen, dtype=torch.long))


def other_rows(rows: Tensor, count: int) -> Tensor:
    """The numbers below `count` that are not in `rows`."""
    keep = torch.ones(count, dtype=torch.bool)
    keep[rows] = False
    return keep.nonzero()[:, 0]


def with_label_noise(
    split: Split, chance: float, classes: int, generator: torch.Generator
) -> Split:
    """Redraw each label with that chance, from all classes, so it may come out the same."""
    redrawn = torch.rand(len(split), generator=generator) < chance
    random_labels = torch.randint(classes, (len(split),), generator=generator)
    noisy = replace(split, labels=torch.where(redrawn, random_labels, split.labels))
    return noisy.with_facts(clean_labels=split.clean_labels)


def _whole_groups(order: Tensor, room: int, sizes: Tensor) -> list[int]:
    """Take groups of copies in order while they fit. A group's size is at its first row, else 0."""
    chosen = []
    for row, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        if 0 < size <= room:
            chosen.append(row)
            room -= size
    return chosen


def _in_turn(labels: Tensor, generator: torch.Generator, proportional: bool) -> Tensor:
    # Each class forms a shuffled queue, and the queues take turns. A smaller subset is therefore
    # part of every larger one from the same seed.
    shuffled = torch.randperm(len(labels), generator=generator)
    labels = labels.cpu()[shuffled]
    turn = torch.empty(len(labels), dtype=torch.float64)
    for label in labels.unique():
        members = labels == label
        place = torch.arange(int(members.sum()), dtype=torch.float64) + 0.5
        turn[members] = place / len(place) if proportional else place
    return shuffled[turn.argsort(stable=True)]
