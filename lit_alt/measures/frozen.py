"""Runs a classifier for a measurement, without changing it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from lightning.pytorch.utilities.seed import isolate_rng
from torch import Tensor, nn

from lit_alt.errors import InputError
from lit_alt.measures.images import Images
from lit_alt.module import Classifier
from lit_alt.module.views import AveragedViews, with_views
from lit_alt.regularizers.extra_passes import full_precision
from lit_alt.utils.layers import evaluating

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
        """Use eval mode and full precision, and restore the modes and random states afterwards."""
        # Half-precision logits tie, and a compiled graph would skip our hooks.
        with (
            evaluating(self.module),
            isolate_rng(include_cuda=self.device.type == "cuda"),
            full_precision(self.device),
        ):
            yield

    def logits(self, images: Tensor) -> Tensor:
        """Return the logits of one batch."""
        logits = logits_of_batches(self.module, [images])
        if self.on_pass:
            self.on_pass(len(images))
        return logits

    def logits_on(self, images: Images) -> Tensor:
        """Return the logits of a whole set of images, on this rank alone."""
        batches = images.batches(torch.arange(len(images)))
        with self.measuring():
            return logits_of_batches(self.module, (inputs for inputs, _ in batches))

    def share(self, rows: Tensor) -> Tensor:
        return rows[self.rank :: self.world_size]

    def gather(self, part: Part) -> list[Part]:
        parts = [part] * self.world_size
        if self.world_size > 1:
            torch.distributed.all_gather_object(parts, part)
        return parts


def network_alone(module: nn.Module) -> nn.Module:
    """Return the network without its Trainer, through which it could reach held-out labels."""
    if isinstance(module, Classifier):
        return with_views(module.backbone, module.test_views)
    return module


def backbone_of(module: nn.Module) -> nn.Module:
    """Return the part of a module that holds the classifier's weights."""
    return module.backbone if isinstance(module, Classifier | AveragedViews) else module


def single_view_of(module: nn.Module) -> nn.Module:
    """Return the backbone if the module averages it over test views, or else the module."""
    return backbone_of(module) if isinstance(network_alone(module), AveragedViews) else module


def logits_of_batches(network: Callable[[Tensor], Any], batches: Iterable[Tensor]) -> Tensor:
    """Pass each batch through a network, and join the logits."""
    parts = []
    for images in batches:
        output = network(images)
        logits = logits_in(output)
        if logits is None or logits.ndim != 2 or len(logits) != len(images) or logits.shape[1] < 2:
            found = type(output).__name__ if logits is None else f"shape {tuple(logits.shape)}"
            raise InputError(
                f"{type(network).__name__} must map {len(images)} images to a row of at least "
                f"two logits each, and returns {found}."
            )
        parts.append(logits)
    return torch.cat(parts)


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
