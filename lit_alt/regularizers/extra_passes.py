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
    backends: tuple[Any, ...] = torch.backends.cudnn, torch.backends.cuda.matmul
    allowed = [backend.allow_tf32 for backend in backends]
    for backend in backends:
        backend.allow_tf32 = False
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        for backend, was_allowed in zip(backends, allowed, strict=True):
            backend.allow_tf32 = was_allowed
