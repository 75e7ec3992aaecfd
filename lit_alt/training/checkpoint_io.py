"""Checkpoint files that are written atomically and read without running code."""

from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins import TorchCheckpointIO

from lit_alt.runs.checkpoint import read_checkpoint
from lit_alt.utils.files import atomic_writer


class SafeCheckpointIO(TorchCheckpointIO):
    """Saves through a sibling file, and loads only tensors and plain data.

    Lightning's own class stages the file in $TMPDIR, and swallows a PermissionError.
    """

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
