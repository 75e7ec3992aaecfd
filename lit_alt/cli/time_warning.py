"""Says so before a run that would take a CPU hours or months."""

import copy
import logging
import time

import torch
from torch.utils.flop_counter import FlopCounterMode

from lit_alt.data.datamodule import ImageDataModule
from lit_alt.module import Classifier
from lit_alt.regularizers import Batch, Step
from lit_alt.sharding import Shard

log = logging.getLogger(__name__)

WARN_ABOVE_S = 3600


def warn_if_slow_on_cpu(model: Classifier, data: ImageDataModule, epochs: int) -> None:
    with torch.random.fork_rng(devices=[]):
        seconds_per_image = operations_per_image(model, data) / _operations_per_second()
    seconds = seconds_per_image * len(data.splits.train) * epochs
    if seconds > WARN_ABOVE_S:
        log.warning(
            f"On this CPU, {epochs} full epochs would take roughly {_duration(seconds)} or more. "
            "Use a GPU, or a smaller setting:\n"
            "  --model.backbone.depth 16 --model.backbone.width 1 --trainer.max_epochs 4"
        )


def operations_per_image(model: Classifier, data: ImageDataModule) -> float:
    """Counted over one training step of two images, on copies that can be thrown away."""
    backbone, regularizer = copy.deepcopy((model.backbone, model.regularizer))
    splits, generator = data.splits, torch.Generator()
    images, labels = splits.train.batch(torch.zeros(2, dtype=torch.long))
    unlabelled = None if splits.labelled is splits.train else images
    batch = Batch(images, labels, unlabelled, images if splits.reference else None)
    augment = data.preprocessing.augmenter(generator, Shard(), torch.float32)
    with FlopCounterMode(display=False) as counter:
        regularizer(backbone, batch, Step(0.0, generator, augment)).total.backward()
    return counter.get_total_flops() / len(images)


def _operations_per_second(side: int = 768) -> float:
    """The rate of matrix multiplication, which a network's layers at best approach."""
    matrix, times = torch.rand(side, side), []
    for _ in range(3):
        start = time.perf_counter()
        torch.mm(matrix, matrix)
        times.append(time.perf_counter() - start)
    return 2 * side**3 / min(times)


def _duration(seconds: float) -> str:
    hours = seconds / 3600
    return f"{hours:.1f} hours" if hours < 48 else f"{hours / 24:,.0f} days"
