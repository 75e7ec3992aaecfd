"""The DataModule for the user's own images."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from lit_alt.augmentation.preprocessing import Preprocessing, channel_statistics
from lit_alt.data.custom.classes import given_classes
from lit_alt.data.custom.decoding import WHY_BLANK
from lit_alt.data.custom.depth import FULL_WHITE
from lit_alt.data.custom.further_images import read_scored
from lit_alt.data.custom.layouts import layouts_for, list_data
from lit_alt.data.custom.listing import Choices, Listings
from lit_alt.data.custom.loading import SMALLEST_IMAGE_SIZE, Loaded, Loader, within
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.description import Description, EvaluationImages
from lit_alt.data.drawing import WholeSets
from lit_alt.data.splits import Split
from lit_alt.errors import InputError, check_range
from lit_alt.utils.read_once import read_once

LONGEST_LIST_SHOWN = 1000


class NoTestSplit(InputError):
    """data.root holds neither a test split nor the data of the stored run."""


class Custom(ImageDataModule):
    """Your own images: class folders, CSV files of labels, Parquet shards or NumPy arrays.

    They are read when they are first needed.

    Args:
        root: The folder that holds them, or the file.
        image_size: The side of the square to which each whole image is scaled, in pixels.
        flip: Whether to mirror training images at random. Right for photos, wrong for writing.
        padding: The largest random shift of a training image. None is an eighth of `image_size`.
        test_fraction: The chance that an image is tested on, if the data has no test split. The
            image's own pixels decide, so the test images are the same for every seed.
        label_column: The column of a CSV file or of Parquet shards that holds the labels, or
            "folders". None is the one called label, labels, fine_label, class or target.
        classes: The classes' names, in order. It settles whatever is in doubt about them.
        group_column: The column that names each image's group, such as its patient, or "none".
            A group stays on one side of every split, and the bounds count groups.
        split_column: The column that gives each image's split, or "none". None looks for one.
        tables: The CSV files to read, as paths from `root`. None is all that name images.
        white_level: The level of white in 16-bit images, such as 4095 for 12-bit data.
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
        classes: list[str | int] | None = None,
        group_column: str | None = None,
        split_column: str | None = None,
        tables: list[str] | None = None,
        white_level: int | None = None,
        **kwargs: Any,
    ) -> None:
        if not root:
            raise InputError(f"data.root is not set. {layouts_for('data.root')}")
        super().__init__(root=root, **kwargs)
        self.image_size = image_size
        self.flip = flip
        self.padding = image_size // 8 if padding is None else padding
        self.test_fraction = test_fraction
        check_range("data.image_size", image_size, SMALLEST_IMAGE_SIZE)
        check_range("data.padding", self.padding, 0, image_size // 2)
        if not 0 < test_fraction < 1:
            raise InputError(
                f"data.test_fraction must be above 0 and below 1, not {test_fraction}."
            )
        if white_level is not None:
            check_range("data.white_level", white_level, 1, FULL_WHITE)
        self._given = Choices(
            label_column, split_column, group_column, tables, given_classes(classes), white_level
        )

    @property
    def class_names(self) -> list[str]:
        return self._loaded.class_names

    @property
    def white_level(self) -> int | None:
        return self._loaded.white_level

    @cached_property
    def num_classes(self) -> int:  # type: ignore[override]
        return len(self.class_names)

    @cached_property
    def official_sizes(self) -> tuple[int, int]:  # type: ignore[override]
        return len(self._loaded.whole.train), len(self._loaded.whole.test)

    @cached_property
    def preprocessing(self) -> Preprocessing:  # type: ignore[override]
        return Preprocessing(*channel_statistics(self.splits.train.images), self.padding, self.flip)

    def read(self) -> tuple[Split, Split]:
        return self._loaded.whole.train, self._loaded.whole.test

    @cached_property
    def checksums(self) -> dict[str, str]:
        return {**super().checksums, "val": self.splits.val.checksum()}

    def file_names(self, split: str) -> list[str]:
        if split == "heldout":
            split = "val" if self.splits.val else "test"
        files = self._loaded.files  # All other splits are drawn from the training set.
        names = files.get(split, files["train"])
        return [names[place] for place in getattr(self.splits, split).ids.tolist()]

    def names_of_copies(self, key: int) -> list[str]:
        return self._loaded.copy_names.get(key, [])

    def remarks(self) -> list[str]:
        unused = self._loaded.unused_columns
        return [f"Columns that were not used: {', '.join(unused)}"] if unused else []

    def check_class_order(self) -> None:
        plain = sorted(self.class_names)
        if self.class_names != plain and not self._loaded.order_is_stated:
            listed = json.dumps(plain, ensure_ascii=False)
            example = listed if len(listed) <= LONGEST_LIST_SHOWN else "that of Python's sorted()"
            raise InputError(
                "The network's last layer comes from elsewhere, and the order of its classes is "
                "unknown. List them in that order in data.classes. If torchvision's ImageFolder "
                f"numbered them, the order is {example}."
            )

    def for_testing(self, trained: Description, checksums: Mapping[str, str]) -> ImageDataModule:
        """Return the test images with a stored run's classes and normalisation."""
        if self.image_size != trained.image_shape[0]:
            raise InputError(f"The run has data.image_size {trained.image_shape[0]}. Leave it out.")
        try:
            test = self._listings.get("test")
        except InputError as error:
            raise NoTestSplit(str(error)) from error
        if test and (found := read_scored(test, trained, by_number=bool(self._given.classes))):
            files, images = within(self.root, found[0]), found[1]
        elif self._is_data_of(trained, checksums):
            files, images = self._loaded.files["test"], self._loaded.whole.test
        else:
            raise NoTestSplit(
                f"{self.root} has no test split and is not the run's own data, so a seeded split "
                "of it could hold images that were trained on. Put the class folders to test on "
                "in a folder called test, or point data.root at the run's data."
            )
        return EvaluationImages(images, trained, self.test_size, self.split_seed, files)

    def _is_data_of(self, trained: Description, checksums: Mapping[str, str]) -> bool:
        train = self._listings.get("train")
        if train is None or not (
            self._given.classes or set(trained.class_names) <= set(train.classes)
        ):
            return False
        return self.checksums["train"] == checksums["train"]

    def _whole_sets(self) -> WholeSets:
        train, test = self.read()
        if len(set(train.pixel_keys + test.pixel_keys)) == 1 and train.blank.all():
            raise InputError(f"All images came out blank, so nothing can be learnt. {WHY_BLANK}")
        return self._loaded.whole._replace(train=train, test=test)

    @cached_property
    def _choices(self) -> Choices:
        return replace(self._given, reading=self._reading)

    @cached_property
    def _listings(self) -> Listings:
        return list_data(self.root, self._choices)

    @cached_property
    def _loaded(self) -> Loaded:
        # The key must hold every setting that `_load` depends on.
        sizes = self.image_size, self.test_fraction, self.val_size, self.reference_size
        key = self.root.absolute(), self._given, self._reading.rule, sizes
        loaded, corrections = read_once(key, lambda: (self._load(), self._reading.corrections))
        self._reading.corrections |= corrections
        return loaded

    def _load(self) -> Loaded:
        loader = Loader(
            root=self.root,
            listings=self._listings,
            choices=self._choices,
            image_size=self.image_size,
            test_fraction=self.test_fraction,
            val_size=self.val_size,
            reference_size=self.reference_size,
        )
        del self._listings  # An .npz file's arrays need not stay in memory.
        return loader.load()
