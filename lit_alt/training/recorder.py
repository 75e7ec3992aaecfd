"""The run's record: a row of metrics at the end of each epoch, and the checkpoint."""

import copy
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

from filelock import FileLock
from lightning.fabric.utilities.apply_func import apply_to_collection
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from torch import Tensor

from lit_alt.errors import RunError
from lit_alt.module import Classifier
from lit_alt.runs.folder import RunFolder


class RunRecord(Checkpoint):
    """Writes each epoch's row and the checkpoint, and sends the row to the loggers.

    The checkpoint carries the rows, so metrics.jsonl has no gap or repeat after a resume.

    Args:
        minutes: The least time between two writes of the checkpoint. In between, the last epoch's
            is kept in memory, and is written if the run ends, fails or is told to stop.

    Attributes:
        latest: The checkpoint of the last finished epoch, whether or not it is written yet.
    """

    def __init__(
        self, folder: RunFolder, save_checkpoints: bool = True, minutes: float = 0.0
    ) -> None:
        self.folder = folder
        self.save_checkpoints = save_checkpoints
        self.minutes = minutes
        self.rows: list[dict[str, float]] = []
        self.latest: dict[str, Any] = {}
        self._is_unsaved = False
        self._logged_before: dict[str, Tensor] = {}

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        # Last, to save the state that the others have after the epoch, and all that they logged.
        trainer.callbacks = sorted(trainer.callbacks, key=lambda other: other is self)  # type: ignore[attr-defined]

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._saved_at = time.monotonic()
        self._publish(trainer, self.rows)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        metrics = logged_values(trainer, self._logged_before)
        metrics |= cast(Classifier, pl_module).epoch_metrics
        self._logged_before = dict(trainer.callback_metrics)
        metrics.pop("epoch", None)
        self.rows.append({"epoch": trainer.current_epoch, **dict(sorted(metrics.items()))})

        checkpoint = trainer._checkpoint_connector.dump_checkpoint(weights_only=False)
        self._file_time = self._time_of_file()
        self.latest = _copy_on_cpu(checkpoint | {"rows": None}) | {"rows": list(self.rows)}
        self._is_unsaved = self.save_checkpoints
        is_due = time.monotonic() - self._saved_at >= 60 * self.minutes
        if trainer.strategy.reduce_boolean_decision(is_due, all=False):
            self._save(trainer)
        self._publish(trainer, self.rows[-1:])

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save(trainer)

    def on_exception(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        # Any rank may write, since rank 0 may be stuck in a wait for the one that is leaving.
        if self._is_unsaved:
            with suppress(RunError, OSError):  # The first fault is the one to report.
                self._write(trainer)

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["rows"] = self.rows

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self.rows, self.latest = checkpoint["rows"], checkpoint

    def _save(self, trainer: Trainer) -> None:
        if self._is_unsaved:
            if trainer.is_global_zero:
                self._write(trainer)
            trainer.strategy.barrier()
            self._is_unsaved, self._saved_at = False, time.monotonic()

    def _write(self, trainer: Trainer) -> None:
        with FileLock(self.folder.path / ".checkpoint.lock"):
            if trainer.is_global_zero or self._time_of_file() == self._file_time:
                trainer.strategy.checkpoint_io.save_checkpoint(self.latest, self.folder.checkpoint)

    def _time_of_file(self) -> int:
        return self.folder.checkpoint.stat().st_mtime_ns if self.folder.checkpoint.exists() else 0

    def _publish(self, trainer: Trainer, new_rows: list[dict[str, float]]) -> None:
        if not trainer.is_global_zero:
            return
        self.folder.write_metrics(self.rows)
        for logger in trainer.loggers:
            for row in new_rows:
                logger.log_metrics(row, step=int(row["epoch"]))


def logged_values(trainer: Trainer, before: Mapping[str, Tensor]) -> dict[str, float]:
    """The finite numbers given to `self.log`, without those that are left over from `before`."""
    values = {
        key: float(value)
        for key, value in trainer.callback_metrics.items()
        if isinstance(value, Tensor) and value.numel() == 1
        if key not in before or value.data_ptr() != before[key].data_ptr()
    }
    return {key: value for key, value in values.items() if math.isfinite(value)}


def _copy_on_cpu(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """A copy that training does not change, and that can be written while a GPU is stuck."""
    copies: dict[int, Any] = {}

    def copy_tensor(tensor: Tensor) -> None:
        copies[id(tensor)] = tensor.detach().to("cpu", copy=True)

    # deepcopy rebuilds the containers, since it alone keeps a state dict's version numbers.
    apply_to_collection(checkpoint, Tensor, copy_tensor, allow_frozen=True)
    return copy.deepcopy(checkpoint, copies)
