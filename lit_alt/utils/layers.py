"""Runs any classifier without training it, and finds its head by watching it run."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn


class LinearCall(NamedTuple):
    layer: nn.Linear
    features: Tensor
    output: Tensor


@contextmanager
def linear_calls(network: nn.Module, repeats: bool = True) -> Iterator[Sequence[LinearCall]]:
    """Holds the newest call of any `nn.Linear` in the network: one item, or none so far.

    After a forward pass, that is the head if the network ends in one, and `features` is then the
    last hidden layer. The order in which layers were defined would not tell. Without `repeats`,
    only each layer's first call counts.
    """
    newest: list[LinearCall] = []
    called: set[nn.Linear] = set()

    def keep(layer: nn.Linear, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if repeats or layer not in called:
            newest[:] = [LinearCall(layer, inputs[0], output)] if inputs else []
        called.add(layer)

    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_hook(keep))
        yield newest


def head_of(network: nn.Module, images: Tensor) -> nn.Linear | None:
    """Return the linear layer that the network calls last, by one pass in eval mode."""
    with evaluating(network), linear_calls(network) as calls:
        network(images)
    return calls[0].layer if calls else None


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Use eval mode without gradients, and restore each layer's mode afterwards."""
    modes = {layer: layer.training for layer in network.modules()}
    network.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for layer, training in modes.items():
            layer.training = training
