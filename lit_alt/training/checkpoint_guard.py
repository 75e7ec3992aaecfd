"""Keeps the run's checkpoint one that a resume can start from."""

from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from lit_alt.errors import RunError
from lit_alt.module.classifier import DIVERGED


class KeepLastGoodCheckpoint(Callback):
    """Keeps other callbacks from writing to `path`, and diverged weights from being saved."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # A user's ModelCheckpoint may choose the same file, and write it in mid-epoch.
        ours, free_name = self.path.stem, f"{self.path.stem}-v1"
        for other in trainer.checkpoint_callbacks:
            if isinstance(other, ModelCheckpoint) and self._shares_folder(other):
                if ours == other.CHECKPOINT_NAME_LAST:
                    other.CHECKPOINT_NAME_LAST = free_name
                if ours == other.filename:
                    other.filename = free_name

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        # An epoch's last step can ruin the weights although its loss was finite.
        for name, parameter in pl_module.named_parameters():
            if not parameter.isfinite().all():
                raise RunError(
                    f"{name} is not finite after {trainer.global_step} steps. {DIVERGED}"
                )

    def _shares_folder(self, other: ModelCheckpoint) -> bool:
        return Path(other.dirpath or "").resolve() == self.path.parent.resolve()
