"""Draws a run's splits from the whole sets: validation and reference images, subsets and noise."""

from dataclasses import dataclass
from typing import NamedTuple

import torch

from lit_alt.data.copies import copies_among, first_copies
from lit_alt.data.rules import FIRST_RULE, Reading
from lit_alt.data.splits import (
    Split,
    balanced_rows,
    is_unbalanced,
    other_rows,
    stratified_rows,
    with_label_noise,
)
from lit_alt.errors import InputError
from lit_alt.utils.seeding import seeded_generator


class WholeSets(NamedTuple):
    """The images as the data supplies them, which no seed changes. Each has its id."""

    train: Split
    test: Split
    val: Split | None = None
    unlabelled: Split | None = None
    test_is_supplied: bool = True  # Or else lit_alt has set it aside from the training images.

    def checksum(self) -> str:
        parts = self.train, self.test, self.unlabelled
        return "-".join(split.checksum() for split in parts if split)


@dataclass(frozen=True)
class Splits:
    """The images of a run. `labelled` is `train` itself, unless some labels are hidden."""

    train: Split
    labelled: Split
    val: Split
    test: Split
    reference: Split | None = None
    source: str = ""  # Checksums of the whole sets, which no seed changes.
    test_is_rebalanced: bool = False  # Whether `test` has other class shares than the whole set.
    left_out: Split | None = None  # Training images that are copies of supplied held-out ones.

    @property
    def heldout(self) -> Split:
        return self.val or self.test

    @property
    def seen(self) -> tuple[Split | None, ...]:
        """The splits that training sees, with or without their labels."""
        return self.train, self.reference


@dataclass(frozen=True)
class Draw:
    """The settings that choose a run's images. `ImageDataModule` describes them."""

    seed: int
    num_classes: int
    train_size: int | None
    test_size: int | None
    val_size: int
    labelled_size: int | None
    reference_size: int
    label_noise: float
    balance_train: bool
    keep_copies: bool
    is_own_data: bool  # The built-in data sets are always split as they were published.
    reading: Reading

    def splits_of(self, whole: WholeSets) -> Splits:
        rest, left_out = self._without_heldout_copies(whole)
        keeps_shares = self._keeps_shares(rest)
        val, rest = self._set_aside(rest, self.val_size, "val")
        val = whole.val or val
        reference, rest = self._set_aside(rest, self.reference_size, "reference")
        train = self._subset(rest, self.train_size, "train", keeps_shares)
        train, labelled = self._hide_and_corrupt_labels(train)
        test = self._subset(whole.test, self.test_size, "test")
        if whole.unlabelled:  # A held-out image is not trained on, even without its label.
            is_held_out = copies_among(whole.unlabelled, val, whole.test, reference)
            train = train.followed_by(whole.unlabelled.select(~is_held_out))
        rebalanced = len(test) < len(whole.test) and is_unbalanced(whole.test.labels)
        source = whole.checksum()
        return Splits(train, labelled, val, test, reference or None, source, rebalanced, left_out)

    def _without_heldout_copies(self, whole: WholeSets) -> tuple[Split, Split | None]:
        """Return the training images that may be used, and any that a supplied split holds too."""
        if self.keep_copies or not self.is_own_data:
            return whole.train, None
        train = whole.train.keyed()
        is_copy = copies_among(train, whole.val, whole.test if whole.test_is_supplied else None)
        if not (is_copy.any() and self.reading.corrects("copies left out")):
            return train, None
        kept = train.select(~is_copy)
        if emptied := set(train.labels.tolist()) - set(kept.labels.tolist()):
            shared = "pixels" if train.groups is None else "pixels or its group"
            raise InputError(
                f"Every training image of class number {min(emptied)} shares its {shared} with a "
                "validation or test image, so none is left to train on. Separate the splits, or "
                "set data.keep_copies to true and accept a flattered error."
            )
        return kept, train.select(is_copy)

    def _keeps_shares(self, train: Split) -> bool:
        """Whether `train_size` keeps the classes' proportions, and does not level them."""
        if not self.is_own_data or self.balance_train or self.train_size is None:
            return False
        is_subset = self.train_size < len(train)
        return is_subset and is_unbalanced(train.labels) and self.reading.corrects("class shares")

    def _hide_and_corrupt_labels(self, train: Split) -> tuple[Split, Split]:
        """Return the training split with any label noise, and its labelled part."""
        rows = self._rows(train, self.labelled_size, "labelled")
        if self.label_noise:  # After the subsets, so that they hold the same images without it.
            generator = seeded_generator(self.seed, "label noise")
            train = with_label_noise(train, self.label_noise, self.num_classes, generator)
        return train, train if rows is None else train.select(rows)

    def _set_aside(self, split: Split, size: int, name: str) -> tuple[Split, Split]:
        """Return `size` images in the classes' proportions, and the rest."""
        if size >= len(split):
            raise InputError(
                f"data.{name}_size is {size:,}, which leaves none of the "
                f"{len(split):,} training images. Lower it."
            )
        if not size:
            return split.select(torch.arange(0)), split
        together = self.is_own_data and self.reading.rule != FIRST_RULE
        first = first_copies(split) if together else None
        rows = stratified_rows(split.labels, size, seeded_generator(self.seed, name), first)
        aside, rest = split.select(rows), split.select(other_rows(rows, len(split)))
        if split.groups is not None and copies_among(aside, rest).any():
            raise InputError(
                f"data.{name}_size is {size:,}, and every group of data.group_column has more "
                "images than that. Raise it."
            )
        return aside, rest

    def _subset(
        self, split: Split, size: int | None, name: str, keeps_shares: bool = False
    ) -> Split:
        rows = self._rows(split, size, name, keeps_shares)
        return split if rows is None else split.select(rows)

    def _rows(
        self, split: Split, size: int | None, name: str, keeps_shares: bool = False
    ) -> torch.Tensor | None:
        """Choose the rows of a subset. None stands for all."""
        if size is None or size == len(split):
            return None
        if size > len(split):
            raise InputError(
                f"data.{name}_size is {size:,}, but there are only {len(split):,} images to "
                "choose from. Lower it, or leave it out to use them all."
            )
        choose = stratified_rows if keeps_shares else balanced_rows
        return choose(split.labels, size, seeded_generator(self.seed, name))
