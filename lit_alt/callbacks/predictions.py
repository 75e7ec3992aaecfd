"""The output of `predict`."""

from pathlib import Path
from typing import Any, cast

from lightning.pytorch import Callback, LightningModule, Trainer

from lit_alt.files import write_text
from lit_alt.module import Classifier
from lit_alt.tallies import Outputs


class PredictionWriter(Callback):
    """Writes a CSV row for each test image, in the order of the test set."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._outputs = Outputs()

    def on_predict_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        self._outputs.add(outputs, batch[1])

    def on_predict_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        logits, labels = self._outputs.gather()
        if not trainer.is_global_zero:
            return
        confidences, predictions = logits.softmax(dim=1).max(dim=1)
        indices = cast(Classifier, pl_module).data.splits.test_rows[: len(labels)]
        columns = (column.tolist() for column in (indices, labels, predictions, confidences))
        rows = ("{},{},{},{:.6f}\n".format(*row) for row in zip(*columns, strict=True))
        write_text(self.path, "index,label,prediction,confidence\n" + "".join(rows))
