"""Reads a run's checkpoint, without running any code that it holds."""

import hashlib
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from lit_alt.errors import InputError
from lit_alt.runs.folder import check_format_version
from lit_alt.runs.migrations import upgraded_checkpoint
from lit_alt.utils.files import read_error


def check_archive(path: Path) -> None:
    """Raise BadZipFile if a file of `torch.save` fails its checksums. `torch.load` ignores them."""
    if zipfile.is_zipfile(path):  # The oldest files of weights are not archives.
        with zipfile.ZipFile(path) as archive:
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(damaged)


def read_checkpoint(path: Path, tensors: bool = True) -> dict[str, Any]:
    """Read a checkpoint and verify its checksums. With `tensors=False`, skip the tensors' data."""
    try:
        if tensors:
            check_archive(path)
        checkpoint = torch.load(path, map_location="cpu" if tensors else "meta", weights_only=True)
    except PermissionError as error:
        raise read_error(path, error) from error
    except Exception as error:  # A damaged file fails in many ways.
        raise InputError(
            f"Cannot read {path}: it is damaged, or holds more than tensors and plain data. "
            "Restore it from a copy, or train again in a new --run_dir."
        ) from error
    check_format_version(checkpoint, path)
    return upgraded_checkpoint(checkpoint, path)


def weights_checksum(state_dict: Mapping[str, Any]) -> str:
    """Return a hash of the network's tensors in a checkpoint's state dict, on any device."""
    digest = hashlib.sha256()
    for name, tensor in state_dict.items():
        if name.startswith("backbone.") and isinstance(tensor, torch.Tensor):
            digest.update(name.encode())
            digest.update(
                tensor.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data
            )
    return digest.hexdigest()[:16]
