"""Scores the logits of a split: its error and loss, and for a test set more than that."""

import math

from torch import Tensor
from torch.nn.functional import cross_entropy
from torchmetrics.functional.classification import (
    multiclass_accuracy,
    multiclass_calibration_error,
    multiclass_stat_scores,
)

from lit_alt.errors import RunError
from lit_alt.keys import without_values_of_logits
from lit_alt.module.backbone_checks import are_probabilities
from lit_alt.module.epoch_row import DIVERGED
from lit_alt.theory.margins import margins, zero_one_loss

CALIBRATION_BINS = 15
# torchmetrics would give a confidence of exactly 1 a sixteenth bin.
HIGHEST_CONFIDENCE = 1 - 1e-7


def score_split(split: str, logits: Tensor, labels: Tensor) -> dict[str, float]:
    """Return the values to record for "heldout" or "test", under that prefix."""
    if not logits.isfinite().all():
        raise RunError(f"The logits on the {split} split are not finite. {DIVERGED}")
    ends_in_softmax = are_probabilities(logits)  # A stored or adopted network may.
    logits = logits.double()
    scores = {
        "error": float(zero_one_loss(margins(logits, labels)).mean()),
        "loss": float(cross_entropy(logits, labels)),
        "count": len(labels),
    }
    if split == "test":
        scores |= further_scores(logits, labels)
    scores = {f"{split}/{name}": value for name, value in scores.items()}
    return without_values_of_logits(scores) if ends_in_softmax else scores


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
