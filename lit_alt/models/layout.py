"""The memory layout in which a backbone runs."""

from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy


def set_layout(network: nn.Module, layout: torch.memory_format) -> None:
    """As `network.to(memory_format=layout)`, which raises on 5-d and on lazy weights."""
    for tensor in chain(network.parameters(), network.buffers()):
        if not is_lazy(tensor) and tensor.ndim == 4:
            tensor.data = tensor.data.to(memory_format=layout)


def use_contiguous_layout(network: nn.Module) -> None:
    """For a network that cannot run channels-last, as when it calls `view` on feature maps."""
    set_layout(network, torch.contiguous_format)
    network.register_forward_pre_hook(_contiguous_images)


def _contiguous_images(network: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    # `contiguous()` would leave grey images with strides that convolutions read as channels-last.
    return inputs[0].clone(memory_format=torch.contiguous_format), *inputs[1:]
