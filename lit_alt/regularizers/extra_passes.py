"""Contexts for forward passes that probe a network, rather than train it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch import nn


@contextmanager
def frozen_running_stats(network: nn.Module) -> Iterator[None]:
    """Normalise with batch statistics, and leave the running ones alone."""
    # Copying the buffers back afterwards instead would break the backward pass.
    layers: list[Any] = [
        layer
        for layer in network.modules()
        if layer.training and getattr(layer, "track_running_stats", False)
    ]
    for layer in layers:
        layer.track_running_stats = False
    try:
        yield
    finally:
        for layer in layers:
            layer.track_running_stats = True


def rewound_dropout(device: torch.device) -> AbstractContextManager[None]:
    """Rewind the global random state on exit, so that the next pass has the same dropout masks."""
    if device.type == "cpu":
        return torch.random.fork_rng(devices=[])
    return torch.random.fork_rng(devices=[device], device_type=device.type)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Turn off autocast, and TensorFloat-32, which keeps only 10 bits of each input."""
    cudnn: Any = torch.backends.cudnn
    backends = cudnn.conv, torch.backends.cuda.matmul
    precisions = [backend.fp32_precision for backend in backends]
    for backend in backends:
        backend.fp32_precision = "ieee"
    try:
        # Compiling for these settings too would use up the graphs that torch.compile allows.
        with torch.autocast(device.type, enabled=False), torch.compiler.set_stance("force_eager"):
            yield
    finally:
        for backend, precision in zip(backends, precisions, strict=True):
            backend.fp32_precision = precision
