"""Makes a resumed run go on exactly where the saved one stood."""

from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from lit_alt.errors import InputError
from lit_alt.utils.lightning_fixes import skip_replay_of_saved_epoch


class ResumeAtNextEpoch(Callback):
    """Corrects the ways in which Lightning's resume departs from an uninterrupted run."""

    def __init__(self) -> None:
        self._loaded_step = 0

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if trainer.precision == "64-true":
            pl_module.double()  # Lightning would load the checkpoint first, through float32.

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        # Lightning forgets that a callback had stopped the run, and would train on.
        checkpoint["should_stop"] = trainer.should_stop

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        trainer.should_stop = checkpoint.get("should_stop", False)
        self._loaded_step = checkpoint["global_step"]

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Each rank looks for the checkpoint itself. DDP would copy only the weights from rank 0.
        strategy = trainer.strategy
        agrees = strategy.broadcast(self._loaded_step) == self._loaded_step
        if not strategy.reduce_boolean_decision(agrees):
            raise InputError(
                "The ranks do not see the same checkpoint. "
                "Put --run_dir on a file system that all nodes share."
            )

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        skip_replay_of_saved_epoch(trainer)
