"""One progress bar over the whole run, and a line for each finished epoch."""

import sys
from collections.abc import Mapping
from typing import Any, cast

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from tqdm import tqdm

from lit_alt.module import Classifier

# A log file keeps every redraw, so it gets few.
REDRAW_INTERVAL_S = {"terminal": 0.2, "file": 30.0}
EPOCH_LINE = {
    "train/loss": ".4f",
    "heldout/error": ".2%",
    "bound/ramp/product": ".2%",
    "time/images_per_s": ",.1f",
}


class RunProgress(ProgressBar):
    """Lightning's bar starts again each epoch, so it cannot say when a long run will end."""

    def __init__(self) -> None:
        super().__init__()
        self._enabled = True
        self._training: tqdm[Any] | None = None
        self._evaluation: tqdm[Any] | None = None

    def disable(self) -> None:
        self._enabled = False

    def enable(self) -> None:
        self._enabled = True

    def print(self, *values: Any, **options: Any) -> None:
        if self._enabled:
            tqdm.write(options.get("sep", " ").join(map(str, values)), file=sys.stdout)
            sys.stdout.flush()

    def print_row(self, row: Mapping[str, float]) -> None:
        cells = [f"{key} {row[key]:{form}}" for key, form in EPOCH_LINE.items() if key in row]
        self.print(f"epoch {row['epoch']:<3}", *cells, sep="  ")

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        total = cast(Classifier, pl_module).total_steps
        self._training = self._bar("Training", total, "step", initial=trainer.global_step)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if self._training is not None:
            self._training.update(trainer.global_step - self._training.n)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._close_bars()

    def on_exception(self, *_: Any, **__: Any) -> None:
        self._close_bars()

    def _start_evaluation(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._training is None or sys.stderr.isatty():
            self._evaluation = self._bar("Evaluating", _evaluation_batches(trainer), "batch")

    def _count_batch(self, *_: Any, **__: Any) -> None:
        if self._evaluation is not None:
            self._evaluation.update()

    def _end_evaluation(self, *_: Any, **__: Any) -> None:
        if self._evaluation is not None:
            self._evaluation.close()
        self._evaluation = None

    on_validation_start = on_test_start = on_predict_start = _start_evaluation
    on_validation_batch_end = on_test_batch_end = on_predict_batch_end = _count_batch
    on_validation_end = on_test_end = on_predict_end = _end_evaluation

    def _bar(self, title: str, total: float, unit: str, initial: int = 0) -> "tqdm[Any] | None":
        if not self._enabled:
            return None
        interval = REDRAW_INTERVAL_S["terminal" if sys.stderr.isatty() else "file"]
        return tqdm(
            desc=title,
            total=total,
            initial=initial,
            unit=unit,
            leave=False,
            dynamic_ncols=True,
            mininterval=interval,
            miniters=1,
            smoothing=0,  # The mean rate since the start, so that the estimate counts evaluation.
        )

    def _close_bars(self) -> None:
        self._end_evaluation()
        if self._training is not None:
            self._training.close()
        self._training = None


def _evaluation_batches(trainer: Trainer) -> float:
    if trainer.predicting:
        return sum(trainer.num_predict_batches)
    batches = trainer.num_test_batches if trainer.testing else trainer.num_val_batches
    return sum(batches) if isinstance(batches, list) else batches
