"""How a global batch is split over ranks: rank r of w takes rows r, r + w, r + 2w, ..."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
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
        batches = self._whole_batches(count)
        drawn = sample(batches * self.batch_size).unflatten(0, (batches, self.batch_size))
        return drawn[:, self.rows].flatten(0, 1)

    def gather(self, local: Tensor) -> Tensor:
        """The rows of the global batch, in order, from one row for each local image.

        Every rank must call it. A loss of the result has the gradient that a single process would
        find. As in `draw`, the images may be several batches one after another.
        """
        if self.world_size == 1:
            return local
        batches = local.unflatten(0, (self._whole_batches(len(local)), -1))
        placed = local.new_zeros((len(batches), self.batch_size, *local.shape[1:]))
        placed[:, self.rank :: self.world_size] = batches[:, : self.size]  # Not a borrowed image.
        return self._sum_over_ranks(placed).flatten(0, 1)

    def _sum_over_ranks(self, tensor: Tensor) -> Tensor:
        return _SumOverRanks.apply(tensor)

    def _whole_batches(self, count: int) -> int:
        batches, remainder = divmod(count, max(self.size, 1))
        if remainder:
            raise ValueError(
                f"Under DDP, this works on whole batches of {self.size} images, not {count}. "
                "Pass the whole batch, then select rows."
            )
        return batches


class _SumOverRanks(torch.autograd.Function):
    """Every rank's loss depends on every rank's term, so the gradients are summed as well."""

    @staticmethod
    def forward(context: Any, tensor: Tensor) -> Tensor:
        total = tensor.clone(memory_format=torch.contiguous_format)
        torch.distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _SumOverRanks.apply(gradient)
