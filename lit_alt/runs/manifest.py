"""A sweep's folder, and its manifest sweep.json, which lists the runs that it should hold."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from omegaconf import OmegaConf

from lit_alt.errors import InputError
from lit_alt.runs.escaping import escaped
from lit_alt.runs.folder import check_format_version, folder_lock
from lit_alt.runs.identity import is_config
from lit_alt.utils.files import expand_home, read_error, write_text

FORMAT_VERSION = 1


class Entry(NamedTuple):
    """One run in sweep.json. `folder` is relative to that file."""

    folder: str
    experiment: str
    seed: int
    config: dict[str, Any]


class SweepFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = expand_home(path)
        self.manifest = self.path / "sweep.json"
        self.launches = self.path / "launch"

    def config_file(self, folder: str) -> Path:
        """The settings from which the run in `folder` is launched."""
        return self.launches / f"{folder}.yaml"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for a turn at the folder's records, which several sweeps may share."""
        with folder_lock(self.path, self.launches / "sweep.lock", "--out", timeout=-1):
            yield

    def add(self, name: str, entries: Sequence[Entry]) -> None:
        """List runs beside those of earlier sweeps. The first sweep gives the folder its name."""
        with self.locked():
            first_name, earlier = self.read_manifest()
            by_folder = {entry.folder: entry for entry in (*earlier, *entries)}
            manifest = {
                "format_version": FORMAT_VERSION,
                "name": first_name or name,
                "runs": [entry._asdict() for entry in by_folder.values()],
            }
            write_text(self.manifest, json.dumps(manifest, indent=2) + "\n")
            # A job may start days from now, when the experiment's files have been edited.
            for entry in entries:
                write_text(self.config_file(entry.folder), OmegaConf.to_yaml(escaped(entry.config)))

    def read_manifest(self) -> tuple[str | None, list[Entry]]:
        """The sweep's name and its runs. A folder with no manifest has neither."""
        try:
            manifest = json.loads(self.manifest.read_bytes())
            check_format_version(manifest, self.manifest)
            entries = [
                Entry(run["folder"], run.get("experiment"), run.get("seed"), run["config"])
                for run in manifest["runs"]
            ]
            if not all(isinstance(e.folder, str) and is_config(e.config) for e in entries):
                raise ValueError("A run has no folder or no config.")
        except (FileNotFoundError, NotADirectoryError):
            return None, []
        except OSError as error:
            raise read_error(self.manifest, error) from error
        except InputError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{self.manifest} is damaged. Delete it, and repeat each sweep of this folder."
            ) from error
        return manifest.get("name"), entries
