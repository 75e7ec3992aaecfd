"""Parquet shards with a column of encoded images and one of labels, as on the Hugging Face hub."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from lit_alt.data.custom.decoding import open_bytes
from lit_alt.data.custom.files import left_out
from lit_alt.data.custom.labels import label_names
from lit_alt.data.custom.listing import Listing, Listings, Picture
from lit_alt.data.custom.names import composed, some_of, split_named
from lit_alt.data.readers.base import reading
from lit_alt.data.readers.parquet import check_no_repeats
from lit_alt.errors import InputError

log = logging.getLogger(__name__)

REMEDY = "Replace it with a shard that has encoded images in `image` and their classes in `label`."
IMAGE_COLUMNS = ("image", "img")
LABEL_COLUMNS = ("label", "labels", "fine_label", "class", "target")
ROWS_AT_ONCE = 64


def list_shards(shards: Sequence[Path], root: Path) -> Listings:
    by_split: dict[str, list[Path]] = {}
    for path in shards:
        if split := _split_of(path, root):
            by_split.setdefault(split, []).append(path)
    if by_split:
        unused = [path for path in shards if not _split_of(path, root)]
        for warning in left_out(unused, "as not named train, val or test"):
            log.warning(warning)
    by_split = by_split or {"train": [*shards]}
    return {split: _list_split(split, paths) for split, paths in by_split.items()}


def _split_of(shard: Path, root: Path) -> str | None:
    folder = "" if root in (shard, shard.parent) else shard.parent.name
    names = [*re.split(r"[\W\d_]+", shard.stem), folder]
    return next(filter(None, map(split_named, names)), None)


def _list_split(split: str, shards: list[Path]) -> Listing:
    _check_one_whole_set(split, shards)
    values: list[Any] = []
    declared: list[str] = []
    for path in shards:
        with reading(path, REMEDY), pq.ParquetFile(path) as shard:
            _, column = _columns(shard.schema_arrow)
            cells = shard.read([column])[column].to_pylist()
            names = _declared_names(shard.schema_arrow, column)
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


def _columns(schema: pa.Schema) -> tuple[str, str]:
    """The columns of the images and of the labels."""
    encoded = [field.name for field in schema if _is_encoded(field.type)]
    rest = [name for name in schema.names if name not in encoded]
    image = _choose(encoded, IMAGE_COLUMNS) or encoded
    label = _choose(rest, LABEL_COLUMNS) or [name for name in rest if _declared_names(schema, name)]
    if len(image) != 1 or len(label) != 1:
        lacking = "labels" if len(image) == 1 else "encoded images"
        raise ValueError(f"none of its columns {schema.names} clearly holds the {lacking}")
    return image[0], label[0]


def _choose(columns: list[str], wanted: Sequence[str]) -> list[str]:
    return [column for name in wanted for column in columns if column.lower() == name][:1]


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
        if not isinstance(cell, int) or not 0 <= cell < len(names):
            raise ValueError(
                f"the label in row {row} is {cell}, not one of its {len(names)} classes"
            )
    return [names[cell] for cell in cells]


def _pictures(shards: list[Path]) -> Iterator[Picture]:
    for path in shards:
        with reading(path, REMEDY), pq.ParquetFile(path) as shard:
            column, _ = _columns(shard.schema_arrow)
            batches = shard.iter_batches(ROWS_AT_ONCE, columns=[column])
            cells = (cell for batch in batches for cell in batch.column(0).to_pylist())
            for row, cell in enumerate(cells):
                yield Picture(f"row {row} of {path}", partial(_open_cell, cell))


def _open_cell(cell: Any) -> Image.Image:
    encoded = cell["bytes"] if isinstance(cell, dict) else cell
    if encoded is None:
        raise ValueError("the shard does not hold the image's bytes")
    return open_bytes(encoded)
