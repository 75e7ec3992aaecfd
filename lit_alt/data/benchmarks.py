"""CIFAR-10, CIFAR-100 (Krizhevsky, Nair and Hinton) and SVHN (Netzer et al.)."""

import logging
from pathlib import Path

import numpy as np
import torch
from torchvision import datasets

from lit_alt.augmentation.preprocessing import Preprocessing
from lit_alt.data.cifar_names import CIFAR10_NAMES, CIFAR100_NAMES
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.download import DownloadError, RemoteFile, download_first, download_lock
from lit_alt.data.readers import CifarFiles, Format, ParquetShards, SvhnFiles
from lit_alt.data.readers.cache import read_cached
from lit_alt.data.readers.file_format import IMAGE_SHAPE
from lit_alt.data.rules import FIRST_RULE
from lit_alt.data.splits import Split
from lit_alt.errors import InputError

log = logging.getLogger(__name__)

# The number of each of CIFAR-10's training batches, under the labels with which it begins.
CIFAR10_BATCHES = {
    (6, 9, 9, 4, 1): 1,
    (1, 6, 6, 8, 8): 2,
    (8, 5, 0, 6, 9): 3,
    (0, 6, 0, 2, 7): 4,
    (1, 8, 5, 1, 5): 5,
}


class Benchmark(ImageDataModule):
    """A public data set: read from `root` in any of its formats, or else downloaded there."""

    title: str
    formats: tuple[Format, ...]
    image_shape = IMAGE_SHAPE
    _has_fixed_splits = True

    def is_under_root(self) -> bool:
        """Whether any of its files are there."""
        return self.root.is_dir() and self._find(complete=False) is not None

    def prepare_data(self) -> None:
        # A download moves its files in one by one, so a part of them is judged under the lock.
        if self._find(complete=True):
            return
        with download_lock(self.root):
            if self._find(complete=False):
                return
            try:
                download_first(self._sources(), self.root)
            except DownloadError as error:
                raise InputError(self._how_to_provide(error)) from error

    def read(self) -> tuple[Split, Split]:
        found = self._find(complete=True) or self._find(complete=False)
        if found is None:
            raise InputError(f"{self.title} is not under {self.root}. Call prepare_data() first.")
        form, folder = found
        train_size, test_size = self.official_sizes
        return (
            self._read_split(form, folder, "train", train_size),
            self._read_split(form, folder, "test", test_size),
        )

    def _sources(self) -> list[list[RemoteFile]]:
        """List the download sources. The hub is far quicker, and is first if it is pinned."""
        sources = [form.remote_files() for form in self.formats]
        return sorted(sources, key=lambda files: not getattr(files[0], "sha256", None))

    def _find(self, complete: bool) -> tuple[Format, Path] | None:
        """The first format with files for both splits, or if not `complete`, for either."""
        if self.root.is_file():
            raise InputError(f"data.root is the file {self.root}. Give the folder that holds it.")
        for folder in self.root / self.name, self.root:
            for form in self.formats:
                present = [bool(form.files(folder, split)) for split in ("train", "test")]
                if all(present) if complete else any(present):
                    return form, folder
        return None

    def _read_split(self, form: Format, folder: Path, split: str, official_size: int) -> Split:
        files = form.files(folder, split)
        if not files:
            wanted = ", ".join(Path(file.name).name for file in form.remote_files())
            raise InputError(
                f"{folder} holds a part of {self.title}, with no {split} images. "
                f"Complete it from {wanted}, or give an empty data.root to download."
            )
        images, labels = read_cached(form, files, split)
        labels = self._class_numbers(labels)
        where = f"The {split} split under {files[0].parent}"
        remedy = f"Check that data.root holds {self.title}, once and whole."
        if not 0 < len(labels) <= official_size:
            raise InputError(
                f"{where} has {len(labels):,} images, and {self.title} {official_size:,}. {remedy}"
            )
        if labels.min() < 0 or labels.max() >= self.num_classes:
            raise InputError(
                f"{where} has labels from {labels.min()} to {labels.max()}, and {self.title} "
                f"from 0 to {self.num_classes - 1}. {remedy}"
            )
        if len(labels) < official_size:
            log.warning(
                f"{where} has {len(labels):,} of {self.title}'s {official_size:,} images. "
                "The result will be marked as a subset."
            )
        return Split(torch.from_numpy(images).contiguous(), torch.from_numpy(labels).long())

    def _class_numbers(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def _how_to_provide(self, error: DownloadError) -> str:
        choices = "\nor\n".join(
            "\n".join(f"  {self.root / file.name}\n    from {file.url}" for file in files)
            for files in self._sources()
        )
        return (
            f"{self.title} is not under {self.root}, and no download worked ({error}).\n"
            f"Point --data.root at a copy, or put these files in place:\n{choices}"
        )


class CIFAR10(Benchmark):
    """50,000 training and 10,000 test images, in 10 classes."""

    name, title = "cifar10", "CIFAR-10"
    num_classes = 10
    class_names = tuple(CIFAR10_NAMES.split())
    official_sizes = (50_000, 10_000)
    preprocessing = Preprocessing((125.3, 123.0, 113.9), (63.0, 62.1, 66.7), padding=4, flip=True)
    formats = (
        CifarFiles(datasets.CIFAR10, label_key="labels"),
        ParquetShards(
            "uoft-cs/cifar10",
            "plain_text",
            image_column="img",
            label_column="label",
            revision="0b2714987fa478483af9968de7c934580d0bb9a2",
            sha256={
                "train": "8428b53a88a11ac374111006708df51469e315a22ac6d66470afd9c78d2ae883",
                "test": "841389e6f2d64f28bf17310e430aebac20ec3ba611a3c5e231dc93c645ce84de",
            },
        ),
    )

    def read(self) -> tuple[Split, Split]:
        """Read the images, with the five training batches in their official order.

        The hub's copy has them in another order, and would give another run for the same seed.
        """
        train, test = super().read()
        if self.split_rule == FIRST_RULE or len(train) != self.official_sizes[0]:
            return train, test

        def place(rows: torch.Tensor) -> tuple[int, str]:
            start = train.select(rows[:5])  # Batches that are not the official ones go by content.
            return CIFAR10_BATCHES.get(tuple(start.labels.tolist()), 0), start.checksum()

        batches = sorted(torch.arange(len(train)).chunk(len(CIFAR10_BATCHES)), key=place)
        return train.select(torch.cat(batches)), test


class CIFAR100(Benchmark):
    """50,000 training and 10,000 test images, in 100 classes."""

    name, title = "cifar100", "CIFAR-100"
    num_classes = 100
    class_names = tuple(CIFAR100_NAMES.split())
    official_sizes = (50_000, 10_000)
    preprocessing = Preprocessing((129.3, 124.1, 112.4), (68.2, 65.4, 70.4), padding=4, flip=True)
    formats = (
        CifarFiles(datasets.CIFAR100, label_key="fine_labels"),
        ParquetShards(
            "uoft-cs/cifar100",
            "cifar100",
            image_column="img",
            label_column="fine_label",
            revision="aadb3af77e9048adbea6b47c21a81e47dd092ae5",
            sha256={
                "train": "694865d6b990e234804f01268586c41e88bcbbb75e20858432c05ad4081aca23",
                "test": "98776c529bb146a9c791229df74a5cf076be9b43d82dbbd334b6a7788d73dc68",
            },
        ),
    )


class SVHN(Benchmark):
    """73,257 training and 26,032 test images of digits. The `extra` split is not used."""

    name, title = "svhn", "SVHN"
    num_classes = 10
    official_sizes = (73_257, 26_032)
    preprocessing = Preprocessing((127.5,) * 3, (127.5,) * 3, padding=2, flip=False)
    formats = (
        SvhnFiles(),
        ParquetShards(
            "ufldl-stanford/svhn", "cropped_digits", image_column="image", label_column="label"
        ),
    )

    def _class_numbers(self, labels: np.ndarray) -> np.ndarray:
        return np.where(labels == 10, 0, labels)  # The official files call the digit 0 "10".
