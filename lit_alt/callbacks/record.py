"""The run's record: a checkpoint and a row of metrics at the end of each epoch."""

from typing import Any, cast

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint

from lit_alt.module import Classifier
from lit_alt.runs.folder import RunFolder


class RunRecord(Checkpoint):
    """Writes each epoch's row and checkpoint, and sends the row to the loggers.

    The checkpoint carries the rows, so metrics.jsonl has no gap or repeat after a resume.
    As a `Checkpoint`, it runs after the module and the other callbacks have filled the row.
    """

    def __init__(self, folder: RunFolder, save_checkpoints: bool = True) -> None:
        self.folder = folder
        self.save_checkpoints = save_checkpoints
        self.rows: list[dict[str, float]] = []

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._publish(trainer, self.rows)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        metrics = cast(Classifier, pl_module).epoch_metrics
        self.rows.append({"epoch": trainer.current_epoch, **dict(sorted(metrics.items()))})
        if self.save_checkpoints:
            trainer.save_checkpoint(self.folder.checkpoint, weights_only=False)
        self._publish(trainer, self.rows[-1:])

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["rows"] = self.rows

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self.rows = checkpoint["rows"]

    def _publish(self, trainer: Trainer, new_rows: list[dict[str, float]]) -> None:
        if not trainer.is_global_zero:
            return
        self.folder.write_metrics(self.rows)
        for logger in trainer.loggers:
            for row in new_rows:
                logger.log_metrics(row, step=int(row["epoch"]))
