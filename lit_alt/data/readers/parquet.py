"""Parquet shards in the layout of the Hugging Face hub."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from PIL import Image

from lit_alt.data.download import HubFile, RemoteFile
from lit_alt.data.readers.file_format import (
    IMAGE_SHAPE,
    Arrays,
    checked_arrays,
    concatenate,
    reading,
)
from lit_alt.errors import InputError


@dataclass(frozen=True)
class ParquetShards:
    """A data set's shards. `repository`, `subfolder` and `revision` are their place on the hub."""

    repository: str
    subfolder: str
    image_column: str
    label_column: str
    # Not in the repr, which keys the cache of decoded images.
    revision: str = field(default="main", repr=False)
    sha256: dict[str, str] = field(default_factory=dict, repr=False)  # Of each split's shard.

    def files(self, folder: Path, split: str) -> list[Path]:
        for place in folder / self.subfolder, folder, folder / "data":
            shards = [*place.glob(f"{split}.parquet"), *place.glob(f"{split}-*.parquet")]
            if shards:
                return sorted(shards)
        return []

    def read(self, files: Sequence[Path], split: str) -> Arrays:
        check_no_repeats(files)
        return concatenate([self._read_shard(path) for path in files])

    def remote_files(self) -> list[RemoteFile]:
        names = {s: f"{self.subfolder}/{s}-00000-of-00001.parquet" for s in ("train", "test")}
        return [
            HubFile(self.repository, self.revision, names[s], self.sha256.get(s)) for s in names
        ]

    def _read_shard(self, path: Path) -> Arrays:
        with reading(path), pq.ParquetFile(path) as shard:
            wanted, present = [self.image_column, self.label_column], shard.schema_arrow.names
            if not set(wanted) <= set(present):
                raise ValueError(f"its columns are {present}, and {wanted} are needed")
            table = shard.read(wanted)
            images = np.empty((len(table), *IMAGE_SHAPE), dtype=np.uint8)
            for row, cell in enumerate(table[self.image_column].to_pylist()):
                images[row] = _decode(cell["bytes"], row)
            return checked_arrays(images, table[self.label_column].to_numpy())


def _decode(encoded: bytes, row: int) -> np.ndarray:
    try:
        image = Image.open(io.BytesIO(encoded))
        if image.size != IMAGE_SHAPE[:2]:
            raise ValueError(f"the image in row {row} has size {image.size}, not (32, 32)")
        return np.asarray(image.convert("RGB"))
    except OSError as error:
        raise ValueError(f"the image in row {row} cannot be decoded") from error


def check_no_repeats(files: Sequence[Path]) -> None:
    """Refuse a copy of a shard, or a split that is cut twice, which would repeat images."""
    numbered = [re.search(r"-(\d+)-of-(\d+)", path.name) for path in files]
    places = [(int(match[1]), int(match[2])) for match in numbered if match]
    if places and (len(set(places)) < len(files) or len({total for _, total in places}) > 1):
        raise InputError(
            f"{files[0].parent} holds more than one copy of a split: "
            f"{', '.join(path.name for path in files)}. Keep one set of shards."
        )
