"""The DataModule for the user's own images."""

import copy
import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any

from torch import Tensor

from lit_alt.data.augmentation import Preprocessing, channel_statistics
from lit_alt.data.custom.labels import class_numbers, training_classes
from lit_alt.data.custom.listing import Listing, Listings
from lit_alt.data.custom.loading import load, require_room
from lit_alt.data.custom.names import some_of
from lit_alt.data.custom.sources import CHOICES, list_data
from lit_alt.data.datamodule import ImageDataModule, Splits
from lit_alt.data.description import Description, EvaluationImages
from lit_alt.data.splits import Split, share_of_each_class
from lit_alt.errors import InputError, check_range

log = logging.getLogger(__name__)

SMALLEST_IMAGE_SIZE = 8  # Batch norm needs more than one pixel after a WideResNet's two strides.
LESS_MEMORY = "Lower data.image_size, or keep fewer images under data.root."


class NoTestSplit(InputError):
    """data.root holds neither a test split nor the data of the stored run."""


@dataclass(frozen=True)
class _Loaded:
    class_names: list[str]
    train: Split
    val: Split | None
    test: Split


class Custom(ImageDataModule):
    """Class folders of images, Parquet shards or an .npz file, read when first needed.

    Args:
        root: The folder that holds them, or the file.
        image_size: The side of the square to which each whole image is scaled, in pixels.
        flip: Whether to mirror training images at random. Right for photos, wrong for writing.
        padding: The largest random shift of a training image. None is an eighth of `image_size`.
        test_fraction: The share of each class to test on, if the data has no test split. These
            images are the same for every seed.
    """

    name = "custom"

    def __init__(
        self,
        root: str | None = None,
        image_size: int = 32,
        flip: bool = False,
        padding: int | None = None,
        test_fraction: float = 0.2,
        **kwargs: Any,
    ) -> None:
        if not root:
            raise InputError(f"data.root is not set. {CHOICES}")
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

    @property
    def class_names(self) -> list[str]:
        return self._loaded.class_names

    @cached_property
    def num_classes(self) -> int:  # type: ignore[override]
        return len(self.class_names)

    @cached_property
    def official_sizes(self) -> tuple[int, int]:  # type: ignore[override]
        return len(self._loaded.train), len(self._loaded.test)

    @cached_property
    def preprocessing(self) -> Preprocessing:  # type: ignore[override]
        return Preprocessing(*channel_statistics(self.splits.train.images), self.padding, self.flip)

    def read(self) -> tuple[Split, Split]:
        return self._loaded.train, self._loaded.test

    @cached_property
    def splits(self) -> Splits:
        # `preprocessing` follows from the splits, so a copy with a neutral one chooses them.
        val, channels = self._loaded.val, self._loaded.train.images.shape[-1]
        chooser = copy.copy(self)
        chooser.preprocessing = Preprocessing((0.0,) * channels, (1.0,) * channels, 0, flip=False)
        splits = super(Custom, chooser).splits
        return splits if val is None else replace(splits, val=val)

    @cached_property
    def checksums(self) -> dict[str, str]:
        return {**super().checksums, "val": self.splits.val.checksum()}

    def for_testing(self, trained: Description, checksums: Mapping[str, str]) -> ImageDataModule:
        """The test images with a stored run's classes and normalisation, not this data's own."""
        if self.image_size != trained.image_shape[0]:
            raise InputError(f"The run has data.image_size {trained.image_shape[0]}. Leave it out.")
        try:
            test = self._listings.get("test")
        except InputError as error:
            raise NoTestSplit(str(error)) from error
        if test:
            _warn_of(test)
            require_room(len(test.labels), trained.image_shape, "Test on fewer images.")
            labels = class_numbers(test, trained.class_names)
            images = Split(load(test.pictures(), len(labels), trained.image_shape), labels)
        elif self._is_data_of(trained, checksums):
            images = self._loaded.test
        else:
            raise NoTestSplit(
                f"{self.root} has no test split and is not the run's own data, so a seeded split "
                "of it could hold images that were trained on. Put the class folders to test on "
                "in a folder called test, or point data.root at the run's data."
            )
        return EvaluationImages(images, trained, self.test_size)

    def _is_data_of(self, trained: Description, checksums: Mapping[str, str]) -> bool:
        train = self._listings.get("train")
        if train is None or len(train.classes) != len(trained.class_names):
            return False
        return self.checksums["train"] == checksums["train"]

    @cached_property
    def _listings(self) -> Listings:
        return list_data(self.root)

    @cached_property
    def _loaded(self) -> _Loaded:
        listings = self._listings
        self._check_splits(listings)
        _warn_of(*listings.values())
        classes = training_classes(listings["train"])
        labels = {split: class_numbers(listing, classes) for split, listing in listings.items()}
        if "test" not in listings:
            tested = self._choose_test_images(labels["train"])
            listings = listings | _divided(listings["train"], tested)
            labels |= {"train": labels["train"][~tested], "test": labels["train"][tested]}

        # Whether there is colour is known only by decoding, and only the training images decide.
        total, grey = sum(map(len, labels.values())), (self.image_size, self.image_size, 1)
        require_room(total, grey, LESS_MEMORY)
        on_colour = partial(require_room, total, (*grey[:2], 3), LESS_MEMORY)
        train = load(listings["train"].pictures(), len(labels["train"]), grey, on_colour)
        others = {
            split: Split(
                load(listing.pictures(), len(labels[split]), train.shape[1:]), labels[split]
            )
            for split, listing in listings.items()
            if split != "train"
        }
        del self._listings  # An .npz file's arrays need not stay in memory.
        log.info(f"Found {len(classes):,} classes under {self.root}: {some_of(classes)}")
        return _Loaded(classes, Split(train, labels["train"]), others.get("val"), others["test"])

    def _check_splits(self, listings: Listings) -> None:
        if "train" not in listings:
            raise InputError(
                f"{self.root} has a {' and a '.join(listings)} split, but no train split. Add one."
            )
        if "val" in listings and self.val_size:
            raise InputError(
                f"data.val_size is {self.val_size:,}, but {listings['val'].where} is the "
                "validation split already. Leave out one of them."
            )

    def _choose_test_images(self, labels: Tensor) -> Tensor:
        tested = share_of_each_class(labels, self.test_fraction)
        if not tested.any():
            raise InputError(
                f"Each class under {self.root} has one image, so none is left to test on. Add more."
            )
        log.info(
            f"{self.root} has no test split, so {int(tested.sum()):,} of its {len(labels):,} "
            "training images are set aside as one."
        )
        return tested


def _warn_of(*listings: Listing) -> None:
    for listing in listings:
        for warning in listing.warnings:
            log.warning(warning)


def _divided(whole: Listing, tested: Tensor) -> Listings:
    def part(chosen: Tensor) -> Listing:
        keep = chosen.tolist()
        labels = [*compress(whole.labels, keep)]
        return replace(whole, labels=labels, pictures=lambda: compress(whole.pictures(), keep))

    return {"train": part(~tested), "test": part(tested)}
