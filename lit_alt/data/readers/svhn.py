"""SVHN's official MATLAB files of cropped digits."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from torchvision import datasets

from lit_alt.data.download import OfficialFile, RemoteFile
from lit_alt.data.readers.file_format import Arrays, checked_arrays, reading


@dataclass(frozen=True)
class SvhnFiles:
    def files(self, folder: Path, split: str) -> list[Path]:
        path = folder / self._remote_file(split).name
        return [path] if path.is_file() else []

    def read(self, files: Sequence[Path], split: str) -> Arrays:
        (path,) = files
        with reading(path):
            contents = loadmat(path)
            return checked_arrays(np.moveaxis(contents["X"], -1, 0), contents["y"])

    def remote_files(self) -> list[RemoteFile]:
        return [self._remote_file("train"), self._remote_file("test")]

    def _remote_file(self, split: str) -> RemoteFile:
        return OfficialFile(*datasets.SVHN.split_list[split])
