"""The output of `predict`."""

import csv
import io
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from lit_alt.data.custom.decoding import IMAGE_SUFFIXES
from lit_alt.errors import RunError
from lit_alt.files import write_text
from lit_alt.module import Classifier
from lit_alt.tallies import Outputs

# What begins with a letter, and yet is not text to a spreadsheet: TRUE, or a date such as SEPT2.
WORD_VALUE = re.compile(
    r"(true|false|nan|inf|infinity)\s*$|(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*\W*\d",
    re.IGNORECASE,
)
PLAIN_NUMBER = re.compile(r"0|[1-9][0-9]{0,8}")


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
        write_text(self.path, self._table(indices, labels, predictions, confidences))

    def _table(
        self, indices: Tensor, labels: Tensor, predictions: Tensor, confidences: Tensor
    ) -> str:
        columns = (column.tolist() for column in (indices, labels, predictions, confidences))
        rows = ("{},{},{},{:.6f}\n".format(*row) for row in zip(*columns, strict=True))
        return "index,label,prediction,confidence\n" + "".join(rows)


class FileLabelWriter(PredictionWriter):
    """Writes a CSV row for each image file, with the name of its predicted class."""

    def __init__(self, path: Path, files: Sequence[str], class_names: Sequence[str]) -> None:
        super().__init__(path)
        self.files = files
        numbered = all(map(PLAIN_NUMBER.fullmatch, class_names))
        self.classes = [int(name) if numbered else as_text(name) for name in class_names]

    def _table(
        self, indices: Tensor, labels: Tensor, predictions: Tensor, confidences: Tensor
    ) -> str:
        rows = io.StringIO()
        writer = csv.writer(rows, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        columns = (column.tolist() for column in (indices, predictions, confidences))
        for index, prediction, confidence in zip(*columns, strict=True):
            if math.isnan(confidence):
                raise RunError(f"The network's output for {self.files[index]} is not finite.")
            writer.writerow(
                [as_text(self.files[index]), self.classes[prediction], round(confidence, 6)]
            )
        table = "file,prediction,confidence\n" + rows.getvalue()
        # Without the byte-order mark, Excel garbles accents.
        return table if table.isascii() else "\ufeff" + table


def as_text(name: str) -> str:
    """With an apostrophe first, if a spreadsheet could take it for a formula, number or date."""
    if name.lower().endswith(IMAGE_SUFFIXES):
        is_text = name[0].isalnum() or name[0] in "_(["
    else:
        is_text = name[:1].isalpha() and not WORD_VALUE.match(name)
    return name if is_text else f"'{name}"
