"""The files of a run. The folder is the record; W&B is a view of it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from lit_alt.errors import InputError
from lit_alt.runs.migrations import upgraded_result
from lit_alt.utils.files import expand_home, read_error, write_error, write_text

FORMAT_VERSION = 1
CONFIG_HEADER = "# The resolved configuration of a lit_alt run."


def check_format_version(stored: Any, path: Path) -> None:
    version = stored.get("format_version") if isinstance(stored, Mapping) else None
    if not isinstance(version, int):
        raise InputError(f"{path} was not written by lit_alt. Give a file from a run's folder.")
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}. Upgrade lit_alt to open it.")


@contextmanager
def folder_lock(folder: Path, lock: Path, flag: str, timeout: float) -> Iterator[None]:
    """Create the folder that `flag` named, and hold a lock file in it. A timeout of -1 is none."""
    with ExitStack() as stack:
        try:
            lock.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(lock, timeout=timeout))
        except Timeout:
            raise InputError(
                f"Another process is training in {folder}. Wait for it, or give another {flag}."
            ) from None
        except (FileExistsError, NotADirectoryError) as error:
            raise InputError(
                f"{folder} is a file, or lies under one. Give a folder as {flag}."
            ) from error
        except OSError as error:
            raise write_error(folder, error) from error
        yield


class RunFolder:
    """The paths in a run's folder, and the reading and writing of its record."""

    def __init__(self, path: Path | str) -> None:
        self.path = expand_home(path)
        self.config = self.path / "config.yaml"
        self.metrics = self.path / "metrics.jsonl"
        self.checkpoint = self.path / "checkpoints" / "last.ckpt"
        self.result = self.path / "result.json"
        self.report = self.path / "report.html"
        self.predictions = self.path / "predictions.csv"
        self.log = self.path / "fit.log"
        self.views = self.path / "views.png"
        self.mistakes = self.path / "mistakes.json"
        self.copies = self.path / "copies.txt"
        self.later_values = self.path / "later_values.json"
        self.certificate = self.path / "certificate.json"
        self.certificates = self.path / "certificates.json"
        self.harmless_edits = self.path / "harmless_edits.json"

    def is_finished(self) -> bool:
        try:
            return self.result.exists()
        except OSError as error:
            raise write_error(self.path, error) from error

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes out. The lock ends with the process, however that ends."""
        with folder_lock(self.path, self.path / ".lock", "--run_dir", timeout=0):
            yield

    def write_config(self, text: str) -> None:
        """Write config.yaml, which makes the folder a run's. Refuse if a file would be lost."""
        if in_the_way := self._files_of_the_user():
            raise InputError(
                f"{in_the_way[0]} exists and is not a run's, so training here would overwrite it. "
                "Give another --run_dir."
            )
        write_text(self.config, f"{CONFIG_HEADER}\n{text}")

    def write_metrics(self, rows: Sequence[Mapping[str, float]]) -> None:
        write_text(self.metrics, _as_lines(rows))

    def append_metrics(self, rows: Sequence[Mapping[str, float]]) -> None:
        """Add rows to metrics.jsonl, at a cost that does not grow with the rows it holds."""
        try:
            with self.metrics.open("ab") as file:
                file.write(_as_lines(rows).encode())
        except OSError as error:
            raise write_error(self.metrics, error) from error

    def write_result(self, result: Mapping[str, Any]) -> None:
        versioned = {"format_version": FORMAT_VERSION, **result}
        write_text(self.result, json.dumps(versioned, allow_nan=False, indent=2) + "\n")

    def read_metrics(self) -> list[dict[str, float]]:
        """Return a row for each finished epoch."""
        try:
            rows = [json.loads(line) for line in _whole_lines(self.metrics.read_bytes())]
            if not all(isinstance(row, dict) and "epoch" in row for row in rows):
                raise ValueError("A row has no epoch.")
        except FileNotFoundError:
            return []
        except ValueError as error:
            raise InputError(f"{self.metrics} is damaged.") from error
        except OSError as error:
            raise read_error(self.metrics, error) from error
        return rows

    def read_result(self) -> dict[str, Any]:
        try:
            result = json.loads(self.result.read_bytes())
        except ValueError as error:
            raise InputError(
                f"{self.result} is damaged. Delete it and repeat the command, "
                "which writes it again from the checkpoint."
            ) from error
        except OSError as error:
            raise read_error(self.result, error) from error
        check_format_version(result, self.result)
        return upgraded_result(result)

    def _files_of_the_user(self) -> list[Path]:
        """Return the files that `fit` would write, if they are there and the folder is no run."""
        if self.config.exists():
            return [] if CONFIG_HEADER.encode() in self.config.read_bytes() else [self.config]
        if self.checkpoint.exists():  # A run whose config.yaml was deleted.
            return []
        written = self.metrics, self.report, self.views, self.mistakes, self.copies
        return [path for path in written if path.exists()]


def _as_lines(rows: Sequence[Mapping[str, float]]) -> str:
    return "".join(json.dumps(row, allow_nan=False) + "\n" for row in rows)


def _whole_lines(content: bytes) -> list[bytes]:
    """Split into lines, without a last row that is still being appended or was cut short."""
    lines = content.splitlines()
    if lines and lines[-1].startswith(b'{"') and not content.endswith((b"\n", b"}")):
        lines.pop()
    return lines
