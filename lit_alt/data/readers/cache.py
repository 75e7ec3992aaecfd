"""Keeps decoded images, so that only the first run on some files waits for the decoder."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from lit_alt.data.readers.file_format import Arrays, Format, reading

SMALLEST_CACHED_BYTES = 5_000_000


def read_cached(form: Format, files: Sequence[Path], split: str) -> Arrays:
    """Read a split through the cache. A damaged or unwritable cache costs only time."""
    folder = os.environ.get("LIT_ALT_CACHE", user_cache_path("lit_alt"))
    if not folder:
        return form.read(files, split)
    path = Path(folder).expanduser() / f"{_key(form, files, split)}.npz"
    # The archive's checksums reveal damage, which fails in many ways.
    with suppress(Exception), path.open("rb") as file, np.load(file) as stored:
        return Arrays(stored["images"], stored["labels"])
    arrays = form.read(files, split)
    if arrays.images.nbytes >= SMALLEST_CACHED_BYTES:
        with suppress(OSError):
            _store(arrays, path)
    return arrays


def _key(form: Format, files: Sequence[Path], split: str) -> str:
    """Hash the files' content, since a replaced file may keep its name, size and date."""
    digest = hashlib.sha256(repr((form, split, [path.name for path in files])).encode())
    for path in files:
        with reading(path), path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


def _store(arrays: Arrays, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # A folder of its own, since several ranks or runs may decode at once.
    with tempfile.TemporaryDirectory(dir=path.parent) as staging:
        staged = Path(staging, path.name)
        np.savez(staged, images=arrays.images, labels=arrays.labels)
        staged.replace(path)
