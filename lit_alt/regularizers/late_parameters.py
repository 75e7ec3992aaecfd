"""Finds parameters that a loss depends on, but that the optimizer cannot have been given."""

from collections.abc import Iterable, Iterator
from typing import Any

from torch import Tensor, nn

LATE_PARAMETERS = (
    "uses parameters that the optimizer never gets, so they would not train. Create its layers in "
    "__init__ or on_network_ready, as attributes or in an nn.ModuleList. Freeze any that should "
    "stay fixed with requires_grad_(False)."
)


def has_late_parameters(loss: Tensor, known: Iterable[Tensor]) -> bool:
    """Whether the loss has a gradient in an `nn.Parameter` that is not among the `known`."""
    return not set(_parameters_behind(loss)) <= set(known)


def _parameters_behind(loss: Tensor) -> Iterator[nn.Parameter]:
    """Walk the graph that autograd has recorded, and yield the parameters at its ends."""
    waiting: list[Any] = [loss.grad_fn]
    seen = set()
    while waiting:
        node = waiting.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        if isinstance(getattr(node, "variable", None), nn.Parameter):
            yield node.variable
        waiting += [earlier for earlier, _ in node.next_functions]
