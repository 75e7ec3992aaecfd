"""The runs that a sweep's folder is meant to hold, and `sweep.json`, which lists them."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from omegaconf import OmegaConf

from lit_alt.errors import InputError
from lit_alt.files import expand_home, read_error, write_error, write_text
from lit_alt.reporting.runs import SWEEP_FILE
from lit_alt.run_folder import RunFolder

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    """An entry of sweep.json. `folder` is relative to that file."""

    folder: str
    experiment: str
    seed: int
    config: dict[str, Any]

    @property
    def devices(self) -> int:
        return int(self.config["trainer"]["devices"])

    @property
    def may_use_gpu(self) -> bool:
        return self.config["trainer"]["accelerator"] in ("auto", "gpu", "cuda")


class SweepFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = expand_home(path)
        self.manifest = self.path / SWEEP_FILE
        self.launches = self.path / "launch"

    def of(self, run: Run) -> RunFolder:
        return RunFolder(self.path / run.folder)

    def log_of(self, run: Run) -> Path:
        return self.of(run).path / "fit.log"

    def fit_arguments(self, run: Run) -> list[str]:
        return [f"--config={self._config_of(run)}", f"--run_dir={self.of(run).path}"]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Sweeps may share a folder, so they take turns at its records."""
        with ExitStack() as stack:
            try:
                self.launches.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(self.launches / "sweep.lock"))
            except (FileExistsError, NotADirectoryError) as error:
                raise InputError(
                    f"{self.path} is a file, or lies under one. Give a folder as --out."
                ) from error
            except OSError as error:
                raise write_error(self.path, error) from error
            yield

    def listed_runs(self) -> list[Run]:
        return self._read_manifest()[1]

    def add(self, name: str, runs: Sequence[Run]) -> None:
        """Lists `runs` with those of earlier sweeps. The first sweep gives the folder its name."""
        with self.locked():
            first_name, earlier = self._read_manifest()
            by_folder = {run.folder: run for run in (*earlier, *runs)}
            manifest = {
                "format_version": FORMAT_VERSION,
                "name": first_name or name,
                "runs": [asdict(run) for run in by_folder.values()],
            }
            write_text(self.manifest, json.dumps(manifest, indent=2) + "\n")
            # A job may start days from now, when the experiment's files have been edited.
            for run in runs:
                write_text(self._config_of(run), OmegaConf.to_yaml(run.config))

    def _config_of(self, run: Run) -> Path:
        return self.launches / f"{run.folder}.yaml"

    def _read_manifest(self) -> tuple[str | None, list[Run]]:
        try:
            manifest = json.loads(self.manifest.read_bytes())
            if manifest["format_version"] <= FORMAT_VERSION:
                return manifest["name"], [Run(**run) for run in manifest["runs"]]
        except (FileNotFoundError, NotADirectoryError):
            return None, []
        except OSError as error:
            raise read_error(self.manifest, error) from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{self.manifest} is damaged. Delete it, and repeat each sweep of this folder."
            ) from error
        raise InputError(f"{self.manifest} has a newer format. Upgrade lit_alt to add to it.")
