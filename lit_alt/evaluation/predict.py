"""`predict`: classifies the test split or a folder of images, into a CSV file."""

import csv
import io
import logging
import math
import re
from decimal import Decimal
from pathlib import Path
from typing import Any

from lit_alt.data import Digits, ImageDataModule
from lit_alt.data.benchmarks import Benchmark
from lit_alt.data.custom import NoTestSplit, holds_images, read_unlabelled
from lit_alt.data.description import Description, EvaluationImages
from lit_alt.errors import InputError, RunError
from lit_alt.evaluation.evaluate import outputs_on_test_split, restore
from lit_alt.evaluation.trained import Trained
from lit_alt.module.backbone_checks import are_probabilities
from lit_alt.reporting.spreadsheet import as_text, for_excel
from lit_alt.runs.inputs import check_not_input
from lit_alt.training.process import contained
from lit_alt.utils.files import check_is_ours, expand_home, write_text

log = logging.getLogger(__name__)

OF_SPLIT = "index", "label", "prediction", "confidence"
OF_FILES = "file", "prediction", "confidence"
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
    if out:
        for settings in trained.checkpoint["config"], trained.config.settings:
            check_not_input(path, settings, trained.folder)
    else:
        check_is_ours(path, *(",".join(columns).encode() for columns in (OF_SPLIT, OF_FILES)))

    data = _choose_images(trained, images)
    if isinstance(data, Path):
        data = _ImageFiles(data, *trained.for_other_images())
    parts = restore(trained, data)
    outputs = outputs_on_test_split(parts)
    probabilities = outputs if are_probabilities(outputs) else outputs.double().softmax(dim=1)
    confidences, predictions = (values.tolist() for values in probabilities.max(dim=1))
    classes = (trained.description or Description.of(data)).class_names
    if isinstance(data, _ImageFiles):
        names = [classes[number] for number in predictions]
        columns = dict(zip(OF_FILES, (data.files, names, confidences), strict=True))
    else:
        columns = _split_columns(data, classes, predictions, confidences)
    # trainer.limit_predict_batches may have left images without a prediction.
    cells = zip(*columns.values(), strict=False)
    rows = [dict(zip(columns, row, strict=True)) for row in cells]
    for row in rows:
        if math.isnan(row["confidence"]):
            image = row.get("file") or f"image {row['index']}"
            raise RunError(f"The network's output for {image} is not finite.")
    if parts.trainer.is_global_zero:
        write_text(path, _as_csv(rows, classes))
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


def _split_columns(
    data: ImageDataModule, classes: list[str], predictions: list[int], confidences: list[float]
) -> dict[str, list[Any]]:
    """Return the test split's columns. The user's own images also have files and class names."""
    test = data.splits.test
    labels = test.labels.tolist()
    values = test.ids.tolist(), labels, predictions, confidences
    columns: dict[str, list[Any]] = dict(zip(OF_SPLIT, values, strict=True))
    if files := data.file_names("test"):
        columns["file"] = files
        columns["label_name"] = [classes[number] for number in labels]
        columns["prediction_name"] = [classes[number] for number in predictions]
    return columns


def _as_csv(rows: list[Row], classes: list[str]) -> str:
    """Lay out the rows so that a spreadsheet reads names as text, and numbers as numbers."""
    numbered = all(map(PLAIN_NUMBER.fullmatch, classes))

    def cell(column: str, value: Any) -> Any:
        if isinstance(value, float):
            return Decimal(f"{value:.6f}")  # As text it would be quoted.
        if isinstance(value, str):
            return int(value) if numbered and column != "file" else as_text(value)
        return value

    text = io.StringIO()
    text.write(",".join(rows[0]) + "\n")
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows([cell(column, value) for column, value in row.items()] for row in rows)
    return for_excel(text.getvalue())
