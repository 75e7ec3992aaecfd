"""Finds the file that model.init_from names, and reads it without running any of its code."""

import hashlib
import json
import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch.serialization import get_unsafe_globals_in_checkpoint, safe_globals

from lit_alt.errors import InputError, describe_fault
from lit_alt.runs.checkpoint import check_archive
from lit_alt.runs.folder import check_format_version
from lit_alt.utils.files import expand_home, read_error

HUB = "hf-hub:"
MODEL_FILES = ("model.safetensors", "pytorch_model.bin")
FILES_IN_A_FOLDER = ("checkpoints/last.ckpt", *MODEL_FILES)
SAVE_WEIGHTS = "Save only the weights: torch.save(network.state_dict(), FILE)."


def split_source(source: str) -> tuple[str, str | None]:
    """Split FILE#NAME into the file and the name of a set of weights in it, if there is one."""
    place, mark, name = source.rpartition("#")
    if not mark or "/" in name or expand_home(source).exists():
        return source, None
    return place, name


def weights_file(source: str) -> Path:
    """Find the file that model.init_from means, and download it if it is on the hub."""
    source, _ = split_source(source)
    if source.startswith(HUB):
        return _download(source, "model.safetensors")
    place = expand_home(source)
    for path in [place] + [place / name for name in FILES_IN_A_FOLDER]:
        if path.is_file():
            return path
    raise InputError(
        f"model.init_from: there are no weights at {place}. Give a file of weights, a run's "
        f"folder, a folder with model.safetensors, or {HUB}OWNER/NAME."
    )


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_weights_file(path: Path, tensors: bool = True) -> Any:
    """Read all that a file holds. With `tensors=False`, skip the data of a pickle's tensors."""
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        if tensors:
            check_archive(path)
        with safe_globals(_stand_ins_for(path)):
            return torch.load(path, "cpu" if tensors else "meta", weights_only=True)
    except PermissionError as error:
        raise read_error(path, error) from error
    except Exception as error:  # A damaged file fails in many ways.
        if isinstance(error, pickle.UnpicklingError) and (names := _code_named_by(path, error)):
            raise InputError(
                f"Cannot read {path} without its pickled code, which is never run: {names}. "
                + SAVE_WEIGHTS
            ) from error
        raise InputError(
            f"Cannot read {path}: it is damaged, or is no file of PyTorch or safetensors. "
            f"Fetch it again. Or: {SAVE_WEIGHTS}"
        ) from error


def is_own_checkpoint(contents: Any, path: Path) -> bool:
    """Whether a file's contents are one of lit_alt's checkpoints. A newer format is refused."""
    if not (isinstance(contents, Mapping) and {"format_version", "checksums"} <= contents.keys()):
        return False
    check_format_version(contents, path)
    return True


def run_checkpoint(source: str) -> Mapping[str, Any] | None:
    """Read what the checkpoint at `source` says of its run, or return None if it is not ours."""
    if source.startswith(HUB):
        return None
    path = weights_file(source)
    if not zipfile.is_zipfile(path):
        return None
    contents = read_weights_file(path, tensors=False)
    return contents if is_own_checkpoint(contents, path) else None


def published_config(source: str, name: str) -> dict[str, Any]:
    """Read a JSON file that is published with a model, or return {} if it has none."""
    source, _ = split_source(source)
    try:
        path = _download(source, name) if source.startswith(HUB) else _beside(source, name)
    except InputError:
        return {}
    if not (path and path.is_file()):
        return {}
    try:
        config = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}. Correct it, or remove it.") from error
    return config if isinstance(config, dict) else {}


def _beside(source: str, name: str) -> Path | None:
    """Locate a file of a model's folder. A lone file of weights has no such folder."""
    place = expand_home(source)
    if place.name in MODEL_FILES:
        return place.with_name(name)
    return place / name if place.is_dir() else None


def _download(source: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download  # It is slow to import.

    repository, _, revision = source.removeprefix(HUB).partition("@")
    try:
        return Path(hf_hub_download(repository, name, revision=revision or None))
    except Exception as error:  # Each kind of connection has errors of its own.
        raise InputError(
            f"model.init_from: cannot download {name} of {repository}. "
            f"{describe_fault(error)}. Check the name, or give a folder that holds the file."
        ) from error


class _Inert:
    """Stands in for a class or function that a pickle names. It takes any arguments and state."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


class _InertDict:
    """Stands in for a subclass of dict. PyTorch puts items only into the plain kinds."""

    def __new__(cls, *arguments: Any) -> Any:
        return OrderedDict()


def _stand_ins_for(path: Path) -> list[Any]:
    """Pair each name that PyTorch would refuse with a stand-in, so that settings do no harm."""
    names = _unsafe_names(path)
    return [(_InertDict if name.lower().endswith("dict") else _Inert, name) for name in names]


def _unsafe_names(path: Path) -> list[str]:
    # PyTorch can list them only for the archives that it has written since version 1.6.
    return sorted(get_unsafe_globals_in_checkpoint(path)) if zipfile.is_zipfile(path) else []


def _code_named_by(path: Path, error: Exception) -> str:
    if refused := re.search(r"GLOBAL (\S+)", str(error)):
        return refused[1]
    try:
        return ", ".join(_unsafe_names(path))[:200]
    except pickle.UnpicklingError:
        return ""
