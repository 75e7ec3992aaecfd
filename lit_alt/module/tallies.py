"""Numbers that are collected batch by batch on the device, then joined across ranks once."""

from collections import defaultdict
from collections.abc import Mapping

import torch
import torch.distributed as dist
from torch import Tensor
from torchmetrics.utilities.distributed import gather_all_tensors


def from_each_rank(tensor: Tensor) -> list[Tensor]:
    """The tensor of every rank, on the CPU. Sizes may differ; all ranks must call this."""
    distributed = dist.is_available() and dist.is_initialized()
    return [part.cpu() for part in (gather_all_tensors(tensor) if distributed else [tensor])]


def share_buffers_of_first_rank(module: torch.nn.Module) -> None:
    """Give every rank the batch-norm statistics of rank 0, which are the ones that are saved."""
    for buffer in module.buffers():
        dist.broadcast(buffer, src=0)


class Outputs:
    """Logits and labels from one pass over an `EvaluationLoader`."""

    def __init__(self) -> None:
        self._batches: list[tuple[Tensor, Tensor]] = []
        self._gathered = torch.empty(0), torch.empty(0)

    def add(self, logits: Tensor, labels: Tensor) -> None:
        self._batches.append((logits.detach(), labels))

    def gather(self) -> tuple[Tensor, Tensor]:
        """Every rank's logits and labels, on the CPU and in the order of the split.

        The first call ends the pass, and all ranks must make it. Later calls repeat its answer.
        """
        if self._batches:
            logits, labels = (
                _interleave(from_each_rank(torch.cat(column)))
                for column in zip(*self._batches, strict=True)
            )
            self._batches.clear()
            self._gathered = logits, labels
        return self._gathered


def _interleave(parts: list[Tensor]) -> Tensor:
    if len(parts) == 1:
        return parts[0]
    whole = parts[0].new_empty((sum(map(len, parts)), *parts[0].shape[1:]))
    for rank, part in enumerate(parts):
        whole[rank :: len(parts)] = part
    return whole


class StepMeans:
    """Means over images of each step's scalars. Adding one never waits for the device."""

    def __init__(self) -> None:
        self._values: defaultdict[str, list[Tensor]] = defaultdict(list)
        self._counts: defaultdict[str, list[int]] = defaultdict(list)

    def add(self, scalars: Mapping[str, Tensor], images: int) -> None:
        for name, value in scalars.items():
            self._values[name].append(value.detach())
            self._counts[name].append(images)

    def first_non_finite(self, name: str) -> int | None:
        """The first step at which the scalar was NaN or infinite on any rank."""
        values = torch.stack(from_each_rank(torch.stack(self._values[name])))
        steps = (~values.isfinite()).any(dim=0).nonzero()
        return int(steps[0]) if len(steps) else None

    def means(self) -> dict[str, float]:
        means = {}
        for name in sorted(self._values):
            local = torch.stack(self._values[name]).flatten()
            values = torch.cat(from_each_rank(local)).double()
            counts = torch.cat(from_each_rank(torch.tensor(self._counts[name]).to(local.device)))
            means[name] = float((values * counts).sum() / counts.sum())
        return means
