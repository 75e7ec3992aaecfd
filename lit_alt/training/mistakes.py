"""Records which test images a network gets wrong, so that its report can show them later."""

import base64
import io
import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torchvision.transforms.functional import to_pil_image

from lit_alt.data.custom.loading import within
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.runs.folder import FORMAT_VERSION, RunFolder
from lit_alt.utils.files import check_is_ours, write_text

MOST_PAIRS = 10
MOST_PICTURES = 12
PICTURE_PIXELS = 128


def record_mistakes(
    folder: RunFolder, data: ImageDataModule, logits: Tensor, result: Mapping[str, Any]
) -> None:
    """Write mistakes.json: the most confused pairs of classes, and the most confident mistakes.

    `logits` are the network's outputs on the test images, in the order of their loader.
    """
    test, logits = data.splits.test, logits.double()
    rows = data.test_dataloader().rows[: len(logits)].cpu()
    labels = test.labels.cpu()[rows]
    others, predicted = logits.scatter(1, labels[:, None], -torch.inf).max(dim=1)
    # As in test/error, a tie counts against the true class.
    (wrong,) = (others >= logits.gather(1, labels[:, None])[:, 0]).nonzero(as_tuple=True)
    # The log of the odds orders confidences that would all round to 1.
    rest = logits[wrong].scatter(1, predicted[wrong, None], -torch.inf).logsumexp(dim=1)
    log_odds, order = (others[wrong] - rest).sort(descending=True, stable=True)
    worst = wrong[order[:MOST_PICTURES]].tolist()
    if files := data.file_names("test"):
        files = within(data.root, files)
    has_logits = "test/ece" in result  # A network that ends in a softmax gives none.
    mistakes = [
        {
            "id": int(test.ids[rows[place]]),
            "file": files[int(rows[place])] if files else None,
            "label": int(labels[place]),
            "predicted": int(predicted[place]),
            "confidence": float(odds.sigmoid()) if has_logits else None,
            "png": _png(test.batch(rows[place, None].to(test.labels.device))[0][0].cpu()),
        }
        for place, odds in zip(worst, log_odds, strict=False)
    ]
    record = {
        "format_version": FORMAT_VERSION,
        "weights": result.get("weights"),
        "images": len(labels),
        "wrong": len(wrong),
        "confusions": _confusions(labels, predicted, wrong),
        "mistakes": mistakes,
    }
    check_is_ours(folder.mistakes, b'"format_version"')
    write_text(folder.mistakes, json.dumps(record, allow_nan=False, indent=2) + "\n")


def _confusions(labels: Tensor, predicted: Tensor, wrong: Tensor) -> list[dict[str, int]]:
    """List the commonest pairs of a label and a wrong prediction, with the label's image count."""
    pairs = Counter(zip(labels[wrong].tolist(), predicted[wrong].tolist(), strict=True))
    sizes = labels.bincount().tolist()
    return [
        {"label": label, "predicted": prediction, "count": count, "of": sizes[label]}
        for (label, prediction), count in pairs.most_common(MOST_PAIRS)
    ]


def _png(pixels: Tensor) -> str:
    """Encode one image in CHW order as a small PNG file, in base 64."""
    if pixels.dtype != torch.uint8:  # A user's DataModule may give images on any scale.
        pixels = (pixels - pixels.min()) / (pixels.max() - pixels.min()).clamp(min=1e-12)
    picture = to_pil_image(pixels if len(pixels) == 3 else pixels[:1])
    picture.thumbnail((PICTURE_PIXELS, PICTURE_PIXELS))
    file = io.BytesIO()
    picture.save(file, format="png")
    return base64.b64encode(file.getvalue()).decode()
