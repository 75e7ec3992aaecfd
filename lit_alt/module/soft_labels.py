"""Label smoothing, mixup (Zhang et al., 2018) and CutMix (Yun et al., 2019), under any method."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lit_alt.errors import InputError, check_range
from lit_alt.regularizers.base import Batch
from lit_alt.sharding import Shard


class Mixer:
    """Mixes each labelled image of a step with the one before it in the global batch.

    A method may pass labelled and unlabelled images to `step.augment` together, in any order. The
    labelled ones are found by their pixels, which does not make the host wait for a GPU.

    Args:
        batch: The step's images.
        shard: This rank's part of the global batch.
        share: The partner's share of each image, and so of its label.
        box: For CutMix, the rows and columns that come from the partner.
    """

    def __init__(
        self, batch: Batch, shard: Shard, share: float, box: tuple[slice, slice] | None = None
    ) -> None:
        self.batch, self.shard, self.share, self.box = batch, shard, share, box
        self._calls: list[tuple[Tensor, Tensor]] = []

    def __call__(self, images: Tensor, views: Tensor) -> Tensor:
        """Return the views of `images`, with those of the labelled images mixed."""
        size = len(self.batch.images)
        whole = len(images) // size * size
        blocks = images[:whole].unflatten(0, (-1, size))
        if not whole or blocks.shape[1:] != self.batch.images.shape:
            self._calls.append((images, images.new_zeros(0, dtype=torch.bool)))
            return views
        matches = (blocks == self.batch.images).flatten(2).all(dim=2).flatten()
        is_labelled = self.shard.gather(matches.float()).view(len(blocks), -1).bool().all(dim=1)
        self._calls.append((images, is_labelled))

        mixed = views.clone()
        own, partners = mixed[:whole].unflatten(0, (-1, size)), self._partners(views[:whole])
        weight = is_labelled.to(views.dtype).view(-1, 1, 1, 1, 1)
        if self.box:
            rows, columns = self.box
            own[..., rows, columns].lerp_(partners[..., rows, columns], weight)
        else:
            own.lerp_(partners, weight * self.share)
        return mixed

    def mix_labels(self, probabilities: Tensor) -> Tensor:
        return probabilities.lerp(self._partners(probabilities)[0], self.share)

    def check_use(self) -> None:
        """After a trial step, require that every labelled image was mixed."""
        has_mixed = any(is_labelled.any() for _, is_labelled in self._calls)
        if not has_mixed or not all(map(self._has_no_label, self._unmixed_images())):
            raise InputError(
                "model.mixup and model.cutmix mix the labelled images inside step.augment, but "
                "the regularizer does not pass it batch.images whole and unchanged. Augment "
                "first, and change or select from the result."
            )

    def _unmixed_images(self) -> Iterator[Tensor]:
        size = len(self.batch.images)
        for images, is_labelled in self._calls:
            for number, block in enumerate(images.split(size)):
                if number >= len(is_labelled) or not is_labelled[number]:
                    yield from block

    def _has_no_label(self, image: Tensor) -> bool:
        """Whether the image is one of the step's unlabelled or reference images."""
        parts = (part for part in (self.batch.unlabelled, self.batch.reference) if part is not None)
        return any(image.equal(known) for part in parts for known in part)

    def _partners(self, local: Tensor) -> Tensor:
        """Return each row's partner, with a first dimension for the batches that `local` holds."""
        batches = self.shard.gather(local).unflatten(0, (len(local) // len(self.batch.images), -1))
        return batches.roll(1, dims=1)[:, self.shard.rows]


@dataclass(frozen=True)
class SoftLabels:
    """The settings that turn a step's labels into class probabilities. It is false if all are 0."""

    label_smoothing: float = 0.0
    mixup: float = 0.0
    cutmix: float = 0.0

    def __post_init__(self) -> None:
        check_range("model.label_smoothing", self.label_smoothing, 0, 1)
        check_range("model.mixup", self.mixup, 0)
        check_range("model.cutmix", self.cutmix, 0)

    def __bool__(self) -> bool:
        return bool(self.label_smoothing or self.mixup or self.cutmix)

    def smooth(self, labels: Tensor, classes: int, dtype: torch.dtype) -> Tensor:
        is_label = labels[:, None] == torch.arange(classes, device=labels.device)
        certain = is_label.to(torch.promote_types(dtype, torch.float32))
        return certain * (1 - self.label_smoothing) + self.label_smoothing / classes

    def draw_mixer(
        self, batch: Batch, generator: torch.Generator, shard: Shard, sides: torch.Size
    ) -> Mixer:
        """Draw one share or box for the whole batch, as timm does. `sides` are those of a view."""
        # PyTorch's Beta takes no generator. Reading the step's seed does not wait for a GPU.
        random = np.random.default_rng(generator.initial_seed())
        if not self.cutmix or (self.mixup and random.random() < 0.5):
            return Mixer(batch, shard, random.beta(self.mixup, self.mixup))
        scale = math.sqrt(random.beta(self.cutmix, self.cutmix))

        def span(side: int) -> slice:
            centre, half = int(random.integers(side)), int(side * scale) // 2
            return slice(max(centre - half, 0), min(centre + half, side))

        rows, columns = map(span, sides)
        area = (rows.stop - rows.start) * (columns.stop - columns.start)
        return Mixer(batch, shard, area / sides.numel(), (rows, columns))


HARD_LABELS = SoftLabels()
