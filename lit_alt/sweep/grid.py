"""Experiments × grid values: what a sweep trains with each of its seeds."""

import hashlib
import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LONGEST_NAME = 120


@dataclass(frozen=True)
class Experiment:
    """Config files, merged in order, with one value for each key of the grid."""

    files: Sequence[Path]
    point: Mapping[str, Any]

    @property
    def name(self) -> str:
        """The experiment's name, such as `cifar10_dual+text_loss,lr=0.1`."""
        endings = [key.rpartition(".")[2] for key in self.point]
        values = [
            f"{ending if endings.count(ending) == 1 else key}={as_text(value)}"
            for ending, (key, value) in zip(endings, self.point.items(), strict=True)
        ]
        return ",".join(["+".join(file.stem for file in self.files), *values])

    def folder_name(self, seed: int) -> str:
        plain = re.sub(r"[^\w.+=,-]+", "_", self.name, flags=re.ASCII)[:LONGEST_NAME]
        if plain != self.name:  # Two names may have become one.
            plain += f"-{hashlib.sha256(self.name.encode()).hexdigest()[:8]}"
        return f"{plain}-seed{seed}"


def expand(
    entries: Sequence[Sequence[Path]], grid: Mapping[str, Sequence[Any]]
) -> Iterator[Experiment]:
    for files, *values in itertools.product(entries, *grid.values()):
        yield Experiment(files, dict(zip(grid, values, strict=True)))


def as_text(value: Any) -> str:
    """A value as one would type it after its flag."""
    return value if isinstance(value, str) else json.dumps(value)
