"""Contexts for forward passes that probe a network, rather than train it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn


@contextmanager
def frozen_running_stats(network: nn.Module) -> Iterator[None]:
    """Normalise with batch statistics, and leave the running ones alone."""
    # The pass updates copies. Restoring values afterwards would break the backward pass, and
    # SyncBatchNorm under autocast fails if tracking is turned off.
    buffers = [
        (layer, name, buffer)
        for layer in network.modules()
        if layer.training and getattr(layer, "track_running_stats", False)
        for name, buffer in layer.named_buffers(recurse=False)
    ]
    for layer, name, buffer in buffers:
        setattr(layer, name, buffer.clone())
    try:
        yield
    finally:
        for layer, name, buffer in buffers:
            setattr(layer, name, buffer)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Turn off autocast, and TensorFloat-32, which keeps only 10 bits of each input."""
    cudnn: Any = torch.backends.cudnn
    matmul = torch.backends.cuda.matmul
    off: str | bool
    if hasattr(cudnn, "conv"):  # From PyTorch 2.9, reading the older switch can raise.
        backends, switch, off = (cudnn.conv, matmul), "fp32_precision", "ieee"
    else:
        backends, switch, off = (cudnn, matmul), "allow_tf32", False
    with ExitStack() as undo:
        for backend in backends:
            undo.callback(setattr, backend, switch, getattr(backend, switch))
            setattr(backend, switch, off)
        # Compiling for these settings too would use up the graphs that torch.compile allows.
        with torch.autocast(device.type, enabled=False), torch.compiler.set_stance("force_eager"):
            yield
