"""Writes finished runs as the rows of a CSV file, and reads them back as runs.

A column with a slash in its name is a metric, as a fraction where it is an error. Of the others,
one with a dot is a setting. An empty cell is a value that the run lacks.
"""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lit_alt.errors import InputError
from lit_alt.keys import table_name
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.names import data_name, method_name, spelled
from lit_alt.runs.stored import StoredRun, find_runs
from lit_alt.runs.validity import broken_conditions
from lit_alt.study.findings import numbers_of
from lit_alt.study.meaning import used_settings
from lit_alt.utils.files import read_error, write_text

MINUTES = "time/train_minutes"
# These columns are text, even where a value looks like a number, as a commit may.
TEXT = ("run", "data", "method", "commit", "hardware", "not_certified")
# The parts of a result, other than its metrics, that say what the metrics are of.
FACTS = ("steps", "stopped_early", "sizes", "certificate", "measured_by")


def keep_runs(
    folders: Sequence[Path], path: Path, commit: str | None = None, add: bool = False
) -> int:
    """Write a row for each finished run under the folders, and return the number of rows.

    With `add`, the file's rows of other runs stay.
    """
    runs = [run for folder in folders for run in find_runs(folder)]
    for run in runs:
        if not run.result:
            print(f"Left out {run.name}: {run.fault}")
    if not (rows := [_row(run, commit) for run in runs if run.result]):
        raise InputError("No run has finished yet.")
    if add:
        names = {row["run"] for row in rows}
        rows = [row for row in _read_rows(path) if row["run"] not in names] + rows
    text, columns = io.StringIO(), dict.fromkeys(name for row in rows for name in row)
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: spelled(value) for name, value in row.items()} for row in rows)
    write_text(path, text.getvalue())
    return len(rows)


def read_runs(path: Path) -> list[StoredRun]:
    """Return the runs of a file that `keep_runs` wrote. A run's `result` holds its whole row."""
    runs = []
    for row in _read_rows(path):
        values = {name: _parsed(name, text) for name, text in row.items() if text}
        run = StoredRun(row["run"], RunFolder(row["run"]), {"seed_everything": values["seed"]})
        run.result = values
        run.settings = {k: v for k, v in values.items() if "." in k and "/" not in k}
        runs.append(run)
    return runs


def _read_rows(path: Path) -> list[dict[str, Any]]:
    try:
        with path.open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))
    except OSError as error:
        raise read_error(path, error) from error


def _row(run: StoredRun, commit: str | None) -> dict[str, Any]:
    result, settings = run.result, used_settings(run)
    if not (commit := result.get("git_commit") or commit):
        raise InputError(f"{run.name} recorded no commit. Give the one that it ran as --commit.")
    metrics = {
        key: value
        for key, value in numbers_of(result).items()
        if "/" in key and not table_name(key).endswith("Y")  # Those of each class are too many.
    }
    if rows := run.folder.read_metrics():
        metrics[MINUTES] = round(sum(row["time/train_s"] for row in rows) / 60, 3)
    return {
        "run": run.name,
        "data": data_name(settings),
        "method": method_name(settings),
        "seed": run.seed,
        "commit": commit,
        "hardware": _hardware(result["hardware"]),
        **metrics,
        "not_certified": " ".join(broken_conditions(result)),
        **{name: result[name] for name in FACTS if name in result},
        **settings,
    }


def _hardware(about: dict[str, Any]) -> str:
    devices = f"{about['world_size']} × " if about["world_size"] > 1 else ""
    threads = "1 thread" if about["threads"] == 1 else f"{about['threads']} threads"
    return f"{devices}{about['device']}, {threads}, {about['precision']}"


def _parsed(column: str, text: str) -> Any:
    """The reverse of `spelled`."""
    if column in TEXT:
        return text
    try:
        return json.loads(text)
    except ValueError:
        return text
