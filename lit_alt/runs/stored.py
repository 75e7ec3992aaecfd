"""Finds the runs under a folder: those that are there, and those that a sweep planned."""

import json
import logging
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from lit_alt.errors import InputError
from lit_alt.keys import without_values_of_logits
from lit_alt.runs.escaping import unescaped
from lit_alt.runs.folder import CONFIG_HEADER, FORMAT_VERSION, RunFolder, check_format_version
from lit_alt.runs.identity import (
    Settings,
    differences,
    digest,
    experiment_settings,
    flatten,
    is_config,
)
from lit_alt.runs.manifest import SweepFolder
from lit_alt.runs.migrations import upgraded_later_values
from lit_alt.runs.namesakes import tell_namesakes_apart
from lit_alt.utils.files import read_error, write_error, write_text

log = logging.getLogger(__name__)

# A later value, which an evaluation adds to a run that took probabilities for logits.
ENDS_IN_SOFTMAX = "ends_in_softmax"
RESULT_TYPES: dict[str, type | tuple[type, ...]] = {
    "test/error": (int, float),
    "test/count": int,
    "epoch": int,
    "steps": int,
    "dataset": str,
    "sizes": dict,
    "checksums": dict,
    "hardware": dict,
    "subset": bool,
    "stopped_early": bool,
}


@dataclass
class StoredRun:
    """A run as a table sees it, which may be finished, unfinished or only planned.

    `config` is empty if nothing says what the run was. With no `result`, `fault` says why.
    `origins` holds further settings, which tell it from runs with the same config.
    """

    name: str
    folder: RunFolder
    config: dict[str, Any] = field(default_factory=dict)
    result: dict[str, Any] = field(default_factory=dict)
    fault: str = ""
    origins: Settings = field(default_factory=dict)

    @property
    def seed(self) -> int:
        return self.config["seed_everything"]

    @property
    def data_root(self) -> str | None:
        return dict(flatten(self.config)).get("data.root")

    @cached_property
    def settings(self) -> Settings:
        return experiment_settings(self.config) | self.origins


def find_runs(root: Path) -> list[StoredRun]:
    """The planned runs in their sweep's order, then any others."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give a run's folder, or one that holds runs.")
    folders = list(_walk(root))
    runs, planned = [], set()
    for folder in folders:
        for entry in SweepFolder(folder).read_manifest()[1]:
            planned.add((folder / entry.folder).resolve())
            runs += _against_plan(_found_run(folder / entry.folder, root), entry.config)
    for path in folders:
        if is_run_folder(path) and path.resolve() not in planned:
            runs.append(_found_run(path, root))
    if not runs:
        raise InputError(f"There are no runs in {root}. Give a folder that fit or sweep wrote.")
    tell_namesakes_apart(runs)
    return runs


def read_run(path: Path) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """The settings of the run in a folder, and its result if it has finished."""
    folder = RunFolder(path)
    if os.path.lexists(folder.result):
        result = checked_result(folder)
        return result["config"], result
    if not is_run_folder(path):
        raise InputError(
            f"There is no run in {path}. Give a folder that fit wrote, "
            "or use load_runs for a folder of runs."
        )
    if not (config := stored_config(folder)):
        raise InputError(f"{folder.config} is damaged. Repeat the run's fit command.")
    return config, None


def is_run_folder(path: Path) -> bool:
    folder = RunFolder(path)
    return os.path.lexists(folder.result) or CONFIG_HEADER in config_text(folder)


def config_text(folder: RunFolder) -> str:
    try:
        return folder.config.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def checked_result(folder: RunFolder) -> dict[str, Any]:
    """The contents of result.json, with the values that were added to the run later."""
    result = folder.read_result()
    is_whole = all(isinstance(result.get(key), kind) for key, kind in RESULT_TYPES.items())
    if not (is_whole and _has_numbers(result) and is_config(result.get("config"))):
        raise InputError(f"{folder.result} is damaged: a value is missing, or is not a number.")
    later = upgraded_later_values(_later_values(folder, result), folder.certificate)
    result |= {key: value for key, value in later.items() if key not in result}
    return without_values_of_logits(result) if result.get(ENDS_IN_SOFTMAX) else result


def read_rows(folder: RunFolder, result: Mapping[str, Any] | None) -> list[dict[str, float]]:
    """Return a row for each epoch of the run with this result, without values known to be wrong."""
    rows = folder.read_metrics()
    if result and result.get(ENDS_IN_SOFTMAX):
        return [without_values_of_logits(row) for row in rows]
    return rows


def is_current(derived: Mapping[str, Any], result: Mapping[str, Any]) -> bool:
    """Whether a file's contents, which name the weights that they came from, are this result's."""
    return "weights" not in result or derived.get("weights") == result["weights"]


def add_values(folder: RunFolder, values: Mapping[str, Any], replacing: Sequence[str] = ()) -> None:
    """Keep values with a finished run, so that tables, reports and `load_run` show them.

    A key with a slash holds a finite number, and any other key holds plain data. A value replaces
    an earlier addition under its key, but never one of result.json, which is left as it is.
    Earlier additions that are named in `replacing`, or lie under such a name, are dropped.

    Example:
        `add_values(RunFolder("runs/dual"), {"test/fog/error": 0.31, "test/fog/count": 500})`
    """
    result, path = folder.read_result(), folder.later_values
    if not _has_numbers(values):
        raise InputError(f"Only finite numbers can be kept with a run, and not all are: {values}")
    try:
        with FileLock(folder.path / ".later_values.lock"):
            earlier = _later_values(folder, result)
            prefixes = tuple(f"{name.removesuffix('/')}/" for name in replacing)
            kept = {key: earlier[key] for key in earlier if not f"{key}/".startswith(prefixes)}
            merged = kept | dict(values)
            record = {"format_version": FORMAT_VERSION, "of": _training(result), "values": merged}
            write_text(path, json.dumps(record, allow_nan=False, indent=2) + "\n")
    except OSError as error:
        raise write_error(path, error) from error


def _later_values(folder: RunFolder, result: Mapping[str, Any]) -> dict[str, Any]:
    """What `add_values` kept. Values from an earlier training in the same folder do not count."""
    path = folder.later_values
    try:
        record = json.loads(path.read_bytes())
        check_format_version(record, path)
        if not _has_numbers(record["values"]):
            raise ValueError("A value is not a number.")
        return record["values"] if record["of"] == _training(result) else {}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, AttributeError, InputError):
        log.warning(f"{path} is damaged, or from a newer lit_alt, so its values are left out.")
        return {}


def _training(result: Mapping[str, Any]) -> str:
    """Return a hash that tells one training from another."""
    evidence = [result.get(key) for key in ("config", "steps", "train/loss", "test/error")]
    if "weights" in result:
        evidence.append(result["weights"])
    return digest(evidence)


def _has_numbers(values: Mapping[str, Any]) -> bool:
    metrics = (value for key, value in values.items() if "/" in key)
    return all(isinstance(value, int | float) and math.isfinite(value) for value in metrics)


def _walk(root: Path) -> Iterator[Path]:
    """Yield each folder under `root` once, following links."""

    def fail(error: OSError) -> None:  # To pass over it would drop its runs in silence.
        raise read_error(Path(error.filename), error)

    seen = set()
    for name, children, _ in os.walk(root, onerror=fail, followlinks=True):
        path = Path(name)
        is_new = path.resolve() not in seen
        seen.add(path.resolve())
        children[:] = sorted(set(children) - {"wandb"}) if is_new else []
        if is_new:
            yield path


def _found_run(path: Path, root: Path) -> StoredRun:
    name = root.resolve().name if path == root else os.path.relpath(path, root)
    folder = RunFolder(path)
    if os.path.lexists(folder.result):
        try:
            result = checked_result(folder)
            return StoredRun(name, folder, result["config"], result)
        except InputError:
            fault = "result.json is damaged, or from a newer lit_alt"
    else:
        fault = "unfinished" if is_run_folder(path) else "not started"
    return StoredRun(name, folder, stored_config(folder), fault=fault)


def _against_plan(found: StoredRun, config: dict[str, Any]) -> list[StoredRun]:
    """Match a run to its plan. A result counts for the experiment that it really ran."""
    plan = StoredRun(
        found.name, found.folder, config, fault=found.fault or "holds another experiment"
    )
    if not found.result:
        return [plan]
    as_planned = found.seed == plan.seed and not differences(found.config, config, "pool")
    return [found] if as_planned else [plan, found]


def stored_config(folder: RunFolder) -> dict[str, Any]:
    """The contents of config.yaml, or {} if they are not a run's settings."""
    try:
        # Through JSON, to refuse what only YAML can hold.
        config = json.loads(json.dumps(yaml.safe_load(config_text(folder))))
    except (yaml.YAMLError, TypeError, ValueError):
        return {}
    return unescaped(config) if is_config(config) else {}
