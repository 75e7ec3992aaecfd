"""Reads files that hold many images with their labels: Parquet shards and .npz archives."""

import json
import logging
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from lit_alt.data.custom.decoding import open_bytes
from lit_alt.data.custom.listing import (
    Listing,
    Listings,
    Picture,
    composed,
    first_column,
    label_columns,
    label_names,
    left_out,
    only_label_column,
    some_of,
    split_named,
    split_of_table,
)
from lit_alt.data.memory import require_memory
from lit_alt.data.readers.file_format import reading
from lit_alt.data.readers.parquet import check_no_repeats
from lit_alt.errors import InputError

log = logging.getLogger(__name__)

SHARD_REMEDY = (
    "Replace it with a shard that has encoded images in `image` and their classes in `label`."
)
IMAGE_COLUMNS = ("image", "img")
ROWS_AT_ONCE = 64
NPZ_REMEDY = "Save it again: numpy.savez(file, x_train=..., y_train=..., x_test=..., y_test=...)."
ROLES = {"x": "x", "images": "x", "y": "y", "labels": "y"}
CHANNEL_COUNTS = (1, 3, 4)


def list_shards(shards: Sequence[Path], root: Path, label_column: str | None) -> Listings:
    """List Parquet shards with encoded images and their labels, as on the Hugging Face hub."""
    by_split: dict[str, list[Path]] = {}
    for path in shards:
        if split := split_of_table(path, root):
            by_split.setdefault(split, []).append(path)
    unused = [path for path in shards if not split_of_table(path, root)]
    if {*by_split} <= {"unlabelled"}:
        by_split, unused = by_split | {"train": unused}, []
    for warning in left_out(unused, "as not named train, val or test"):
        log.warning(warning)
    return {
        name: _list_shard_split(name, paths, label_column)
        for name, paths in by_split.items()
        if paths
    }


def list_arrays(path: Path) -> Listings:
    with reading(path, NPZ_REMEDY):
        with zipfile.ZipFile(path) as archive:
            sizes = {i.filename.removesuffix(".npy"): i.file_size for i in archive.filelist}
        keys = _keys_by_split([*sizes])
        needed = sum(sizes[key] for pair in keys.values() for key in pair)
        require_memory(needed, str(path), "Save fewer or smaller images, as uint8.")
        with np.load(path, allow_pickle=False) as arrays:
            return {split: _list_array_split(path, arrays, *pair) for split, pair in keys.items()}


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


def _list_array_split(
    path: Path, arrays: np.lib.npyio.NpzFile, x_key: str, y_key: str = ""
) -> Listing:
    images = _channels_last(_array(path, arrays, x_key), x_key)
    labels = np.full(len(images), "")
    if y_key:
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

    return Listing(f"{y_key or x_key} of {path}", *label_names(labels.tolist()), pictures)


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


def _pixel_scaling(images: np.ndarray, key: str) -> Callable[[np.ndarray], np.ndarray]:
    """Choose one scaling for the whole array, so that a dark image stays dark."""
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


def _list_shard_split(split: str, shards: list[Path], wanted: str | None) -> Listing:
    _check_one_whole_set(split, shards)
    values: list[Any] = []
    declared: list[str] = []
    for path in shards:
        with reading(path, SHARD_REMEDY), pq.ParquetFile(path) as shard:
            schema = shard.schema_arrow
            _image_column(schema)
            if split == "unlabelled":
                values += [""] * shard.metadata.num_rows
                continue
            rest = [field.name for field in schema if not _is_encoded(field.type)]
            with_names = [name for name in rest if not wanted and _declared_names(schema, name)]
            column = only_label_column(
                path, rest, first_column(rest, label_columns(wanted)) or with_names
            )
            cells, names = shard.read([column])[column].to_pylist(), _declared_names(schema, column)
            values += _named(cells, names) if names else label_names(cells)[1]
            declared += names
    where = f"the {split} shards in {shards[0].parent}" if shards[1:] else str(shards[0])
    if not values:
        raise InputError(f"There are no rows in {where}. Replace or remove the file.")
    classes, labels = label_names(values)
    if declared:
        present, order = {*classes}, dict.fromkeys(declared + classes)
        classes = [name for name in order if name in present]
        if split == "train" and (empty := [name for name in order if name not in present]):
            log.warning(f"Left out, as classes with no images in {where}: {some_of(empty)}.")
    return Listing(where, classes, labels, partial(_pictures, shards))


def _check_one_whole_set(split: str, shards: list[Path]) -> None:
    if len(folders := dict.fromkeys(path.parent for path in shards)) > 1:
        raise InputError(
            f"There are {split} shards in {some_of([*folders])}. Point data.root at one data set."
        )
    check_no_repeats(shards)
    numbered = re.search(r"-\d+-of-(\d+)", shards[0].name)
    if numbered and len(shards) < int(numbered[1]):
        log.warning(
            f"{shards[0].parent} has only {len(shards)} of the {int(numbered[1])} {split} shards."
        )


def _image_column(schema: pa.Schema) -> str:
    encoded = [field.name for field in schema if _is_encoded(field.type)]
    if len(found := first_column(encoded, IMAGE_COLUMNS) or encoded) != 1:
        raise ValueError(f"none of its columns {schema.names} clearly holds the encoded images")
    return found[0]


def _is_encoded(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _declared_names(schema: pa.Schema, column: str) -> list[str]:
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    feature = metadata.get("info", {}).get("features", {}).get(column)
    listed = feature.get("names") if isinstance(feature, dict) else None
    names = [composed(str(name)) for name in listed or ()]
    counts = Counter(names)  # Two classes may share a name, as ImageNet's two cranes do.
    return [name if counts[name] == 1 else f"{name} ({n})" for n, name in enumerate(names)]


def _named(cells: list[Any], names: list[str]) -> list[str]:
    for row, cell in enumerate(cells):
        if cell is not None and not (isinstance(cell, int) and -1 <= cell < len(names)):
            raise ValueError(
                f"the label in row {row} is {cell}, not one of its {len(names)} classes"
            )
    return ["" if cell in (None, -1) else names[cell] for cell in cells]


def _pictures(shards: list[Path]) -> Iterator[Picture]:
    for path in shards:
        with reading(path, SHARD_REMEDY), pq.ParquetFile(path) as shard:
            column = _image_column(shard.schema_arrow)
            batches = shard.iter_batches(ROWS_AT_ONCE, columns=[column])
            cells = (cell for batch in batches for cell in batch.column(0).to_pylist())
            for row, cell in enumerate(cells):
                yield Picture(f"row {row} of {path}", partial(_open_cell, cell))


def _open_cell(cell: Any) -> Image.Image:
    encoded = cell["bytes"] if isinstance(cell, dict) else cell
    if encoded is None:
        raise ValueError("the shard does not hold the image's bytes")
    return open_bytes(encoded)
