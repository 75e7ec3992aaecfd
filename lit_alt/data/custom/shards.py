"""Reads Parquet shards of encoded images and their labels, as on the Hugging Face hub."""

import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from lit_alt.data.custom.classes import label_names
from lit_alt.data.custom.columns import (
    Table,
    first_column,
    named_label_column,
    no_label_column,
    require_one_labelling,
    require_split_column,
    split_column,
    stated_splits,
)
from lit_alt.data.custom.decoding import open_bytes
from lit_alt.data.custom.listing import Choices, Listing, Listings, Picture
from lit_alt.data.custom.names import composed, left_out, some_of, split_of_table
from lit_alt.data.readers.file_format import reading
from lit_alt.data.readers.parquet import check_no_repeats
from lit_alt.errors import InputError

log = logging.getLogger(__name__)

SHARD_REMEDY = (
    "Replace it with a shard that has encoded images in `image` and their classes in `label`."
)
IMAGE_COLUMNS = ("image", "img")
ROWS_AT_ONCE = 64


def list_shards(shards: Sequence[Path], root: Path, choices: Choices) -> Listings:
    """List the shards of each split. If no name says a split, all are for training."""
    by_split: dict[str, list[Path]] = {}
    for path in shards:
        if split := split_of_table(path, root):
            by_split.setdefault(split, []).append(path)
    unused = [path for path in shards if not split_of_table(path, root)]
    if set(by_split) <= {"unlabelled"}:
        by_split, unused = by_split | {"train": unused}, []
    for warning in left_out(unused, "as not named train, val or test"):
        log.warning(warning)
    return {name: _list_split(name, paths, choices) for name, paths in by_split.items() if paths}


def _list_split(split: str, shards: list[Path], choices: Choices) -> Listing:
    _check_one_whole_set(split, shards)
    values: list[str] = []
    declared: list[str] = []
    columns = defaultdict[str, list[str]](list)
    are_numbers = False
    for path in shards:
        with reading(path, SHARD_REMEDY), pq.ParquetFile(path) as shard:
            schema, start = shard.schema_arrow, len(values)
            _image_column(schema)
            table, label = _plain_columns(path, shard), None
            if split == "unlabelled":
                values += [""] * shard.metadata.num_rows
            else:
                label = _label_column(table, schema, choices)
                cells, names = (
                    shard.read([label])[label].to_pylist(),
                    _declared_names(schema, label),
                )
                values += _named(cells, names) if names else label_names(cells)[1]
                declared += names
                are_numbers = pa.types.is_integer(schema.field(label).type)
        for title in _unused_columns(table, label, split, choices):
            columns[title] += [""] * (start - len(columns[title])) + table.column(title)
    where = f"the {split} shards in {shards[0].parent}" if len(shards) > 1 else str(shards[0])
    if not values:
        raise InputError(f"There are no rows in {where}. Replace or remove the file.")
    classes, labels = label_names(values)
    if declared:
        present, order = set(classes), dict.fromkeys(declared + classes)
        classes = [name for name in order if name in present]
        if split == "train" and (empty := [name for name in order if name not in present]):
            log.warning(f"Left out, as classes with no images in {where}: {some_of(empty)}.")
    whole = {title: cells + [""] * (len(values) - len(cells)) for title, cells in columns.items()}
    pictures = partial(_pictures, shards)
    return Listing(where, classes, labels, pictures, columns=whole, order_is_stated=are_numbers)


def _plain_columns(path: Path, shard: pq.ParquetFile) -> Table:
    """Read the columns of single values, as text."""
    kinds = {field.name: field.type for field in shard.schema_arrow}
    titles = [t for t, kind in kinds.items() if not (pa.types.is_nested(kind) or _is_encoded(kind))]
    columns = [column.to_pylist() for column in shard.read(titles).columns]
    rows = [
        ["" if cell is None else str(cell) for cell in row] for row in zip(*columns, strict=True)
    ]
    return Table(path, titles, rows, list(range(len(rows))))


def _label_column(table: Table, schema: pa.Schema, choices: Choices) -> str:
    titles = [field.name for field in schema if not _is_encoded(field.type)]
    if named := named_label_column(titles, choices):
        require_one_labelling(table, choices)
        return named
    with_names = [title for title in titles if _declared_names(schema, title)]
    if choices.label_column or len(with_names) != 1:
        raise InputError(no_label_column(table.path, titles))
    return with_names[0]


def _unused_columns(table: Table, label: str | None, split: str, choices: Choices) -> list[str]:
    """Return the other columns' titles, and refuse one that gives rows to another split."""
    titles = [title for title in table.header if title != label]
    if split == "train":
        require_split_column(titles, choices)
    marker = split_column(table, titles, choices)
    if marker and not set(stated_splits(table, marker, choices.reading)) <= {split, None}:
        choices.reading.refuse(
            f"The column {marker} of {table.path} marks splits, and a shard is read as one split. "
            "Write a shard for each split, or set data.split_column to none."
        )
    return [title for title in titles if title != marker]


def _check_one_whole_set(split: str, shards: list[Path]) -> None:
    if len(folders := dict.fromkeys(path.parent for path in shards)) > 1:
        raise InputError(
            f"There are {split} shards in {some_of(list(folders))}. "
            "Point data.root at one data set."
        )
    check_no_repeats(shards)
    numbered = re.search(r"-\d+-of-(\d+)", shards[0].name)
    if numbered and len(shards) < int(numbered[1]):
        log.warning(
            f"{shards[0].parent} has only {len(shards)} of the {int(numbered[1])} {split} shards."
        )


def _image_column(schema: pa.Schema) -> str:
    encoded = [field.name for field in schema if _is_encoded(field.type)]
    if named := first_column(encoded, IMAGE_COLUMNS):
        return named
    if len(encoded) != 1:
        raise ValueError(f"none of its columns {schema.names} clearly holds the encoded images")
    return encoded[0]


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
