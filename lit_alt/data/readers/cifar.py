"""CIFAR's official Python archives, packed or unpacked."""

import gzip
import pickle
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from lit_alt.data.download import OfficialFile, RemoteFile
from lit_alt.data.readers.file_format import Arrays, checked_arrays, concatenate, reading


@dataclass(frozen=True)
class CifarFiles:
    """CIFAR's own files. `catalogue` is torchvision's class, which has names and checksums."""

    catalogue: Any
    label_key: str

    def files(self, folder: Path, split: str) -> list[Path]:
        archive, names = folder / self.catalogue.filename, self._batch_names(split)
        for place in folder / self.catalogue.base_folder, folder:
            batches = [place / name for name in names if (place / name).is_file()]
            # An archive is better than what an interrupted unpacking left of it.
            if len(batches) == len(names) or (batches and not archive.is_file()):
                return batches
        return [archive] if archive.is_file() else []

    def read(self, files: Sequence[Path], split: str) -> Arrays:
        parts = []
        for path in files:
            with reading(path), path.open("rb") as file:
                packed = path.name == self.catalogue.filename
                parts.append(self._read_archive(file, split) if packed else self._read_batch(file))
        return concatenate(parts)

    def remote_files(self) -> list[RemoteFile]:
        return [OfficialFile(self.catalogue.url, self.catalogue.filename, self.catalogue.tgz_md5)]

    def _batch_names(self, split: str) -> list[str]:
        listed = self.catalogue.train_list if split == "train" else self.catalogue.test_list
        return [name for name, _md5 in listed]

    def _read_archive(self, file: IO[bytes], split: str) -> Arrays:
        names, batches = self._batch_names(split), {}
        with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                name = PurePosixPath(member.name).name
                if name in names and (content := archive.extractfile(member)):
                    batches[name] = self._read_batch(content)
            stream.read()  # gzip checks its CRC only at the end, which tarfile stops short of.
        if not batches:
            raise KeyError(names[0])
        return concatenate([batches[name] for name in names if name in batches])

    def _read_batch(self, file: IO[bytes]) -> Arrays:
        entries = _ArrayUnpickler(file, encoding="latin1").load()
        batch = {k.decode() if isinstance(k, bytes) else k: v for k, v in entries.items()}
        images = batch["data"].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        return checked_arrays(images, batch[self.label_key])


class _ArrayUnpickler(pickle.Unpickler):
    """Builds NumPy arrays and plain containers, and so cannot be made to run code."""

    ALLOWED = frozenset(
        {
            ("_codecs", "encode"),
            ("numpy", "dtype"),
            ("numpy", "ndarray"),
            ("numpy._core.multiarray", "_reconstruct"),
            ("numpy._core.multiarray", "scalar"),
            ("numpy._core.numeric", "_frombuffer"),
        }
    )

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")
        if (module, name) not in self.ALLOWED:
            raise pickle.UnpicklingError(f"it would call {module}.{name}, which data never needs")
        return super().find_class(module, name)
