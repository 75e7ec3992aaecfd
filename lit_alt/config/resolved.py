"""`Config`: every setting of one run, as plain data."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from lit_alt.runs.escaping import escaped
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.identity import flatten


@dataclass(frozen=True)
class Config:
    """The settings of one run, checked and complete with their defaults. It cannot be changed.

    Attributes:
        as_json: The settings. They are kept as text so that no reader can change them.
        name: The experiment's name, which is made from the names of its files.
        run_dir: The run's folder, if one was named. It is not a setting, because it may move.
        stated_sizes: Any `num_classes` or `in_channels` that was given to the backbone. These come
            from the data, so they are only checked against it.
    """

    as_json: str
    name: str = "run"
    run_dir: Path | None = None
    stated_sizes: tuple[tuple[str, str], ...] = ()

    def __getitem__(self, key: str) -> Any:
        """A value by the key of its flag, such as `config["trainer.max_epochs"]`."""
        return self._flat[key]

    @property
    def settings(self) -> dict[str, Any]:
        """A copy of the settings, nested as in config.yaml."""
        return json.loads(self.as_json)

    @property
    def folder(self) -> RunFolder:
        assert self.run_dir is not None
        return RunFolder(self.run_dir)

    @property
    def seed(self) -> int:
        return self["seed_everything"]

    @property
    def may_use_gpu(self) -> bool:
        return self["trainer.accelerator"] in ("auto", "gpu", "cuda")

    def as_yaml(self) -> str:
        return OmegaConf.to_yaml(escaped(self.settings))

    @cached_property
    def _flat(self) -> dict[str, Any]:
        return dict(flatten(self.settings))
