"""A trained run's logits for each image of one of its splits."""

from dataclasses import replace

import torch
from torch import Tensor

from lit_alt.errors import InputError
from lit_alt.evaluation.evaluate import outputs_on_test_split, restore
from lit_alt.evaluation.trained import Trained
from lit_alt.module.backbone_checks import are_probabilities
from lit_alt.training.process import contained


@contained()
def logits_of_split(trained: Trained, split: str) -> dict[str, Tensor]:
    """Return `logits`, `labels`, `clean_labels` and `ids`, with a row for each image."""
    data, images = trained.split(split)
    parts = restore(trained, data)
    # As the test split, the images go through the same batches and ranks as in a test.
    data.splits = replace(data.splits, test=images)
    logits = outputs_on_test_split(parts)
    if are_probabilities(logits):
        raise InputError(
            "This run's network ends in a softmax, so it has no logits. "
            "predict gives its classes, and network() its probabilities."
        )
    columns = {"labels": images.labels, "clean_labels": images.clean_labels, "ids": images.ids}
    return {
        # A copy, since a tensor that was made in inference mode cannot be changed or trained on.
        "logits": logits.to(torch.promote_types(trained.dtype, torch.float32), copy=True),
        **{name: column[: len(logits)].clone() for name, column in columns.items()},
    }
