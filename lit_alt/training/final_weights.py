"""Makes a run's result that of the weights in its checkpoint, whatever other callbacks do."""

import logging
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint

from lit_alt.module import Classifier
from lit_alt.module.tallies import share_buffers_of_first_rank
from lit_alt.training.recorder import logged_values

log = logging.getLogger(__name__)

VALIDATED = "validated_weights"


class FinalWeights(Checkpoint):
    """Notes which weights each validation saw, and evaluates the checkpoint's after training.

    As a `Checkpoint`, it acts after any callback that swaps in other weights, such as an average.
    """

    def __init__(self) -> None:
        self._validated: dict[str, int] | None = None
        self._final: dict[str, Any] | None = None

    def evaluate(
        self, trainer: Trainer, model: Classifier, checkpoint: dict[str, Any]
    ) -> dict[str, float]:
        """Test the checkpoint. Validate it too, if the last row is of other weights."""
        self._final, values = checkpoint["state_dict"], {}
        model.load_state_dict(checkpoint["state_dict"])
        is_current = checkpoint.get(VALIDATED) in (None, _fingerprint(model))
        if not trainer.strategy.reduce_boolean_decision(is_current):
            log.info("The weights changed after the last validation, so it is repeated.")
            trainer.validate(model, datamodule=model.data, verbose=False)
            values = logged_values(trainer, {}) | model.epoch_metrics
        trainer.test(model, datamodule=model.data, verbose=False)
        return values | logged_values(trainer, {}) | model.epoch_metrics

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._validated = None

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.on_test_epoch_start(trainer, pl_module)
        self._validated = _fingerprint(pl_module)

    def on_test_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._final:
            pl_module.load_state_dict(self._final)
        if trainer.world_size > 1:  # Each rank may have averaged its own statistics.
            share_buffers_of_first_rank(pl_module)

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint[VALIDATED] = self._validated


def _fingerprint(module: LightningModule) -> dict[str, int]:
    """The sum of each tensor's bits as integers, which is the same on every device."""
    sums = {
        name: tensor.reshape(-1).view(torch.int16).sum()
        for name, tensor in module.state_dict().items()
        if isinstance(tensor, torch.Tensor) and tensor.is_floating_point()
    }
    return dict(zip(sums, torch.stack(list(sums.values())).tolist(), strict=True))
