"""The terms of Theorem 1 on the network as it trains."""

import time
from itertools import islice
from typing import Any, cast

from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from lit_alt.errors import InputError, check_positive, check_range
from lit_alt.module import Classifier
from lit_alt.tallies import Outputs
from lit_alt.theory.concentration import check_delta
from lit_alt.theory.decompositions import ramp_decomposition, zero_one_decomposition
from lit_alt.theory.margins import margins

# Before the last epoch S is a sample, which keeps its forward pass cheap beside training.
TRAIN_SAMPLE_SHARE = 0.2
SMALLEST_TRAIN_SAMPLE = 1000


class GeneralizationBounds(Callback):
    """Records `bound/*` after validation, whose forward pass it reuses.

    Args:
        every_n_epochs: The interval in epochs. The last epoch is always included. 0 is never.
        gamma: The margin from which the ramp loss is 0.
        delta: Each certified value holds with probability at least 1 − delta.
    """

    def __init__(self, every_n_epochs: int = 1, gamma: float = 1.0, delta: float = 0.05) -> None:
        check_range("bounds.every_n_epochs", every_n_epochs, 0)
        check_positive("bounds.gamma", gamma)
        check_delta(delta)
        self.every_n_epochs = every_n_epochs
        self.gamma = gamma
        self.delta = delta
        self._heldout = Outputs()

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if not isinstance(pl_module, Classifier):
            raise InputError(
                f"GeneralizationBounds cannot measure a {type(pl_module).__name__}. "
                "Wrap its network in lit_alt.module.Classifier."
            )

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if self._is_due(trainer):
            self._heldout.add(outputs, batch[1])

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self._is_due(trainer):
            return
        start = time.perf_counter()
        module = cast(Classifier, pl_module)
        heldout = margins(*self._heldout.gather())
        train = self._train_margins(trainer, module)
        decompositions = {
            "zero_one": zero_one_decomposition(train, heldout, self.delta),
            "ramp": ramp_decomposition(train, heldout, self.gamma, self.delta),
        }
        terms = {
            f"bound/{loss}/{term}": value
            for loss, decomposition in decompositions.items()
            for term, value in decomposition._asdict().items()
        }
        seconds = time.perf_counter() - start
        module.record({"bound/train_count": len(train), **terms, "time/bounds_s": seconds})

    def _is_due(self, trainer: Trainer) -> bool:
        if not self.every_n_epochs or trainer.sanity_checking:
            return False
        return _has_final_weights(trainer) or (trainer.current_epoch + 1) % self.every_n_epochs == 0

    def _train_margins(self, trainer: Trainer, module: Classifier) -> Tensor:
        size = len(module.data.splits.labelled)
        if not _has_final_weights(trainer):
            size = max(round(size * TRAIN_SAMPLE_SHARE), SMALLEST_TRAIN_SAMPLE)
        # Someone who cuts validation short for a trial doesn't want a full pass here either.
        limit = trainer.limit_val_batches
        batches = limit if isinstance(limit, int) else None
        outputs = Outputs()
        for images, labels in islice(module.data.train_sample_dataloader(size), batches):
            outputs.add(module.evaluate(images), labels)
        return margins(*outputs.gather())


def _has_final_weights(trainer: Trainer) -> bool:
    training_goes_on = trainer.current_epoch + 1 != trainer.max_epochs and not trainer.should_stop
    return not (trainer.state.fn == "fit" and training_goes_on)
