"""PyTorch's SyncBatchNorm, without the three waits for the GPU that it makes in each layer."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.modules._functions import SyncBatchNorm as SyncFunction

# The count that a rank with no image reports. The kernel would divide by a count of 0.
NEXT_TO_NOTHING = 1e-20


def remove_host_waits(network: nn.Module) -> None:
    """Turn each SyncBatchNorm into a `SharedBatchNorm`, in place. The results stay the same."""
    for layer in network.modules():
        if type(layer) is nn.SyncBatchNorm and layer.track_running_stats and layer.momentum:
            layer.__class__ = SharedBatchNorm


class SharedBatchNorm(nn.SyncBatchNorm):
    """Batch norm over the images of all ranks.

    PyTorch drops the ranks that have no image with a boolean mask, and the host must wait to learn
    how many rows that leaves. Here such a rank stays in, with no weight.
    """

    def forward(self, maps: Tensor) -> Tensor:
        if not (self.training and self.track_running_stats and dist.is_initialized()):
            return super().forward(maps)
        self._check_input_dim(maps)
        assert self.num_batches_tracked is not None
        self.num_batches_tracked.add_(1)
        return _Normalize.apply(maps, self.weight, self.bias, self, None, None, None, None, None)


class _Normalize(SyncFunction):
    """Replaces the forward pass only. It takes nine arguments, as PyTorch's backward expects."""

    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Any, bias: Any, layer: Any, *_: Any) -> Tensor:
        layouts = torch.channels_last, torch.channels_last_3d
        if not any(maps.is_contiguous(memory_format=layout) for layout in layouts):
            maps = maps.contiguous()
        channels, group = maps.shape[1], layer.process_group
        if maps.numel():
            mean, invstd = torch.batch_norm_stats(maps, layer.eps)
        else:
            mean = invstd = torch.ones_like(layer.running_mean)
        count = mean.new_full((1,), maps.numel() // channels or NEXT_TO_NOTHING)
        # A sum with zeros is a gather that every backend does in one piece.
        gathered = mean.new_zeros(dist.get_world_size(group), 2 * channels + 1)
        torch.cat([mean, invstd, count], out=gathered[dist.get_rank(group)])
        dist.all_reduce(gathered, group=group)
        means, invstds, counts = gathered.split(channels, dim=1)
        mean, invstd = torch.batch_norm_gather_stats_with_counts(
            maps,
            means,
            invstds,
            layer.running_mean,
            layer.running_var,
            layer.momentum,
            layer.eps,
            counts.flatten().to(layer.running_mean),
        )
        context.save_for_backward(maps, weight, mean, invstd, counts.int())
        context.process_group = group
        if not maps.numel():
            return torch.empty_like(maps)
        return torch.batch_norm_elemt(maps, weight, bias, mean, invstd, layer.eps)
