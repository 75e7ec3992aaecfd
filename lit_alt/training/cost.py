"""How much work a run is, and a warning before one that would take a CPU hours or months."""

import logging
import math
import time
from typing import Any

import torch
from lightning.pytorch import Trainer
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from lit_alt.data.datamodule import ImageDataModule
from lit_alt.models import WideResNet

log = logging.getLogger(__name__)

WARN_ABOVE_S = 3600
SLOWEST_OPERATIONS_PER_S = 1e9
SMALL_WIDE_RESNET = "--model.backbone.depth 16 --model.backbone.width 1 "


class OperationCounter(TorchDispatchMode):
    """Adds up the floating-point operations within it, by PyTorch's formulas.

    PyTorch's own counter also hooks into each layer, which breaks `autograd.grad` in the images.
    """

    total = 0

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = op(*args, **kwargs)
        if formula := flop_registry.get(op.overloadpacket):
            self.total += formula(*args, **kwargs, out_val=result)
        return result


def images_trained_on(trainer: Trainer, data: ImageDataModule) -> float:
    """The number of images in all steps of the run, under the Trainer's limits."""
    images, limit = data.epoch_size, trainer.limit_train_batches
    # Lightning reads an int as a number of batches, and a float as a fraction of them.
    per_epoch = min(images, limit * data.batch_size) if isinstance(limit, int) else limit * images
    total = math.inf
    if trainer.max_epochs and trainer.max_epochs > 0:
        total = per_epoch * trainer.max_epochs
    if trainer.max_steps > 0:
        total = min(total, trainer.max_steps * trainer.accumulate_grad_batches * data.batch_size)
    return total


def warn_if_slow_on_cpu(operations: float, network: nn.Module) -> None:
    if operations < WARN_ABOVE_S * SLOWEST_OPERATIONS_PER_S:  # No need to measure this CPU.
        return
    seconds = operations / _operations_per_second()
    if seconds > WARN_ABOVE_S:
        smaller = SMALL_WIDE_RESNET if isinstance(network, WideResNet) else ""
        log.warning(
            f"On this CPU, the run would take roughly {_duration(seconds)} or more. "
            f"Use a GPU, or a smaller setting:\n  {smaller}--trainer.max_epochs 4"
        )


def _operations_per_second(side: int = 768) -> float:
    """The rate of matrix multiplication, which a network's layers at best approach."""
    matrix, times = torch.ones(side, side), []
    for _ in range(3):
        start = time.perf_counter()
        torch.mm(matrix, matrix)
        times.append(time.perf_counter() - start)
    return 2 * side**3 / min(times)


def _duration(seconds: float) -> str:
    hours = seconds / 3600
    return f"{hours:.1f} hours" if hours < 48 else f"{hours / 24:,.0f} days"
