"""Batches cut from tensors that are already on the device: no workers, no collation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from lit_alt.augmentation.batch import Batch
from lit_alt.data.splits import Split, other_rows, stratified_rows
from lit_alt.sharding import Shard
from lit_alt.utils.seeding import seeded_generator

EVALUATION_BATCH_SIZE = 250
CPU_PASS_SIZE = 64  # A CPU evaluates fastest while the feature maps fit in its cache.
PIXELS_OF_FULL_BATCH = 32 * 32


def batch_size_for(size: int, shape: Sequence[int]) -> int:
    """Shrink a batch size for images above 32 × 32 pixels. `shape` ends in height and width."""
    return min(max(size * PIXELS_OF_FULL_BATCH // math.prod(shape[-2:]), 1), size)


def epoch_size(count: int, batch_size: int, drop_last: bool) -> int:
    """Return how many of `count` images an epoch takes. A lone batch is never dropped."""
    return count - count % batch_size if drop_last and count > batch_size else count


@dataclass
class EpochOrder:
    """The order of the images: a function of the seed and the epoch, so a resume repeats it."""

    seed: int
    epoch: int = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def shuffle(self, size: int, length: int, stream: str) -> Tensor:
        """Return `length` row numbers below `size`, from as many shuffled passes as needed."""
        generator = seeded_generator(self.seed, "order", stream, self.epoch)
        passes = [
            torch.randperm(size, generator=generator) for _ in range(math.ceil(length / size))
        ]
        return torch.cat(passes)[:length]


@dataclass
class TrainingLoader:
    """This rank's part of each global batch. An epoch is one pass over the images.

    With `unlabelled` images, it is one pass over those, and `labelled` is repeated beside them.
    So are any `reference` images. An `unlabelled_ratio` of r makes r passes in as many steps.
    """

    labelled: Split
    unlabelled: Split | None
    batch_size: int
    sampler: EpochOrder  # Lightning finds it by this name, and sets its epoch.
    rank: int
    world_size: int
    reference: Split | None = None
    unlabelled_ratio: int = 1
    drop_last: bool = False

    @property
    def image_count(self) -> int:
        return epoch_size(len(self.unlabelled or self.labelled), self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return math.ceil(self.image_count / self.batch_size)

    def __iter__(self) -> Iterator[tuple[Batch, Shard]]:
        unlabelled = self._without_labels(self.unlabelled, "unlabelled", self.unlabelled_ratio)
        reference = self._without_labels(self.reference, "reference")
        for rows, shard in self._rows(self.labelled, "labelled"):
            images, labels = self.labelled.batch(rows)
            others, other_ids = next(unlabelled, (None, None))
            compared, _ = next(reference, (None, None))
            yield Batch(images, labels, others, compared, self.labelled.ids[rows], other_ids), shard

    def _without_labels(
        self, split: Split | None, stream: str, ratio: int = 1
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield each step's images and their ids."""
        if split:
            for rows, _ in self._rows(split, stream, ratio):
                yield split.batch(rows)[0], split.ids[rows]

    def _rows(self, split: Split, stream: str, ratio: int = 1) -> Iterator[tuple[Tensor, Shard]]:
        order = self.sampler.shuffle(len(split), ratio * self.image_count, stream)
        for rows in order.to(split.labels.device).split(ratio * self.batch_size):
            shard = Shard(self.rank, self.world_size, len(rows) // ratio)
            yield rows.view(ratio, -1)[:, shard.rows].flatten(), shard


@dataclass
class EvaluationLoader:
    """uint8 images and their labels. Over all ranks, each image comes exactly once.

    Every rank gets the same number of batches, so that none waits for another; the last may be
    empty. `limit` is the Trainer's count or fraction of batches.
    """

    split: Split
    rank: int
    world_size: int
    batch_size: int = EVALUATION_BATCH_SIZE
    limit: float = 1.0

    @cached_property
    def rows(self) -> Tensor:
        """The images' order. Under a limit, a sample of all classes comes first."""
        batches = self.limit if isinstance(self.limit, int) else int(self.limit * len(self))
        if batches >= len(self):
            return torch.arange(len(self.split))
        size, generator = batches * self.batch_size * self.world_size, seeded_generator(0, "limit")
        sample = stratified_rows(self.split.labels, size, generator)
        return torch.cat([sample, other_rows(sample, len(self.split))])

    def __len__(self) -> int:
        return math.ceil(len(self.split) / (self.batch_size * self.world_size))

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        rows = self.rows.to(self.split.labels.device)
        for global_rows in rows.split(self.batch_size * self.world_size):
            yield self.split.batch(global_rows[self.rank :: self.world_size])
