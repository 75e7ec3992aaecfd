"""Reads images and labels from NumPy's files: an .npz archive, or a pair of .npy files."""

import logging
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from lit_alt.data.custom.classes import label_names
from lit_alt.data.custom.depth import FULL_WHITE
from lit_alt.data.custom.listing import Listing, Listings, Picture
from lit_alt.data.custom.names import some_of, split_named, split_within
from lit_alt.data.memory import require_memory
from lit_alt.data.readers.file_format import reading
from lit_alt.errors import InputError

log = logging.getLogger(__name__)

NPZ_REMEDY = "Save it again: numpy.savez(file, x_train=..., y_train=..., x_test=..., y_test=...)."
NPY_REMEDY = "Save the images and their labels again, each as a plain array, with numpy.save."
ROLES = {"x": "x", "images": "x", "y": "y", "labels": "y"}
# The word for images in a file's name, and what takes its place in the name of the labels' file.
LABELS_OF = {"x": "y", "X": "y", "images": "labels", "data": "labels"}
CHANNEL_COUNTS = (1, 3, 4)


def list_archive(path: Path, white_level: int | None) -> Listings:
    """List the splits of an .npz file."""
    with reading(path, NPZ_REMEDY):
        with zipfile.ZipFile(path) as archive:
            sizes = {i.filename.removesuffix(".npy"): i.file_size for i in archive.filelist}
        keys = _keys_by_split(list(sizes))
        needed = sum(sizes[key] for pair in keys.values() for key in pair)
        require_memory(needed, str(path), "Save fewer or smaller images, as uint8.")
        with np.load(path, allow_pickle=False) as arrays:
            return {
                split: _list_split(
                    path, {key: _array(path, arrays, key) for key in pair}, white_level
                )
                for split, pair in keys.items()
            }


def list_pairs(paths: Sequence[Path], white_level: int | None) -> Listings:
    """List .npy files of images, one for each split, with the files of labels beside them."""
    of_images = [path for path in paths if not {"y", "labels"} & set(_words(path.stem.lower()))]
    by_split = {split_within(path.stem) or "train": path for path in of_images}
    if not of_images or len(by_split) < len(of_images):
        raise InputError(
            f"Cannot tell which of {some_of(paths)} holds the images. Name that one .npy file."
        )
    listings = {}
    for split, path in by_split.items():
        arrays = {}
        for file in path, _labels_beside(path):
            with reading(file, NPY_REMEDY):
                arrays[file.stem] = np.load(file, mmap_mode="r", allow_pickle=False)
        with reading(path, NPY_REMEDY):
            listings[split] = _list_split(path, arrays, white_level)
    return listings


def _labels_beside(images: Path) -> Path:
    """Find the labels of NAME_data.npy or x_NAME.npy under the matching name, or in labels.npy."""
    own = "".join(LABELS_OF.get(word, word) for word in _words(images.stem))
    for stem in own, "labels":
        if stem != images.stem and images.with_stem(stem).is_file():
            return images.with_stem(stem)
    raise InputError(f"{images} has no labels. Save them as {images.with_stem('labels')}.")


def _words(stem: str) -> list[str]:
    """Cut a name into its words and the marks between them."""
    return re.split(r"([-_. ])", stem)


def _keys_by_split(keys: list[str]) -> dict[str, list[str]]:
    """Pair the keys. x_train, X_train and train_images are alike, and x alone is all the data."""
    found: dict[str, dict[str, str]] = {}
    for key in keys:
        words = key.lower().split("_")
        roles = [ROLES[word] for word in words if word in ROLES]
        split = split_named("_".join(word for word in words if word not in ROLES) or "train")
        if split and len(roles) == 1:
            first = found.setdefault(split, {}).setdefault(roles[0], key)
            if first != key:
                raise ValueError(f"it has both {first} and {key}")
    wanted = {split: "x" if split == "unlabelled" else "xy" for split in found}
    missing = [f"{r}_{split}" for split in found for r in wanted[split] if r not in found[split]]
    if missing or not found:
        raise ValueError(f"it has no {(missing or ['x_train'])[0]} among {some_of(keys)}")
    return {split: [found[split][role] for role in wanted[split]] for split in found}


def _list_split(path: Path, arrays: dict[str, np.ndarray], white_level: int | None) -> Listing:
    """List named arrays: the images, and then any labels."""
    keys = list(arrays)
    x_key, y_key = keys[0], keys[-1]
    images = _channels_last(arrays[x_key], x_key)
    labels = _one_label_each(arrays[y_key], y_key) if len(keys) > 1 else np.full(len(images), "")
    if len(images) != len(labels):
        raise ValueError(f"{x_key} has {len(images):,} images, and {y_key} {len(labels):,} labels")
    scale = _pixel_scaling(images, x_key, white_level)

    def image_at(row: int) -> Image.Image | np.ndarray:
        pixels = scale(images[row])
        if pixels.dtype == np.uint16:
            return pixels
        return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)

    def pictures() -> Iterator[Picture]:
        for row in range(len(images)):
            yield Picture(f"{x_key}[{row}] in {path}", partial(image_at, row))

    classes, names = label_names(labels.tolist())
    are_numbers = labels.dtype.kind in "buif"
    return Listing(f"{y_key} of {path}", classes, names, pictures, order_is_stated=are_numbers)


def _array(path: Path, arrays: np.lib.npyio.NpzFile, key: str) -> np.ndarray:
    try:
        return arrays[key]
    except MemoryError as error:  # The file's true size has been checked already.
        raise ValueError(f"the header of {key} claims more than the file holds") from error
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise InputError(
            f"{key} in {path} holds Python objects, and loading those could run code. Save plain "
            "arrays: images of one size, and labels as numbers or with .astype(str)."
        ) from error


def _channels_last(images: np.ndarray, key: str) -> np.ndarray:
    shape = images.shape
    if not images.size:
        raise ValueError(f"{key} is empty")
    if images.ndim == 3:
        return images[..., None]
    last, first = (images.ndim == 4 and shape[axis] in CHANNEL_COUNTS for axis in (3, 1))
    if last and first:  # Tiny images: take them to be square.
        last, first = shape[1] == shape[2], shape[2] == shape[3]
    if not (last or first):
        raise ValueError(
            f"{key} has the shape {shape}, not (N, H, W), (N, H, W, C) or (N, C, H, W) "
            "with 1, 3 or 4 channels"
        )
    images = images if last else images.transpose(0, 2, 3, 1)
    if images.shape[-1] == 4:
        log.warning(f"The fourth channel of {key} is read as alpha.")
    return images


def _one_label_each(labels: np.ndarray, key: str) -> np.ndarray:
    if labels.ndim == 1 or (labels.ndim == 2 and 1 in labels.shape):
        return labels.reshape(-1)
    if labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():
        return labels.argmax(axis=1)
    raise ValueError(f"{key} has the shape {labels.shape}: neither one label an image, nor one-hot")


def _pixel_scaling(
    images: np.ndarray, key: str, white_level: int | None
) -> Callable[[np.ndarray], np.ndarray]:
    """Choose one conversion to uint8 or uint16 for the whole array, so a dark image stays dark."""
    kind = images.dtype.kind
    if kind not in "buif":
        raise ValueError(f"{key} holds {images.dtype}, not numbers")
    low, high = float(images.min()), float(images.max())
    if low >= 0 and high <= 1 and kind in "bf":
        return lambda pixels: (pixels.astype(np.float64) * 255).round().astype(np.uint8)
    if low >= 0 and high <= FULL_WHITE and (kind != "f" or all((x % 1 == 0).all() for x in images)):
        is_uint16 = kind == "u" and images.itemsize == 2
        if high <= 255 and not (is_uint16 and white_level):
            return lambda pixels: pixels.astype(np.uint8)
        if is_uint16 or white_level:
            return lambda pixels: pixels.astype(np.uint16)
    raise ValueError(
        f"{key} has {images.dtype} pixels from {low:g} to {high:g}, and needs whole numbers from "
        "0 to 255 or to data.white_level, or floats from 0 to 1, not yet normalised"
    )
