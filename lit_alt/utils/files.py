"""Writes that leave the old file or the new one, and short errors about files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lit_alt.errors import InputError, RunError

IMAGE_SUFFIXES = (
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".bmp", ".gif", ".tif", ".tiff"),
    *(".webp", ".pbm", ".pgm", ".ppm", ".pnm", ".avif", ".jp2", ".j2k", ".qoi", ".tga"),
    *(".heic", ".heif", ".jxl"),  # Photos that Pillow cannot read: an error, not an omission.
)


@contextmanager
def atomic_writer(path: Path) -> Iterator[BinaryIO]:
    # A sibling, because a rename is atomic only within one file system.
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        raise write_error(path, error) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_writer(path) as file:
        file.write(text.encode())


def expand_home(path: Path | str) -> Path:
    """As in a shell, `~name` stays as it is if there is no such user. pathlib raises."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def read_error(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot read {path}: {error.strerror or error}. Check its permissions.")


def write_error(path: Path, error: OSError) -> RunError:
    return RunError(
        f"Cannot write {path}: {error.strerror or error}. "
        "Free some space or make the folder writable, then repeat the command."
    )


def _sync_folder(folder: Path) -> None:
    """Keeps renames in order through a power cut. Some systems cannot, and that is no failure."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
