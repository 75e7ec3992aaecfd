"""The DataModule for the user's own images, and their reading for a run that has been trained."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lit_alt.augmentation.preprocessing import Preprocessing, channel_statistics
from lit_alt.data.copies import first_copies
from lit_alt.data.custom.decoding import WHY_BLANK, load, require_room, to_grey
from lit_alt.data.custom.folders import files_under, is_image, list_folders, list_unlabelled
from lit_alt.data.custom.label_files import LabelFiles
from lit_alt.data.custom.listing import (
    Listing,
    Listings,
    class_numbers,
    readable_path,
    scored_labels,
    some_of,
    training_classes,
)
from lit_alt.data.custom.packed import list_arrays, list_shards
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.description import Description, EvaluationImages
from lit_alt.data.drawing import WholeSets
from lit_alt.data.rules import FIRST_RULE
from lit_alt.data.splits import NO_LABEL, Split, blank_images, share_of_each_class
from lit_alt.errors import InputError, check_range

log = logging.getLogger(__name__)

SMALLEST_IMAGE_SIZE = 8  # Batch norm needs more than one pixel after a WideResNet's two strides.
LARGEST_IMAGE_SIZE = 768
LESS_MEMORY = "Lower data.image_size, or keep fewer images under data.root."
CHOICES = (
    "Point data.root at class folders of images, images with a CSV file of labels, "
    "Parquet shards or an .npz file."
)


class NoTestSplit(InputError):
    """data.root holds neither a test split nor the data of the stored run."""


@dataclass(frozen=True)
class _Loaded:
    class_names: list[str]
    splits: dict[str, Split]  # "train", "test" and, if there are such images, "val", "unlabelled".
    copy_names: dict[int, list[str]]
    names: dict[str, list[str]]
    has_test: bool


class Custom(ImageDataModule):
    """Your own images: class folders, a CSV file of labels, Parquet shards or an .npz file.

    They are read when they are first needed.

    Args:
        root: The folder that holds them, or the file.
        image_size: The side of the square to which each whole image is scaled, in pixels.
        flip: Whether to mirror training images at random. Right for photos, wrong for writing.
        padding: The largest random shift of a training image. None is an eighth of `image_size`.
        test_fraction: The share of each class to test on, if the data has no test split. These
            images are the same for every seed.
        label_column: The column of a CSV file or of Parquet shards that holds the labels. None
            is the one called label, labels, fine_label, class or target.
    """

    name = "custom"

    def __init__(
        self,
        root: str | None = None,
        image_size: int = 32,
        flip: bool = False,
        padding: int | None = None,
        test_fraction: float = 0.2,
        label_column: str | None = None,
        **kwargs: Any,
    ) -> None:
        if not root:
            raise InputError(f"data.root is not set. {CHOICES}")
        super().__init__(root=root, **kwargs)
        self.image_size = image_size
        self.flip = flip
        self.padding = image_size // 8 if padding is None else padding
        self.test_fraction = test_fraction
        self.label_column = label_column
        check_range("data.image_size", image_size, SMALLEST_IMAGE_SIZE)
        check_range("data.padding", self.padding, 0, image_size // 2)
        if not 0 < test_fraction < 1:
            raise InputError(
                f"data.test_fraction must be above 0 and below 1, not {test_fraction}."
            )

    @property
    def class_names(self) -> list[str]:
        return self._loaded.class_names

    @cached_property
    def num_classes(self) -> int:  # type: ignore[override]
        return len(self.class_names)

    @cached_property
    def official_sizes(self) -> tuple[int, int]:  # type: ignore[override]
        return len(self._loaded.splits["train"]), len(self._loaded.splits["test"])

    @cached_property
    def preprocessing(self) -> Preprocessing:  # type: ignore[override]
        return Preprocessing(*channel_statistics(self.splits.train.images), self.padding, self.flip)

    def read(self) -> tuple[Split, Split]:
        return self._loaded.splits["train"], self._loaded.splits["test"]

    def _whole_sets(self) -> WholeSets:
        train, test = self.read()
        given = self._loaded.splits
        return WholeSets(
            train, test, given.get("val"), given.get("unlabelled"), self._loaded.has_test
        )

    def file_names(self, split: str) -> list[str]:
        whole = "train"
        if split == "test" or (split == "heldout" and not self.splits.val):
            whole = "test"
        elif split in ("val", "heldout") and "val" in self._loaded.splits:
            whole = "val"
        return [
            self._loaded.names[whole][place] for place in getattr(self.splits, split).ids.tolist()
        ]

    @cached_property
    def checksums(self) -> dict[str, str]:
        return {**super().checksums, "val": self.splits.val.checksum()}

    def names_of_copies(self, key: int) -> list[str]:
        return self._loaded.copy_names.get(key, [])

    def for_testing(self, trained: Description, checksums: Mapping[str, str]) -> ImageDataModule:
        """Return the test images with a stored run's classes and normalisation."""
        if self.image_size != trained.image_shape[0]:
            raise InputError(f"The run has data.image_size {trained.image_shape[0]}. Leave it out.")
        try:
            test = self._listings.get("test")
        except InputError as error:
            raise NoTestSplit(str(error)) from error
        images = _read_scored(test, trained) if test else None
        if not images and self._is_data_of(trained, checksums):
            images = self._loaded.splits["test"]
        if not images:
            raise NoTestSplit(
                f"{self.root} has no test split and is not the run's own data, so a seeded split "
                "of it could hold images that were trained on. Put the class folders to test on "
                "in a folder called test, or point data.root at the run's data."
            )
        return EvaluationImages(images, trained, self.test_size)

    def _is_data_of(self, trained: Description, checksums: Mapping[str, str]) -> bool:
        train = self._listings.get("train")
        if train is None or not {*trained.class_names} <= {*train.classes}:
            return False
        return self.checksums["train"] == checksums["train"]

    @cached_property
    def _listings(self) -> Listings:
        return list_data(self.root, self.label_column)

    @cached_property
    def _loaded(self) -> _Loaded:
        classes, labels = self._labels()
        names, images = self._decode(labels)
        whole = Split(images, torch.cat([*labels.values()]))
        rows = dict(
            zip(labels, torch.arange(len(whole)).split([*map(len, labels.values())]), strict=True)
        )
        rows["unlabelled"] = (whole.labels == NO_LABEL).nonzero()[:, 0]
        rows["train"] = rows["train"][labels["train"] != NO_LABEL]
        if "test" not in rows:
            tested = self._choose_test_images(whole.select(rows["train"]))
            rows |= {"train": rows["train"][~tested], "test": rows["train"][tested]}
        trained_on = (images[row] for row in chain(rows["train"], rows["unlabelled"]))
        if images.shape[-1] > 1 and all((image == image[..., :1]).all() for image in trained_on):
            whole = replace(whole, images=torch.from_numpy(to_grey(images.numpy())))

        by_key = defaultdict(list)
        for key, name in zip(whole.pixel_keys, names, strict=True):
            by_key[key].append(name)
        if len(by_key) == 1 and blank_images(images[:1]):
            raise InputError(f"All images came out blank, so nothing can be learnt. {WHY_BLANK}")
        if count := len(rows["unlabelled"]):
            log.warning(f"{count:,} images have no label, and only a consistency term uses them.")
        del self._listings  # An .npz file's arrays need not stay in memory.
        sets = rows | {"train": torch.cat([rows["train"], rows["unlabelled"]]).sort().values}
        del sets["unlabelled"]
        ids = torch.empty(len(whole), dtype=torch.long)
        for chosen in sets.values():
            ids[chosen] = torch.arange(len(chosen))
        whole = whole.keyed().with_facts(ids=ids)
        files = {split: [names[row] for row in chosen.tolist()] for split, chosen in sets.items()}
        splits = {split: whole.select(chosen) for split, chosen in rows.items() if len(chosen)}
        return _Loaded(
            classes,
            splits,
            {key: names for key, names in by_key.items() if names[1:]},
            files,
            "test" in labels,
        )

    def _labels(self) -> tuple[list[str], dict[str, Tensor]]:
        """Return the classes, and the class numbers of each split that will be used."""
        listings = self._listings
        if "train" not in listings:
            raise InputError(
                f"{self.root} has a {' and a '.join(listings)} split, but no train split. Add one."
            )
        classes, train = training_classes(listings), listings["train"]
        labels = {"train": class_numbers(train, classes)}
        if self.split_rule == FIRST_RULE:
            marks = [name for name in train.classes if name not in classes]
            if fault := train.correction or (marks and f"it took {some_of(marks)} for a class"):
                raise InputError(
                    f"The stored run is from a version that misread {self.root}: {fault}. That "
                    "has been corrected, so train again with another --run_dir."
                )
        elif "unlabelled" in listings:  # The first rule left these out.
            labels["unlabelled"] = class_numbers(listings["unlabelled"], classes)
        for split in "val", "test":
            if (
                split in listings
                and (numbers := scored_labels(listings[split], classes)) is not None
            ):
                labels[split] = numbers
        if "val" in labels and self.val_size:
            raise InputError(
                f"data.val_size is {self.val_size:,}, but {listings['val'].where} is the "
                "validation split already. Leave out one of them."
            )
        return classes, labels

    def _decode(self, labels: Mapping[str, Tensor]) -> tuple[list[str], Tensor]:
        # All splits at once, so that one attempt names every unreadable file.
        count, grey = sum(map(len, labels.values())), (self.image_size, self.image_size, 1)
        require_room(count, grey, LESS_MEMORY)
        if self.split_rule != FIRST_RULE:
            check_range("data.image_size", self.image_size, SMALLEST_IMAGE_SIZE, LARGEST_IMAGE_SIZE)
        pictures = chain.from_iterable(self._listings[split].pictures() for split in labels)
        return load(pictures, count, grey, colour_remedy=LESS_MEMORY)

    def _choose_test_images(self, split: Split) -> Tensor:
        first = first_copies(split) if self.keeps_copies_together else None
        tested = share_of_each_class(split.labels, self.test_fraction, first)
        if not tested.any():
            raise InputError(
                f"Each class under {self.root} has one image, so none is left to test on. Add more."
            )
        log.info(
            f"{self.root} has no test split, so {int(tested.sum()):,} of its {len(split):,} "
            "training images are set aside as one."
        )
        return tested


def read_labelled(place: Path, trained: Description, label_column: str | None = None) -> Split:
    """Read labelled images with a trained run's classes, image size and channels.

    `place` may have any layout that `Custom` reads. If it has splits, the test split is taken.

    Example:
        >>> split = read_labelled(Path("new_photos"), description)
    """
    listings = list_data(place, label_column, CHOICES.replace("data.root", "--images"))
    listings.pop("unlabelled", None)
    if "test" not in listings and len(listings) != 1:
        raise InputError(f"{place} has no test split. Give --images the folder of one split.")
    listing = listings.get("test") or next(iter(listings.values()))
    if images := _read_scored(listing, trained):
        return images
    raise InputError(f"{listing.where} has no labels. predict --images labels such images.")


def read_unlabelled(place: Path, trained: Description) -> tuple[list[str], Split]:
    """Return the names and the images, all labelled 0, of a folder or of one file."""
    if not place.exists():
        raise InputError(f"There is no {place}. Give --images a folder of images.")
    paths, listing = list_unlabelled(place)
    if not paths:
        raise InputError(f"There are no images under {place}. Give --images a folder of images.")
    labels = torch.zeros_like(class_numbers(listing, trained.class_names))
    folder = place if place.is_dir() else place.parent
    names = [readable_path(path.relative_to(folder).as_posix()) for path in paths]
    return names, Split(_read_pixels(listing, trained), labels)


def list_data(root: Path, label_column: str | None = None, choices: str = CHOICES) -> Listings:
    """Tell which layout is under `root`, and list its splits."""
    if not root.exists():
        raise InputError(f"There is no {root}. {choices}")
    files = [*files_under(root)] if root.is_dir() else [root]
    shards, arrays, tables = (
        [path for path in files if path.suffix.lower() in suffixes]
        for suffixes in ([".parquet"], [".npz"], [".csv", ".tsv"])
    )
    if tables == [root]:
        return LabelFiles(tables, root.parent).listings(label_column)
    image_folders = {path.parent for path in files if is_image(path)}
    # One folder of images may be the figures of a data set's README.
    if (shards or arrays) and len(image_folders) < 2:
        if len(arrays) + bool(shards) > 1:
            raise InputError(
                f"{root} holds several data sets: {some_of(arrays + shards)}. "
                "Point data.root at one .npz file, or at a folder with only the shards."
            )
        return list_shards(shards, root, label_column) if shards else list_arrays(*arrays)
    if not root.is_dir():
        raise InputError(f"{root} is a file. Unpack it if it is an archive. {choices}")
    if not image_folders:
        raise InputError(f"There are no images under {root}. {choices}")
    if tables and (label_files := LabelFiles(tables, root)).tables:
        return label_files.or_folders(label_column)
    if label_column or (tables and len(image_folders) == 1):
        raise InputError(
            f"No CSV file under {root} has a column with the names of its images and one of "
            "labels. Check the names, and save the file as CSV UTF-8."
        )
    return list_folders(root)


def _read_scored(listing: Listing, trained: Description) -> Split | None:
    labels = scored_labels(listing, trained.class_names)
    return None if labels is None else Split(_read_pixels(listing, trained), labels)


def _read_pixels(listing: Listing, trained: Description) -> Tensor:
    if (channels := trained.image_shape[-1]) not in (1, 3):
        raise InputError(
            f"This run takes images of {channels} channels, and image files have 1 or 3. "
            "Leave out --images, and give them through its DataModule."
        )
    require_room(len(listing.labels), trained.image_shape, "Take them a subfolder at a time.")
    return load(listing.pictures(), len(listing.labels), trained.image_shape)[1]
