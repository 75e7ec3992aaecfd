"""Finds the runs under a folder: those that are there, and those that a sweep planned."""

import json
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from lit_alt.errors import InputError
from lit_alt.files import read_error
from lit_alt.reporting.settings import Settings, digest, experiment_settings, flatten
from lit_alt.run_folder import CONFIG_HEADER, RunFolder, check_format_version

SWEEP_FILE = "sweep.json"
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
class Run:
    """`config` is empty if nothing says what the run was. With no `result`, `fault` says why."""

    name: str
    folder: RunFolder
    config: dict[str, Any] = field(default_factory=dict)
    result: dict[str, Any] = field(default_factory=dict)
    fault: str = ""

    @property
    def seed(self) -> int:
        return self.config["seed_everything"]

    @property
    def data_root(self) -> str | None:
        return dict(flatten(self.config)).get("data.root")

    @cached_property
    def settings(self) -> Settings:
        return experiment_settings(self.config)


def find_runs(root: Path) -> list[Run]:
    """The planned runs in their sweep's order, then any others."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give a run's folder, or one that holds runs.")
    folders = list(_walk(root))
    runs, planned = [], set()
    for path, config in (entry for folder in folders for entry in _planned_runs(folder)):
        planned.add(path.resolve())
        runs += _against_plan(_read_run(path, root), config)
    for path in folders:
        if is_run_folder(path) and path.resolve() not in planned:
            runs.append(_read_run(path, root))
    if not runs:
        raise InputError(f"There are no runs in {root}. Give a folder that fit or sweep wrote.")
    return runs


def is_run_folder(path: Path) -> bool:
    folder = RunFolder(path)
    return os.path.lexists(folder.result) or CONFIG_HEADER in config_text(folder)


def config_text(folder: RunFolder) -> str:
    try:
        return folder.config.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def checked_result(folder: RunFolder) -> dict[str, Any]:
    result = folder.read_result()
    is_whole = all(isinstance(result.get(key), kind) for key, kind in RESULT_TYPES.items())
    metrics = (value for key, value in result.items() if "/" in key)
    is_finite = all(isinstance(value, int | float) and math.isfinite(value) for value in metrics)
    if not (is_whole and is_finite and _is_config(result.get("config"))):
        raise InputError(f"{folder.result} is damaged: a value is missing, or is not a number.")
    return result


def _walk(root: Path) -> Iterator[Path]:
    """Each folder once, through links too."""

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


def _planned_runs(folder: Path) -> list[tuple[Path, dict[str, Any]]]:
    path = folder / SWEEP_FILE
    damaged = f"{path} is damaged. Repeat the sweep command, or delete the file."
    try:
        sweep = json.loads(path.read_bytes())
    except FileNotFoundError:
        return []
    except OSError as error:
        raise read_error(path, error) from error
    except ValueError as error:
        raise InputError(damaged) from error
    check_format_version(sweep, path)
    try:
        planned = [(folder / run["folder"], run["config"]) for run in sweep["runs"]]
    except (KeyError, TypeError) as error:
        raise InputError(damaged) from error
    if not all(_is_config(config) for _, config in planned):
        raise InputError(damaged)
    return planned


def _read_run(path: Path, root: Path) -> Run:
    name = root.resolve().name if path == root else os.path.relpath(path, root)
    folder = RunFolder(path)
    if os.path.lexists(folder.result):
        try:
            result = checked_result(folder)
            return Run(name, folder, result["config"], result)
        except InputError:
            fault = "result.json is damaged, or from a newer lit_alt"
    else:
        fault = "unfinished" if is_run_folder(path) else "not started"
    return Run(name, folder, _stored_config(folder), fault=fault)


def _against_plan(found: Run, config: dict[str, Any]) -> list[Run]:
    """A result counts for the experiment that it ran, whatever was planned for its folder."""
    plan = Run(found.name, found.folder, config, fault=found.fault or "holds another experiment")
    if not found.result:
        return [plan]
    as_planned = found.seed == plan.seed and digest(found.settings) == digest(plan.settings)
    return [found] if as_planned else [plan, found]


def _stored_config(folder: RunFolder) -> dict[str, Any]:
    try:
        # Through JSON, to refuse what only YAML can hold.
        config = json.loads(json.dumps(yaml.safe_load(config_text(folder))))
    except (yaml.YAMLError, TypeError, ValueError):
        return {}
    return config if _is_config(config) else {}


def _is_config(config: Any) -> bool:
    flat = dict(flatten(config)) if isinstance(config, dict) else {}
    classes = flat.get("data.class_path"), flat.get("model.regularizer.class_path")
    return isinstance(flat.get("seed_everything"), int) and all(isinstance(c, str) for c in classes)
