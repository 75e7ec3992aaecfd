"""CIFAR-10, CIFAR-100 (Krizhevsky, Nair and Hinton) and SVHN (Netzer et al.)."""

import logging
from pathlib import Path

import numpy as np
import torch
from torchvision import datasets

from lit_alt.data.augmentation import Preprocessing
from lit_alt.data.cifar_names import CIFAR10_NAMES, CIFAR100_NAMES
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.download import DownloadError, download_first, download_lock
from lit_alt.data.readers import CifarFiles, Format, ParquetShards, SvhnFiles
from lit_alt.data.readers.base import IMAGE_SHAPE
from lit_alt.data.readers.cache import read_cached
from lit_alt.data.splits import Split
from lit_alt.errors import InputError

log = logging.getLogger(__name__)


class Benchmark(ImageDataModule):
    """A public data set: read from `root` in any of its formats, or else downloaded there."""

    title: str
    formats: tuple[Format, ...]
    image_shape = IMAGE_SHAPE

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
                download_first([form.remote_files() for form in self.formats], self.root)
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
            for files in (form.remote_files() for form in self.formats)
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
        ParquetShards("uoft-cs/cifar10", "plain_text", image_column="img", label_column="label"),
    )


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
            "uoft-cs/cifar100", "cifar100", image_column="img", label_column="fine_label"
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
