"""`predict`: classifies the test split or a folder of images, into a CSV file."""

import csv
import io
import logging
import math
import re
from pathlib import Path
from typing import Any

from lit_alt.data import Digits, ImageDataModule
from lit_alt.data.benchmarks import Benchmark
from lit_alt.data.custom import NoTestSplit, holds_images, read_unlabelled
from lit_alt.data.description import Description, EvaluationImages
from lit_alt.errors import InputError, RunError
from lit_alt.evaluation.evaluate import restore
from lit_alt.evaluation.trained import Trained
from lit_alt.reporting.spreadsheet import as_text, for_excel
from lit_alt.training.process import contained
from lit_alt.training.ranks import ranks_end_together
from lit_alt.utils.files import expand_home, write_text

log = logging.getLogger(__name__)

PLAIN_NUMBER = re.compile(r"0|[1-9][0-9]{0,8}")

Row = dict[str, Any]


class _ImageFiles(EvaluationImages):
    """A folder of images to label, in the place of the run's test split."""

    def __init__(self, place: Path, trained: Description, stated: Any) -> None:
        self.files, images = read_unlabelled(place, trained)
        super().__init__(images, trained)
        self.class_names = trained.class_names
        noun = "image" if len(images) == 1 else "images"
        log.info(f"Labelling {len(images):,} {noun} from {place}")
        self.preprocessing = trained.preprocessing(stated)


@contained()
def predict(trained: Trained, images: str | Path | None, out: str | Path | None) -> list[Row]:
    """Return a row for each image, and write the rows to `out`."""
    path = expand_home(out or trained.folder.predictions)
    if path.suffix.lower() != ".csv":
        raise InputError(f"--out is {path}. Give a file whose name ends in .csv.")

    found = _choose_images(trained, images)
    if isinstance(found, Path):
        found = _ImageFiles(found, *trained.for_other_images())
    data, model, _, trainer = restore(trained, found)
    with ranks_end_together(trainer):
        trainer.predict(model, datamodule=data, return_predictions=False)
    logits, labels = model.row.outputs.gather()
    confidences, predictions = (values.tolist() for values in logits.softmax(dim=1).max(dim=1))
    if isinstance(data, _ImageFiles):
        rows, table = _file_table(data, predictions, confidences)
    else:
        columns = data.splits.test.ids.tolist(), labels.tolist(), predictions, confidences
        names = "index", "label", "prediction", "confidence"
        rows = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=False)]
        lines = ("{},{},{},{:.6f}\n".format(*row.values()) for row in rows)
        table = ",".join(names) + "\n" + "".join(lines)
    if trainer.is_global_zero:
        write_text(path, table)
        print(f"Predictions are in {path}")
    return rows


def _choose_images(trained: Trained, images: str | Path | None) -> ImageDataModule | Path:
    """Return the run's test data, or the folder to label. People give that as data.root too."""
    if images is not None:
        return expand_home(images)
    stored = trained.checkpoint["config"]["data"].get("init_args", {})
    arguments = trained.config.settings["data"].get("init_args", {})
    root, own = (expand_home(keys.get("root") or "") for keys in (arguments, stored))
    try:
        data = trained.test_data()
    except NoTestSplit:
        if root.resolve() != own.resolve() and holds_images(root):
            return root
        raise
    # A user's own DataModule may well read its test split from a folder of images.
    absent = isinstance(data, Digits) or (isinstance(data, Benchmark) and not data.is_under_root())
    return root if absent and root.resolve() != own.resolve() and holds_images(root) else data


def _file_table(
    data: _ImageFiles, predictions: list[int], confidences: list[float]
) -> tuple[list[Row], str]:
    numbered = all(map(PLAIN_NUMBER.fullmatch, data.class_names))
    rows, text = [], io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for file, prediction, confidence in zip(data.files, predictions, confidences, strict=False):
        if math.isnan(confidence):
            raise RunError(f"The network's output for {file} is not finite.")
        name = data.class_names[prediction]
        rows.append({"file": file, "prediction": name, "confidence": confidence})
        cell = int(name) if numbered else as_text(name)
        writer.writerow([as_text(file), cell, round(confidence, 6)])
    return rows, for_excel("file,prediction,confidence\n" + text.getvalue())
