"""Writes that leave the old file or the new one, and short errors about files."""

import os
import uuid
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
    """Open a temporary file, which takes the place of `path` only once it is whole."""
    # A sibling, because a rename is atomic only within one file system. Each writer has its own.
    partial = path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex[:12]}.partial")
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


def remove_partial_files(folder: Path) -> None:
    """Delete what killed writers left in a folder. No other process may be writing there."""
    for partial in folder.glob(".*.partial"):
        with suppress(OSError):
            partial.unlink()


def check_is_ours(path: Path, *marks: bytes) -> None:
    """Refuse to replace a file that holds none of the `marks` that lit_alt's own would hold.

    Call this before writing a file that the user did not name.
    """
    try:
        content = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        raise read_error(path, error) from error
    if not any(mark in content for mark in marks):
        raise InputError(
            f"{path} exists and was not written by lit_alt, so it is left alone. "
            "Move it, and repeat the command."
        )


def expand_home(path: Path | str) -> Path:
    """Expand a leading `~`. As in a shell, `~name` stays as it is if there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def read_error(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot read {path}: {error.strerror or error}. Check its permissions.")


def write_error(path: Path, error: OSError) -> RunError:
    return RunError(
        f"Cannot write {path}: {error.strerror or error}. "
        "Free some space or make the folder writable, then repeat the command."
    )


def _sync_folder(folder: Path) -> None:
    """Flush a folder, so that its renames survive a power cut, where the system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
