"""Holds the checkpoint of the last finished epoch, and writes it when that is due."""

import copy
import time
from contextlib import suppress
from typing import Any

from filelock import FileLock
from lightning.fabric.utilities.apply_func import apply_to_collection
from lightning.pytorch import Trainer
from torch import Tensor

from lit_alt.errors import RunError
from lit_alt.runs.folder import RunFolder


class CheckpointWriter:
    """Keeps a run's newest checkpoint in memory, and writes it at most once in `minutes`.

    Attributes:
        latest: The checkpoint of the last finished epoch, whether or not it is written yet.
    """

    def __init__(self, folder: RunFolder, enabled: bool, minutes: float) -> None:
        self.folder, self.enabled, self.minutes = folder, enabled, minutes
        self.latest: dict[str, Any] = {}
        self._is_unwritten = False
        self.start_clock()

    def start_clock(self) -> None:
        self._written_at = time.monotonic()

    def save(self, trainer: Trainer, checkpoint: dict[str, Any]) -> None:
        """Keep a copy of the checkpoint, and write it if enough time has passed on any rank."""
        self._file_time = self._time_of_file()
        self.latest = _copy_on_cpu(checkpoint)
        self._is_unwritten = self.enabled
        is_due = time.monotonic() - self._written_at >= 60 * self.minutes
        if trainer.strategy.reduce_boolean_decision(is_due, all=False):
            self.flush(trainer)

    def flush(self, trainer: Trainer) -> None:
        """Write the checkpoint that is in memory. All ranks must call this."""
        if self._is_unwritten:
            if trainer.is_global_zero:
                self._write(trainer)
            trainer.strategy.barrier()
            self._is_unwritten = False
            self.start_clock()

    def flush_after_fault(self, trainer: Trainer) -> None:
        """Write the checkpoint from any rank: rank 0 may be waiting for the one that failed."""
        if self._is_unwritten:
            with suppress(RunError, OSError):  # The first fault is the one to report.
                self._write(trainer)

    def _write(self, trainer: Trainer) -> None:
        with FileLock(self.folder.path / ".checkpoint.lock"):
            if trainer.is_global_zero or self._time_of_file() == self._file_time:
                trainer.strategy.checkpoint_io.save_checkpoint(self.latest, self.folder.checkpoint)

    def _time_of_file(self) -> int:
        return self.folder.checkpoint.stat().st_mtime_ns if self.folder.checkpoint.exists() else 0


def _copy_on_cpu(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """A copy that training does not change, and that can be written while a GPU is stuck."""
    copies: dict[int, Any] = {}

    def copy_tensor(tensor: Tensor) -> None:
        copies[id(tensor)] = tensor.detach().to("cpu", copy=True)

    # deepcopy rebuilds the containers, since it alone keeps a state dict's version numbers.
    apply_to_collection(checkpoint, Tensor, copy_tensor, allow_frozen=True)
    return copy.deepcopy(checkpoint, copies)
