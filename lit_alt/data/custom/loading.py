"""Turns the listings of a user's data into its whole training, validation and test sets."""

import logging
import os
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import torch
from torch import Tensor

from lit_alt.data.copies import copies_among
from lit_alt.data.custom.classes import (
    class_numbers,
    scored_labels,
    training_classes,
    training_labels,
)
from lit_alt.data.custom.columns import first_column
from lit_alt.data.custom.decoding import Decoded, load, require_room, to_grey
from lit_alt.data.custom.depth import FULL_WHITE, Depth
from lit_alt.data.custom.groups import group_keys, has_groups, refuse_unsettled_ids
from lit_alt.data.custom.listing import Choices, Listings
from lit_alt.data.custom.names import readable_path, some_of
from lit_alt.data.custom.sides import tested_images
from lit_alt.data.drawing import WholeSets
from lit_alt.data.rules import FIRST_RULE
from lit_alt.data.splits import NO_LABEL, Split
from lit_alt.errors import InputError, check_range

log = logging.getLogger(__name__)

SMALLEST_IMAGE_SIZE = 8  # Batch norm needs more than one pixel after a WideResNet's two strides.
LARGEST_IMAGE_SIZE = 768
LESS_MEMORY = "Lower data.image_size, or keep fewer images under data.root."
STATE_WHITE = "Set data.white_level to the level of white, such as 4095 for 12-bit data."


@dataclass(frozen=True)
class Loaded:
    """A user's data in memory."""

    class_names: list[str]
    order_is_stated: bool
    whole: WholeSets
    files: dict[str, list[str]]  # For "train", "val" and "test": the file that has each id.
    copy_names: dict[int, list[str]]  # The files of each picture that several hold, by its key.
    unused_columns: list[str]
    white_level: int | None  # None if no image has 16 bits.


@dataclass(frozen=True)
class Loader:
    """Reads the images of `listings`. `Custom` describes the settings."""

    root: Path
    listings: Listings
    choices: Choices
    image_size: int
    test_fraction: float
    val_size: int
    reference_size: int

    def load(self) -> Loaded:
        classes, labels = self._labels()
        depth = Depth(self.choices.white_level, self.choices.reading, STATE_WHITE)
        decoded = self._decode(labels, depth)
        everything = self._with_groups(decoded, labels)
        rows = self._rows_of_sets(everything, labels)
        everything = _grey_if_colourless(everything, rows["train"]).keyed()
        ids = torch.empty(len(everything), dtype=torch.long)
        for chosen in rows.values():
            ids[chosen] = torch.arange(len(chosen))
        whole = _whole_sets(everything.with_facts(ids=ids), rows, "test" in labels)

        files = within(self.root, decoded.names)
        by_key = defaultdict(list)
        for key, name in zip(everything.pixel_keys, decoded.names, strict=True):
            by_key[key].append(name)
        titles = dict.fromkeys(title for split in labels for title in self.listings[split].columns)
        group_title = first_column(list(titles), [self.choices.group_column or ""])
        return Loaded(
            class_names=classes,
            order_is_stated=bool(self.choices.classes) or self.listings["train"].order_is_stated,
            whole=whole,
            files={name: [files[row] for row in chosen.tolist()] for name, chosen in rows.items()},
            copy_names={key: names for key, names in by_key.items() if len(names) > 1},
            unused_columns=[title for title in titles if title != group_title],
            white_level=depth.white_level or (FULL_WHITE if depth.peaks else None),
        )

    def _labels(self) -> tuple[list[str], dict[str, Tensor]]:
        """Return the classes, and the class numbers of each split that will be used."""
        listings, choices = self.listings, self.choices
        if "train" not in listings:
            found = " and a ".join(listings)
            raise InputError(f"{self.root} has a {found} split, but no train split. Add one.")
        classes, are_given = training_classes(listings, choices), bool(choices.classes)
        labels = {"train": training_labels(listings["train"], classes, are_given)}
        if choices.reading.rule == FIRST_RULE:
            self._refuse_misreading(classes)
        elif "unlabelled" in listings:  # The first rule left these out.
            labels["unlabelled"] = class_numbers(listings["unlabelled"], classes, are_given)
        for split in "val", "test":
            if split in listings:
                numbers = scored_labels(listings[split], classes, are_given)
                if numbers is not None:
                    labels[split] = numbers
        if "val" in labels and self.val_size:
            raise InputError(
                f"data.val_size is {self.val_size:,}, but {listings['val'].where} is the "
                "validation split already. Leave out one of them."
            )
        if "test" not in labels or self.val_size or self.reference_size:
            refuse_unsettled_ids(listings["train"], choices)
        return classes, labels

    def _refuse_misreading(self, classes: list[str]) -> None:
        train = self.listings["train"]
        fault = train.misreading
        if not fault and (marks := [name for name in train.classes if name not in classes]):
            fault = f"it took {some_of(marks)} for a class"
        if fault:
            raise InputError(
                f"The stored run is from a version that misread {self.root}: {fault}. That "
                "has been corrected, so train again with another --run_dir."
            )

    def _decode(self, labels: dict[str, Tensor], depth: Depth) -> Decoded:
        # All splits at once, so that one attempt names every unreadable file.
        count, grey = sum(map(len, labels.values())), (self.image_size, self.image_size, 1)
        require_room(count, grey, LESS_MEMORY)
        if self.choices.reading.rule != FIRST_RULE:
            check_range("data.image_size", self.image_size, SMALLEST_IMAGE_SIZE, LARGEST_IMAGE_SIZE)
        pictures = chain.from_iterable(self.listings[split].pictures() for split in labels)
        return load(pictures, count, grey, depth, colour_remedy=LESS_MEMORY)

    def _with_groups(self, decoded: Decoded, labels: dict[str, Tensor]) -> Split:
        """Return all images as one split, which knows their origins and any groups."""
        everything = Split(decoded.images, torch.cat(list(labels.values())))
        if self.choices.group_column and has_groups(self.choices):
            origins = decoded.origins.split([len(numbers) for numbers in labels.values()])
            groups = [
                group_keys(self.listings[split], numbers, own.tolist(), self.choices.group_column)
                for (split, numbers), own in zip(labels.items(), origins, strict=True)
            ]
            everything = everything.with_facts(groups=torch.cat(groups))
        return everything.with_facts(origins=decoded.origins)

    def _rows_of_sets(self, everything: Split, labels: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return the rows of "train", with the unlabelled ones, of "test" and of any "val"."""
        sizes = [len(numbers) for numbers in labels.values()]
        rows = dict(zip(labels, torch.arange(len(everything)).split(sizes), strict=True))
        if "test" not in rows:
            labelled = rows["train"][labels["train"] != NO_LABEL]
            val = everything.select(rows["val"]) if "val" in rows else None
            rows["test"] = labelled[self._choose_test_images(everything.select(labelled), val)]
            rows["train"] = rows["train"][~torch.isin(rows["train"], rows["test"])]
        if "unlabelled" in rows:
            rows["train"] = torch.cat([rows["train"], rows.pop("unlabelled")])
        return rows

    def _choose_test_images(self, split: Split, val: Split | None) -> Tensor:
        tested = tested_images(split, self.test_fraction, self.choices.reading)
        if split.groups is not None:
            tested &= ~copies_among(split, val)
        if not tested.any():
            unit = "image" if split.groups is None else "group"
            raise InputError(
                f"Each class under {self.root} has one {unit}, so none is left to test on. "
                "Add more."
            )
        log.info(
            f"{self.root} has no test split, so {int(tested.sum()):,} of its {len(split):,} "
            "training images are set aside as one."
        )
        return tested


def within(place: Path, names: list[str]) -> list[str]:
    """Spell pictures' names as paths from `place`, or from its folder if it is a file."""
    folder = place if place.is_dir() else place.parent
    prefix = readable_path(f"{folder}{os.sep}") if folder.parts else ""
    return [name.replace(prefix, "", 1).replace(os.sep, "/") for name in names]


def _grey_if_colourless(everything: Split, trained_on: Tensor) -> Split:
    images = everything.images
    in_colour = ((images[row] != images[row, ..., :1]).any() for row in trained_on.tolist())
    if images.shape[-1] == 1 or any(in_colour):
        return everything
    return replace(everything, images=torch.from_numpy(to_grey(images.numpy())))


def _whole_sets(everything: Split, rows: dict[str, Tensor], test_is_supplied: bool) -> WholeSets:
    has_label = everything.labels[rows["train"]] != NO_LABEL
    train = everything.select(rows["train"][has_label])
    unlabelled = everything.select(rows["train"][~has_label]) or None
    if unlabelled:
        log.warning(f"{len(unlabelled):,} images have no label. Only a consistency term uses them.")
    test = everything.select(rows["test"])
    val = everything.select(rows["val"]) if "val" in rows else None
    if test.groups is not None and (shared := int(copies_among(test, val).sum())):
        raise InputError(
            f"{shared:,} test images share a group of data.group_column, or their pixels, with "
            "validation images. Put each group in one split."
        )
    return WholeSets(train, test, val, unlabelled, test_is_supplied)
