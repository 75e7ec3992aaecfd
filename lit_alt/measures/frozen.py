"""Runs a classifier for a measurement, without changing it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from lightning.pytorch.utilities.seed import isolate_rng
from torch import Tensor, nn

from lit_alt.errors import InputError

Part = TypeVar("Part")


@dataclass
class FrozenNetwork:
    """A network that is being measured, on one rank or on several.

    Each rank takes its `share` of the rows, and all then `gather` what they found.
    """

    module: nn.Module
    device: torch.device
    rank: int = 0
    world_size: int = 1
    on_pass: Callable[[int], Any] | None = None  # Told the number of images.

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """Use eval mode and no autocast, and restore the modes and random states afterwards."""
        modes = [(layer, layer.training) for layer in self.module.modules()]
        try:
            self.module.eval()
            # Half-precision logits tie, and a compiled graph would skip our hooks.
            with (
                isolate_rng(include_cuda=self.device.type == "cuda"),
                torch.no_grad(),
                torch.autocast(self.device.type, enabled=False),
                torch.compiler.set_stance("force_eager"),
            ):
                yield
        finally:
            for layer, training in modes:
                layer.training = training

    def logits(self, images: Tensor) -> Tensor:
        output = self.module(images)
        logits = logits_in(output)
        if logits is None or logits.ndim != 2 or len(logits) != len(images) or logits.shape[1] < 2:
            found = type(output).__name__ if logits is None else f"shape {tuple(logits.shape)}"
            raise InputError(
                f"{type(self.module).__name__} must map {len(images)} images to a row of at least "
                f"two logits each, and returns {found}."
            )
        if self.on_pass:
            self.on_pass(len(images))
        return logits

    def share(self, rows: Tensor) -> Tensor:
        return rows[self.rank :: self.world_size]

    def gather(self, part: Part) -> list[Part]:
        parts = [part] * self.world_size
        if self.world_size > 1:
            torch.distributed.all_gather_object(parts, part)
        return parts


def logits_in(output: Any) -> Tensor | None:
    """Return the output itself, or its `logits` where it is a record of several."""
    logits = output.get("logits") if isinstance(output, dict) else getattr(output, "logits", output)
    return logits if isinstance(logits, Tensor) else None


def same_predictions(first: Tensor, second: Tensor, tolerance: float) -> bool:
    """Whether two batches of logits are equal up to a shift of each row, to a relative error."""
    if first.shape != second.shape:
        return False
    first, second = (z.float() - z.float().mean(dim=1, keepdim=True) for z in (first, second))
    return bool((first - second).abs().max() <= tolerance * second.abs().max())
