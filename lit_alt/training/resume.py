"""Makes a resumed run go on exactly where the saved one stood."""

from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from lit_alt.errors import InputError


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
        # With `max_steps`, Lightning replays the end of the saved epoch, and then skips a number.
        fit_loop = trainer.fit_loop
        if fit_loop.restarted_on_epoch_end:
            fit_loop.epoch_progress.increment_completed()
            for loop in fit_loop, fit_loop.epoch_loop, fit_loop.epoch_loop.val_loop:
                loop.on_iteration_done()
