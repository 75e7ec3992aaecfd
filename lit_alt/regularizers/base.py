"""What a regularizer takes and returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from lit_alt.augmentation.augmenter import Augmenter
from lit_alt.augmentation.batch import Batch
from lit_alt.augmentation.policies import Policy
from lit_alt.sharding import Shard


class Step(NamedTuple):
    """Where training stands, and this step's source of randomness.

    `generator` is in the same state on every rank, so use it directly for draws that the batch
    shares. For draws per image use `randint` and `randn_like`: an image then gets the same numbers
    on any number of ranks. For a statistic of the whole batch, use `shard.gather`.

    Attributes:
        fraction: The part of the whole run that is done, from 0 to 1.
        generator: Seeded afresh from the run's seed and the step.
        augment: Makes a fresh view of images. It is `strong` if `data.policy` is set, else `weak`.
        shard: This rank's part of the global batch.
    """

    fraction: float
    generator: torch.Generator
    augment: Callable[..., Tensor]
    shard: Shard = Shard()

    def weak(self, images: Tensor) -> Tensor:
        """Give each image a fresh crop and flip, and normalise it."""
        return self._augmenter().weak(images)

    def strong(self, images: Tensor, policy: Policy | None = None) -> Tensor:
        """Distort each image by `policy`, or else `data.policy` or RandAugment; then as `weak`."""
        return self._augmenter().strong(images, policy)

    @property
    def mixes(self) -> bool:
        """Whether mixup or CutMix mixes the views of the labelled images."""
        return self._augmenter().mix is not None

    def unmixed(self, images: Tensor) -> Tensor:
        """Make a view as `augment` does, but without mixing, to compare with other images'."""
        return replace(self._augmenter(), mix=None)(images)

    def _augmenter(self) -> Augmenter:
        if isinstance(self.augment, Augmenter):
            return self.augment
        return Augmenter(self.augment, self.generator, self.shard)

    def randint(self, high: int, images: Tensor) -> Tensor:
        """One integer in [0, high) for each image."""

        def sample(count: int) -> Tensor:
            device = self.generator.device
            return torch.randint(high, (count,), generator=self.generator, device=device)

        return self.shard.draw(sample, len(images)).to(images.device)

    def randn_like(self, images: Tensor) -> Tensor:
        """Standard normal noise, with the shape, type and memory layout of the images."""

        def sample(count: int) -> Tensor:
            shape, device = (count, *images.shape[1:]), self.generator.device
            return torch.randn(shape, generator=self.generator, device=device, dtype=torch.float32)

        return torch.empty_like(images).copy_(self.shard.draw(sample, len(images)))


class Losses(NamedTuple):
    """The outcome of one step.

    Attributes:
        total: The loss to minimise, as a mean over the batch.
        logits: One view's logits for the labelled images.
        logs: Scalars to average over the epoch and record as `train/<name>`.
    """

    total: Tensor
    logits: Tensor
    logs: Mapping[str, Tensor]


class Regularizer(nn.Module, ABC):
    """A training method. It owns the whole loss, cross-entropy included.

    `forward` may make its random draws, and leave the rest to a method called `loss_of_views`.
    `model.compile` then compiles that with the network, rather than the network alone.
    """

    @abstractmethod
    def forward(self, network: nn.Module, batch: Batch, step: Step) -> Losses: ...

    def on_network_ready(self, network: nn.Module) -> None:
        """Called once the network is built, before any checkpoint is loaded.

        Create here the modules and buffers that depend on it, so that checkpoints restore them.
        It waits until lazy layers have their shapes, and is repeated if the memory layout changes.
        """

    def on_optimizer_step(self, network: nn.Module) -> None:
        """Called after each update of the weights."""


def logits_of(network: nn.Module, images: Tensor) -> Tensor:
    """Return the logits, widened to float32: half precision is too coarse to compare two views."""
    logits = network(images)
    return logits.to(torch.promote_types(logits.dtype, torch.float32))
