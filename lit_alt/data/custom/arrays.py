"""An .npz file with x_train and y_train, and perhaps the same for val and test."""

import logging
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from lit_alt.data.custom.labels import label_names
from lit_alt.data.custom.listing import Listing, Listings, Picture
from lit_alt.data.custom.memory import require_memory
from lit_alt.data.custom.names import some_of, split_named
from lit_alt.data.readers.base import reading
from lit_alt.errors import InputError

log = logging.getLogger(__name__)

REMEDY = "Save it again: numpy.savez(file, x_train=..., y_train=..., x_test=..., y_test=...)."
ROLES = {"x": "x", "images": "x", "y": "y", "labels": "y"}
CHANNEL_COUNTS = (1, 3, 4)


def list_arrays(path: Path) -> Listings:
    with reading(path, REMEDY):
        with zipfile.ZipFile(path) as archive:
            sizes = {
                item.filename.removesuffix(".npy"): item.file_size for item in archive.filelist
            }
        keys = _keys_by_split([*sizes])
        needed = sum(sizes[key] for pair in keys.values() for key in pair)
        require_memory(needed, str(path), "Save fewer or smaller images, as uint8.")
        with np.load(path, allow_pickle=False) as arrays:
            return {split: _list_split(path, arrays, *pair) for split, pair in keys.items()}


def _keys_by_split(keys: list[str]) -> dict[str, tuple[str, str]]:
    """x_train, X_train and train_images are alike, and x alone is all of the data."""
    found: dict[str, dict[str, str]] = {}
    for key in keys:
        words = key.lower().split("_")
        roles = [ROLES[word] for word in words if word in ROLES]
        split = split_named("_".join(word for word in words if word not in ROLES) or "train")
        if split and len(roles) == 1:
            first = found.setdefault(split, {}).setdefault(roles[0], key)
            if first != key:
                raise ValueError(f"it has both {first} and {key}")
    missing = [f"{role}_{split}" for split in found for role in "xy" if role not in found[split]]
    if missing or not found:
        raise ValueError(f"it has no {(missing or ['x_train'])[0]} among {some_of(keys)}")
    return {split: (pair["x"], pair["y"]) for split, pair in found.items()}


def _list_split(path: Path, arrays: np.lib.npyio.NpzFile, x_key: str, y_key: str) -> Listing:
    images = _channels_last(_array(path, arrays, x_key), x_key)
    labels = _one_label_each(_array(path, arrays, y_key), y_key)
    if len(images) != len(labels):
        raise ValueError(f"{x_key} has {len(images):,} images, and {y_key} {len(labels):,} labels")
    to_bytes = _pixel_scaling(images, x_key)

    def image_at(row: int) -> Image.Image:
        pixels = to_bytes(images[row]).astype(np.uint8)
        return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)

    def pictures() -> Iterator[Picture]:
        for row in range(len(images)):
            yield Picture(f"{x_key}[{row}] in {path}", partial(image_at, row))

    return Listing(f"{y_key} of {path}", *label_names(labels.tolist()), pictures)


def _array(path: Path, arrays: np.lib.npyio.NpzFile, key: str) -> np.ndarray:
    try:
        return arrays[key]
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


def _pixel_scaling(images: np.ndarray, key: str) -> Callable[[np.ndarray], np.ndarray]:
    """Chosen for the whole array, so that a dark image stays dark."""
    kind = images.dtype.kind
    if kind not in "buif":
        raise ValueError(f"{key} holds {images.dtype}, not numbers")
    low, high = float(images.min()), float(images.max())
    if low >= 0 and high <= 1 and kind in "bf":
        return lambda pixels: (pixels.astype(np.float64) * 255).round()
    if low >= 0 and high <= 255 and (kind != "f" or all((one % 1 == 0).all() for one in images)):
        return lambda pixels: pixels
    if kind == "u" and images.itemsize == 2:
        return lambda pixels: pixels >> 8
    raise ValueError(
        f"{key} has {images.dtype} pixels from {low:g} to {high:g}, and needs whole numbers from "
        "0 to 255 or floats from 0 to 1, not yet normalised"
    )
