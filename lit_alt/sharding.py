"""How a global batch is split over ranks: rank r of w takes rows r, r + w, r + 2w, ..."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor


class Shard(NamedTuple):
    """One rank's part of a training batch. The default is a single process, which has it all."""

    rank: int = 0
    world_size: int = 1
    batch_size: int = 1

    @property
    def size(self) -> int:
        """The number of images that count for this rank."""
        return len(range(self.rank, self.batch_size, self.world_size))

    @property
    def rows(self) -> slice:
        # DDP needs a backward pass from every rank. One that a short last batch leaves without an
        # image borrows the first, at weight 0.
        return slice(self.rank, None, self.world_size) if self.size else slice(1)

    @property
    def weight(self) -> float:
        """The factor that turns DDP's mean over ranks into the mean over images."""
        return self.size * self.world_size / self.batch_size

    def draw(self, sample: Callable[[int], Tensor], count: int) -> Tensor:
        """Random rows for `count` local images, the same whatever the number of ranks.

        Every rank calls `sample` for the whole global batch and keeps its own rows. The images may
        be several batches one after another, such as the labelled and the unlabelled.
        """
        if self.world_size == 1:
            return sample(count)
        batches, remainder = divmod(count, max(self.size, 1))
        if remainder:
            raise ValueError(
                f"Under DDP, draws are made for whole batches of {self.size} images, not {count}. "
                "Augment the whole batch, then select rows."
            )
        drawn = sample(batches * self.batch_size).unflatten(0, (batches, self.batch_size))
        return drawn[:, self.rows].flatten(0, 1)
