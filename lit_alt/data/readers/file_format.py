"""What a file format provides."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from lit_alt.data.download import RemoteFile
from lit_alt.errors import InputError

IMAGE_SHAPE = (32, 32, 3)
REPLACE_OR_DOWNLOAD = (
    "It is damaged, or belongs to another data set. "
    "Replace it, or give an empty data.root to download."
)


class Arrays(NamedTuple):
    images: np.ndarray
    labels: np.ndarray


class Format(Protocol):
    """One published form of a data set. `split` is "train" or "test"."""

    def files(self, folder: Path, split: str) -> list[Path]:
        """The files of the split that are in the folder."""

    def read(self, files: Sequence[Path], split: str) -> Arrays: ...

    def remote_files(self) -> list[RemoteFile]: ...


@contextmanager
def reading(path: Path, remedy: str = REPLACE_OR_DOWNLOAD) -> Iterator[None]:
    """Report any error of a parser as damage to the file, which can fail in many ways."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        reason = reason.strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise InputError(f"Cannot read {path}: {reason}. {remedy}") from error


def checked_arrays(images: np.ndarray, labels: Any) -> Arrays:
    """Require 32 × 32 RGB images in NHWC order, each with one whole-number label."""
    numbers = np.asarray(labels, dtype=np.float64).reshape(-1)
    if images.dtype != np.uint8 or images.shape[1:] != IMAGE_SHAPE:
        raise ValueError(f"its images are {images.dtype} {images.shape[1:]}, not uint8 32 × 32 RGB")
    if len(numbers) != len(images):
        raise ValueError(f"it has {len(images)} images and {len(numbers)} labels")
    if not np.all(np.isfinite(numbers) & (numbers == numbers.round())):
        raise ValueError("a label is missing, or is not a whole number")
    return Arrays(images, numbers.astype(np.int64))


def concatenate(parts: Sequence[Arrays]) -> Arrays:
    return Arrays(*(np.concatenate(column) for column in zip(*parts, strict=True)))
