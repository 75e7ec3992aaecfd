"""Scores a test set beyond its error: calibration, top-5 error and each class's error."""

import math

from torch import Tensor
from torchmetrics.functional.classification import (
    multiclass_accuracy,
    multiclass_calibration_error,
    multiclass_stat_scores,
)

CALIBRATION_BINS = 15
# torchmetrics would give a confidence of exactly 1 a sixteenth bin.
HIGHEST_CONFIDENCE = 1 - 1e-7


def further_scores(logits: Tensor, labels: Tensor) -> dict[str, float]:
    """Return `ece`, `top5_error` with over five classes, and `class_error/Y` for each Y present."""
    classes, probabilities = logits.shape[1], logits.softmax(dim=1).clamp(max=HIGHEST_CONFIDENCE)
    ece = multiclass_calibration_error(probabilities, labels, classes, CALIBRATION_BINS)
    scores = {"ece": float(ece)}
    # As in test/error, a tie counts against the true class.
    true = logits.gather(1, labels[:, None])
    logits = logits.scatter(1, labels[:, None], true.nextafter(true.new_tensor(-math.inf)))
    if classes > 5:
        top5 = multiclass_accuracy(logits, labels, classes, average="micro", top_k=5)
        misses = round((1 - float(top5)) * len(labels))  # A count has no float32 rounding.
        scores["top5_error"] = misses / len(labels)
    counts = multiclass_stat_scores(logits, labels, classes, average="none")
    for label, (*_, missed, size) in enumerate(counts.tolist()):
        if size:
            scores[f"class_error/{label}"] = missed / size
    return scores
