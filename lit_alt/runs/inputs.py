"""Keeps a command's output from replacing a file that its run reads."""

from pathlib import Path
from typing import Any

from lit_alt.errors import InputError
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.identity import flatten
from lit_alt.runs.names import DATA_SETS
from lit_alt.utils.files import expand_home


def check_not_input(path: Path, config: dict[str, Any], folder: RunFolder) -> None:
    """Refuse to replace the run's record, a file that a setting names, or the run's own data."""
    if not path.is_file():
        return
    record = folder.config, folder.metrics, folder.checkpoint, folder.result, folder.later_values
    if any(_is_same_file(path, own) for own in record):
        raise InputError(f"{path} is part of the run's record. Give another --out.")
    settings = dict(flatten({"data": config["data"], "model": config["model"]}))
    for key, value in settings.items():
        names = value if isinstance(value, list) else [value]
        if any(isinstance(name, str) and _is_same_file(path, expand_home(name)) for name in names):
            raise _refusal(path, key)
    root = settings.get("data.root")
    is_own_data = isinstance(root, str) and settings["data.class_path"] not in DATA_SETS
    # The run's folder may lie under data.root, or the other way round.
    is_output = _lies_under(path, folder.path) and not _lies_under(Path(str(root)), folder.path)
    if is_own_data and _lies_under(path, expand_home(str(root))) and not is_output:
        raise _refusal(path, "data.root")


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except (OSError, ValueError):  # A setting's text need not be a path at all.
        return False


def _lies_under(path: Path, folder: Path) -> bool:
    """Whether the folder holds the file, or the link that `path` is."""
    places = path.resolve(), path.parent.resolve() / path.name
    return any(_is_same_file(parent, folder) for place in places for parent in place.parents)


def _refusal(path: Path, key: str) -> InputError:
    return InputError(f"{path} is an input of the run, through {key}. Give another --out.")
