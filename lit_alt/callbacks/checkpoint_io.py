"""Checkpoint files that are written atomically and read without running code."""

from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins import TorchCheckpointIO

from lit_alt.errors import InputError
from lit_alt.files import atomic_writer, read_error
from lit_alt.run_folder import check_format_version


def read_checkpoint(path: Path, tensors: bool = True) -> dict[str, Any]:
    """Without `tensors`, their values are not read from the file."""
    try:
        checkpoint = torch.load(path, map_location="cpu" if tensors else "meta", weights_only=True)
    except PermissionError as error:
        raise read_error(path, error) from error
    except Exception as error:  # A damaged file fails in many ways.
        raise InputError(
            f"Cannot read {path}: it is damaged, or holds more than tensors and plain data. "
            "Restore it from a copy, or train again in a new --run_dir."
        ) from error
    check_format_version(checkpoint, path)
    return checkpoint


class SafeCheckpointIO(TorchCheckpointIO):
    """Lightning's own stages the file in $TMPDIR, and swallows a PermissionError."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        with atomic_writer(Path(path)) as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:
                # torch reports a full disk as a broken archive.
                raise error.__context__ or error from None

    def load_checkpoint(
        self, path: str | Path, map_location: Any = None, weights_only: bool | None = None
    ) -> dict[str, Any]:
        return read_checkpoint(Path(path))
