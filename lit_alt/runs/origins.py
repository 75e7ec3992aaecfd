"""What a run came from beside its settings: the user's own code, and files of starting weights.

A run's origins are hashes by key, such as `model.regularizer.code` and `model.init_from.sha256`.
Each is written SCHEME:HASH. A hash that is missing, or of another scheme, matches any.
"""

import json
import os
import pkgutil
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lit_alt.runs.code_hash import code_hash, is_own
from lit_alt.runs.folder import FORMAT_VERSION, RunFolder
from lit_alt.runs.identity import experiment_settings, flatten
from lit_alt.utils.files import expand_home, write_text

Origins = dict[str, str]

CLASS_SECTIONS = ("model.backbone", "model.regularizer", "model.optimizer", "data")
WEIGHTS_SUFFIXES = (".ckpt", ".pt", ".pth", ".safetensors")


def code_origins(config: dict[str, Any]) -> Origins:
    """Return a hash of the user's own code in each part of the run that has any."""
    own = defaultdict(list)
    for key, path, found in named_code(config):
        if is_own(path):
            own[f"{part_of(key)}.code"].append(found)
    return {key: code_hash(roots) for key, roots in own.items()}


def named_code(config: dict[str, Any]) -> Iterator[tuple[str, str, Any]]:
    """Yield the key, the import path and the object of each class or function that is named."""
    for key, value in experiment_settings(config).items():
        for path, is_import_path in _texts_in(value, key):
            # Other text, such as weights.pt, must not make weights.py run.
            if "." in path and (is_import_path or path.partition(".")[0] in sys.modules):
                with suppress(ImportError, AttributeError, ValueError):
                    if callable(found := pkgutil.resolve_name(path)):
                        yield key, path, found


def teachers_of(config: dict[str, Any]) -> dict[str, Path]:
    """Return the files of weights, or runs' checkpoints, that arguments of own classes name."""
    settings, files = dict(flatten(config)), {}
    for key, value in settings.items():
        owner = settings.get(f"{part_of(key)}.class_path", "lit_alt.")
        if not key.startswith("model.") or owner.startswith("lit_alt."):
            continue
        texts = [text for text, is_import_path in _texts_in(value, key) if not is_import_path]
        for number, text in enumerate(texts):
            for file in expand_home(text), RunFolder(text).checkpoint:
                if file.suffix in WEIGHTS_SUFFIXES and os.path.isfile(file):  # noqa: PTH113 (any text)
                    files[f"{key}[{number}]" if number else key] = file
    return files


def part_of(key: str) -> str:
    """Return the section of the class that a key belongs to, or else the key."""
    return next((section for section in CLASS_SECTIONS if key.startswith(f"{section}.")), key)


def libraries_of(config: dict[str, Any]) -> dict[str, str]:
    """Return the version of each installed library whose classes or functions a run names."""
    packages = {path.partition(".")[0] for _, path, _ in named_code(config) if not is_own(path)}
    versions = {name: getattr(sys.modules.get(name), "__version__", "") for name in packages}
    return {name: str(version) for name, version in sorted(versions.items()) if version}


def are_different(first: str, second: str) -> bool:
    return first != second and first.partition(":")[0] == second.partition(":")[0]


def edits_since(recorded: Origins, current: Origins, harmless: Iterable[list[str]]) -> Origins:
    """Return the current origins that differ from a run's, other than by a harmless edit."""
    names = common_names(harmless)
    return {
        key: new
        for key, new in current.items()
        if are_different(old := recorded.get(key, new), new)
        and names.get(old, old) != names.get(new, new)
    }


def common_names(harmless: Iterable[list[str]]) -> dict[str, str]:
    """Map each hash to one name for all that harmless edits connect it with."""
    names: dict[str, str] = {}
    for old, new in harmless:
        replaced, kept = names.setdefault(old, old), names.setdefault(new, new)
        names = {key: kept if name == replaced else name for key, name in names.items()}
    return names


def read_harmless_edits(folder: RunFolder) -> list[list[str]]:
    """Return the pairs of hashes that the user has declared equivalent for a run."""
    try:
        pairs = json.loads(folder.harmless_edits.read_bytes())["edits"]
        return [[str(old), str(new)] for old, new in pairs]
    except (OSError, ValueError, KeyError, TypeError):  # Without them, an edit is refused.
        return []


def keep_harmless_edits(folder: RunFolder, recorded: Origins, edits: Origins) -> None:
    pairs = read_harmless_edits(folder) + [[recorded[key], new] for key, new in edits.items()]
    record = {"format_version": FORMAT_VERSION, "edits": pairs}
    write_text(folder.harmless_edits, json.dumps(record, indent=2) + "\n")


def _texts_in(value: Any, key: str) -> Iterator[tuple[str, bool]]:
    """Yield each text in a setting's value, and whether it can only be an import path."""
    if isinstance(value, str):
        yield value, key.endswith(("class_path", "lr_schedule"))
    elif isinstance(value, list):
        for item in value:
            yield from _texts_in(item, key)
    elif isinstance(value, Mapping):
        for name, item in value.items():
            yield from _texts_in(item, str(name))
