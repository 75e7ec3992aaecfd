"""Reads further images for a trained run, with its classes, image size, channels and white."""

from pathlib import Path

import torch
from torch import Tensor

from lit_alt.data.benchmarks import CIFAR10, CIFAR100
from lit_alt.data.custom.classes import class_numbers, scored_labels
from lit_alt.data.custom.decoding import Decoded, load, require_room
from lit_alt.data.custom.depth import Depth
from lit_alt.data.custom.folders import files_under, list_unlabelled
from lit_alt.data.custom.layouts import TABLES, list_data
from lit_alt.data.custom.listing import Choices, Listing
from lit_alt.data.custom.loading import within
from lit_alt.data.description import Description
from lit_alt.data.rules import Reading
from lit_alt.data.splits import Split
from lit_alt.errors import InputError

STRETCH = "This run was trained on 8-bit images. Stretch these to their full range."


def read_labelled(place: Path, trained: Description, label_column: str | None = None) -> Split:
    """Read labelled images with a trained run's classes, image size and channels.

    `place` may have any layout that `Custom` reads. If it has splits, the test split is taken.

    Example:
        >>> split = read_labelled(Path("new_photos"), description)
    """
    if place.is_dir() and not any(
        path.suffix.lower() in (*TABLES, ".parquet") for path in files_under(place)
    ):
        label_column = None  # It was the column of the run's own tables.
    choices = Choices(label_column, classes=trained.class_names, white_level=trained.white_level)
    listings = list_data(place, choices, "--images")
    listings.pop("unlabelled", None)
    if "test" not in listings and len(listings) != 1:
        raise InputError(f"{place} has no test split. Give --images the folder of one split.")
    listing = listings.get("test") or next(iter(listings.values()))
    if found := read_scored(listing, trained):
        return found[1]
    raise InputError(f"{listing.where} has no labels. predict --images labels such images.")


def read_unlabelled(place: Path, trained: Description) -> tuple[list[str], Split]:
    """Return the names and the images, all labelled 0, of a folder or of one file."""
    if not place.exists():
        raise InputError(f"There is no {place}. Give --images a folder of images.")
    listing = list_unlabelled(place)
    if not listing.paths:
        raise InputError(f"There are no images under {place}. Give --images a folder of images.")
    labels = torch.zeros_like(class_numbers(listing, trained.class_names))
    decoded = _decode(listing, trained)
    return within(place, decoded.names), _split(decoded, labels)


def read_scored(
    listing: Listing, trained: Description, by_number: bool = False
) -> tuple[list[str], Split] | None:
    """Return the names and the images of a split, or None if it has no labels."""
    # Only where the classes' order is published can a number stand for a name.
    is_published = tuple(trained.class_names) in (CIFAR10.class_names, CIFAR100.class_names)
    labels = scored_labels(listing, trained.class_names, by_number or is_published)
    if labels is None:
        return None
    decoded = _decode(listing, trained)
    return decoded.names, _split(decoded, labels)


def _decode(listing: Listing, trained: Description) -> Decoded:
    if trained.in_channels not in (1, 3):
        raise InputError(
            f"This run takes images of {trained.in_channels} channels, and image files have 1 or "
            "3. Leave out --images, and give them through its DataModule."
        )
    require_room(len(listing.labels), trained.image_shape, "Take them a subfolder at a time.")
    depth = Depth(trained.white_level, Reading(trained.split_rule), STRETCH)
    return load(listing.pictures(), len(listing.labels), trained.image_shape, depth)


def _split(decoded: Decoded, labels: Tensor) -> Split:
    return Split(decoded.images, labels).with_facts(origins=decoded.origins)
