"""Lets the processes of one sweep share what is slow to read, such as a folder of images."""

import hashlib
import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from lit_alt.errors import RunError
from lit_alt.utils.files import atomic_writer

FOLDER_VARIABLE = "LIT_ALT_READ_ONCE"

Value = TypeVar("Value")


@contextmanager
def reading_once() -> Iterator[None]:
    """Keep the values of `read_once` until the block ends, for this process and those it starts."""
    # Only its owner can write to such a folder, so its pickles can be trusted.
    with tempfile.TemporaryDirectory(prefix="lit_alt-", ignore_cleanup_errors=True) as folder:
        os.environ[FOLDER_VARIABLE] = folder
        try:
            yield
        finally:
            os.environ.pop(FOLDER_VARIABLE, None)


def read_once(key: object, read: Callable[[], Value]) -> Value:
    """Return `read()`, or inside `reading_once` a copy of its first value for this `repr(key)`."""
    folder = os.environ.get(FOLDER_VARIABLE)
    if not folder:
        return read()
    path = Path(folder, hashlib.sha256(repr(key).encode()).hexdigest())
    with suppress(FileNotFoundError), path.open("rb") as file:
        return pickle.load(file)
    value = read()
    with suppress(RunError), atomic_writer(path) as output:  # A full disk costs only time.
        pickle.dump(value, output)
    return value
