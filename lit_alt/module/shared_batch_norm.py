"""Batch norm over the images of all ranks, for `trainer.sync_batchnorm`.

PyTorch's conversion replaces each layer, and so drops whatever a subclass adds, such as the
activation in timm's `BatchNormAct2d`. Its layer also makes the host wait for the GPU three times.
Here each layer stays as it is, and only its call of `batch_norm` is replaced.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from lightning.pytorch import Trainer
from lightning.pytorch.plugins import LayerSync, TorchSyncBatchNorm
from lightning.pytorch.utilities.seed import isolate_rng
from torch import Tensor, nn
from torch.nn.functional import batch_norm
from torch.nn.modules._functions import SyncBatchNorm as SyncFunction
from torch.nn.modules.batchnorm import _BatchNorm
from torch.overrides import TorchFunctionMode

from lit_alt.data.datamodule import ImageDataModule
from lit_alt.errors import InputError
from lit_alt.module.sample_images import trial_images
from lit_alt.utils.layers import evaluating
from lit_alt.utils.lightning_fixes import layer_sync_of, set_layer_sync

# The count that a rank with no image reports. The kernel would divide by a count of 0.
NEXT_TO_NOTHING = 1e-20


def share_batch_norm(trainer: Trainer, data: ImageDataModule) -> None:
    """If the Trainer is to share batch norm, have it do so without changing the network."""
    sync = layer_sync_of(trainer)
    if isinstance(sync, _CheckedSync):  # From an earlier fit.
        sync = sync.sync
    if type(sync) is TorchSyncBatchNorm:
        sync = _SyncInPlace()
    if sync is not None:
        set_layer_sync(trainer, _CheckedSync(sync, data))


def has_shared_statistics(network: nn.Module) -> bool:
    """Whether some layer of the network exchanges its batch statistics with other ranks."""
    is_native = any(isinstance(layer, nn.SyncBatchNorm) for layer in network.modules())
    return is_native or any("forward" in vars(layer) for layer in _batch_norms(network))


class _CheckedSync(LayerSync):
    """Applies a conversion, which may be a user's own, and compares the logits before and after."""

    def __init__(self, sync: LayerSync, data: ImageDataModule) -> None:
        self.sync, self.data = sync, data

    def apply(self, model: nn.Module) -> nn.Module:
        before = self._logits(model)
        model = self.sync.apply(model)
        if (self._logits(model) - before).abs().max() > 1e-4 * before.abs().max():
            raise InputError(
                f"{type(self.sync).__name__} changes what the network computes. "
                "Leave that plugin out, or set trainer.sync_batchnorm to false."
            )
        return model

    def revert(self, model: nn.Module) -> nn.Module:
        return self.sync.revert(model)

    def _logits(self, model: nn.Module) -> Tensor:
        with evaluating(model), isolate_rng(include_cuda=False):
            return model(trial_images(model, self.data)[:1])


class _SyncInPlace(LayerSync):
    """Gives each batch-norm layer a `forward` that calls its own with shared statistics."""

    def apply(self, model: nn.Module) -> nn.Module:
        if dist.get_world_size() > 1:
            for layer in _batch_norms(model):
                # Unlike a closure, a partial follows the layer into a deep copy.
                vars(layer)["forward"] = partial(_shared_forward, layer)
        return model

    def revert(self, model: nn.Module) -> nn.Module:
        for layer in _batch_norms(model):
            vars(layer).pop("forward", None)
        return model


def _batch_norms(model: nn.Module) -> list[nn.Module]:
    """The batch-norm layers, except those that already share their statistics."""
    layers = (layer for layer in model.modules() if isinstance(layer, _BatchNorm))
    return [layer for layer in layers if not isinstance(layer, nn.SyncBatchNorm)]


@torch.compiler.disable
def _shared_forward(layer: nn.Module, *args: Any, **kwargs: Any) -> Any:
    if not (layer.training and dist.is_initialized()):
        return type(layer).forward(layer, *args, **kwargs)
    with _SharedStatistics():
        return type(layer).forward(layer, *args, **kwargs)


class _SharedStatistics(TorchFunctionMode):
    """Within it, `batch_norm` is `_shared_batch_norm`."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is batch_norm:
            function = _shared_batch_norm
        return function(*args, **kwargs or {})


def _shared_batch_norm(
    maps: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    if not training:
        return batch_norm(maps, running_mean, running_var, weight, bias, False, momentum, eps)
    if running_mean is None:  # Without them, the kernel would count in half precision.
        wide = torch.promote_types(maps.dtype, torch.float32)
        running_mean, running_var = maps.new_zeros(2, maps.shape[1], dtype=wide)
    return _Normalize.apply(
        maps, weight, bias, running_mean, running_var, eps, momentum, None, None
    )


class _Normalize(SyncFunction):
    """PyTorch's function with another forward pass. Its backward pass expects nine arguments.

    PyTorch drops the ranks that have no image with a boolean mask, and the host must wait to learn
    how many rows that leaves. Here such a rank stays in, with no weight.
    """

    @staticmethod
    def forward(
        context: Any,
        maps: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        running_mean: Tensor,
        running_var: Tensor,
        eps: float,
        momentum: float,
        *_: Any,
    ) -> Tensor:
        layouts = torch.channels_last, torch.channels_last_3d
        if not any(maps.is_contiguous(memory_format=layout) for layout in layouts):
            maps = maps.contiguous()
        channels = maps.shape[1]
        if maps.numel():
            mean, invstd = torch.batch_norm_stats(maps, eps)
        else:
            mean = invstd = torch.ones_like(running_mean)
        count = mean.new_full((1,), maps.numel() // channels or NEXT_TO_NOTHING)
        # A sum with zeros is a gather that every backend does in one piece.
        gathered = mean.new_zeros(dist.get_world_size(), 2 * channels + 1)
        torch.cat([mean, invstd, count], out=gathered[dist.get_rank()])
        dist.all_reduce(gathered)
        means, invstds, counts = gathered.split(channels, dim=1)
        sizes = counts.flatten().to(running_mean)
        mean, invstd = torch.batch_norm_gather_stats_with_counts(
            maps, means, invstds, running_mean, running_var, momentum, eps, sizes
        )
        context.save_for_backward(maps, weight, mean, invstd, counts.int())
        context.process_group = None
        if not maps.numel():
            return torch.empty_like(maps)
        return torch.batch_norm_elemt(maps, weight, bias, mean, invstd, eps)
