"""The memory layout in which a backbone runs."""

from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy


def set_layout(network: nn.Module, layout: torch.memory_format) -> None:
    """Lay out the 4-d weights. `network.to(memory_format=...)` raises on 5-d and lazy ones."""
    for tensor in chain(network.parameters(), network.buffers()):
        if not is_lazy(tensor) and tensor.ndim == 4:
            tensor.data = tensor.data.to(memory_format=layout)


def suit_layout_to(device: torch.device, network: nn.Module) -> None:
    """Leave channels-last on Apple's GPUs, where its batch norm has given wrong gradients."""
    if device.type == "mps":
        use_contiguous_layout(network)


def use_contiguous_layout(network: nn.Module) -> None:
    """Run the network in NCHW layout, as one must that calls `view` on its feature maps."""
    set_layout(network, torch.contiguous_format)
    network.register_forward_pre_hook(_contiguous_images)


def _contiguous_images(network: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    # `contiguous()` would leave grey images with strides that convolutions read as channels-last.
    return inputs[0].clone(memory_format=torch.contiguous_format), *inputs[1:]
