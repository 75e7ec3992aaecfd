"""What happens when an epoch ends, and the evaluation of the weights that the last one saved."""

import logging
import math
from typing import Any, cast

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from torch import Tensor

from lit_alt.module import Classifier
from lit_alt.module.epoch_row import require_finite_weights
from lit_alt.module.tallies import share_buffers_of_first_rank
from lit_alt.runs.folder import RunFolder
from lit_alt.training.checkpoint_writer import CheckpointWriter
from lit_alt.training.progress_bar import RunProgress
from lit_alt.utils.lightning_fixes import checkpoint_of, newly_logged

log = logging.getLogger(__name__)

Row = dict[str, float]
# Until the last epoch a checkpoint holds only the newest rows, so that its cost does not grow.
ROWS_IN_CHECKPOINT = 100


class Recorder(Checkpoint):
    """Keeps a run's record: a row for each epoch, the checkpoint, and the final evaluation.

    It is the Trainer's last callback, so it sees all that the others log and any weights that they
    swap in. The checkpoint carries its rows, so metrics.jsonl has no gap or repeat after a resume.

    Args:
        folder: The run's folder.
        save_checkpoints: Whether to write the checkpoint at all.
        minutes: The least time between two writes of the checkpoint. In between, the last epoch's
            is kept in memory, and is written if the run ends, fails or is told to stop.
    """

    def __init__(
        self, folder: RunFolder, save_checkpoints: bool = True, minutes: float = 0.0
    ) -> None:
        self.folder = folder
        self.rows: list[Row] = []
        self._writer = CheckpointWriter(folder, save_checkpoints, minutes)
        self._validated_weights: dict[str, int] | None = None
        self.final_weights: dict[str, Any] = {}

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        row = self._close_row(trainer)
        require_finite_weights(pl_module, trainer.global_step)
        self._writer.save(trainer, checkpoint_of(trainer) | {"kept_checkpoint": False})
        self._publish(trainer, row)
        if isinstance(bar := trainer.progress_bar_callback, RunProgress):
            bar.print_row(row)

    def evaluate_final_weights(self, trainer: Trainer, model: Classifier) -> Row:
        """Test the checkpoint. Validate it too, if the last row is of other weights."""
        checkpoint, values = self._writer.latest, {}
        self.final_weights = checkpoint["state_dict"]
        model.load_state_dict(checkpoint["state_dict"])
        is_validated = checkpoint.get("validated_weights") in (None, _sums_of_bits(model))
        if not trainer.strategy.reduce_boolean_decision(is_validated):
            log.info("The weights changed after the last validation, so it is repeated.")
            trainer.validate(model, datamodule=model.data, verbose=False)
            values = _current_values(trainer)
        trainer.test(model, datamodule=model.data, verbose=False)
        return values | _current_values(trainer)

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._writer.start_clock()
        if trainer.is_global_zero:
            self.folder.write_metrics(self.rows)
            _send_to_loggers(trainer, self.rows)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._validated_weights = None

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._settle_weights(trainer, pl_module)
        self._validated_weights = _sums_of_bits(pl_module)

    def on_test_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._settle_weights(trainer, pl_module)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._writer.flush(trainer)

    def on_exception(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self._writer.flush_after_fault(trainer)

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        rows = self.rows if trainer.should_stop else self.rows[-ROWS_IN_CHECKPOINT:]
        checkpoint.update(rows=list(rows), validated_weights=self._validated_weights)

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self.rows = self._rows_before(checkpoint["rows"]) + checkpoint["rows"]
        self._writer.latest = checkpoint

    def _rows_before(self, newest: list[Row]) -> list[Row]:
        """Read from metrics.jsonl the rows that are too old for the checkpoint."""
        if not newest or newest[0]["epoch"] == 0:
            return []
        rows = [row for row in self.folder.read_metrics() if row["epoch"] < newest[0]["epoch"]]
        if missing := newest[0]["epoch"] - len(rows):
            log.warning(f"{self.folder.metrics} has lost the rows of {missing} early epochs.")
        return rows

    def _close_row(self, trainer: Trainer) -> Row:
        values = _current_values(trainer)
        values.pop("epoch", None)
        self.rows.append({"epoch": trainer.current_epoch, **dict(sorted(values.items()))})
        return self.rows[-1]

    def _publish(self, trainer: Trainer, row: Row) -> None:
        if trainer.is_global_zero:
            self.folder.append_metrics([row])
            _send_to_loggers(trainer, [row])

    def _settle_weights(self, trainer: Trainer, module: LightningModule) -> None:
        """Give all ranks the same weights to evaluate: after training, the checkpoint's."""
        if self.final_weights:
            module.load_state_dict(self.final_weights)
        if trainer.world_size > 1:  # Each rank may have averaged its own statistics.
            share_buffers_of_first_rank(module)


def _send_to_loggers(trainer: Trainer, rows: list[Row]) -> None:
    for logger in trainer.loggers:
        for row in rows:
            logger.log_metrics(row, step=int(row["epoch"]))


def _current_values(trainer: Trainer) -> Row:
    """The module's row, and the finite numbers that callbacks have logged beside it."""
    logged = {
        key: float(value)
        for key, value in newly_logged(trainer).items()
        if isinstance(value, Tensor) and value.numel() == 1
    }
    finite = {key: value for key, value in logged.items() if math.isfinite(value)}
    return finite | cast(Classifier, trainer.lightning_module).epoch_metrics


def _sums_of_bits(module: LightningModule) -> dict[str, int]:
    """The sum of each tensor's bits as integers, which is the same on every device."""
    sums = {
        name: tensor.reshape(-1).view(torch.int16).sum()
        for name, tensor in module.state_dict().items()
        if isinstance(tensor, Tensor) and tensor.is_floating_point()
    }
    return dict(zip(sums, torch.stack(list(sums.values())).tolist(), strict=True))
