"""Refuses an absurdly large network before it has taken much time or memory."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import torch
from torch.nn.modules.module import register_module_parameter_registration_hook

from lit_alt.errors import InputError

MOST_PARAMETERS = 2_000_000_000
MOST_LAYERS = 5_000  # A WideResNet of depth 1,000 has about 2,000 with parameters.
# Up to this size a network is simply built, since that takes only a second.
ORDINARY_PARAMETERS = 100_000_000

Built = TypeVar("Built")


class _TooLarge(BaseException):
    """Stops a builder, even one that catches every Exception."""


def build_within_limits(build: Callable[[], Built], settings: Mapping[str, Any]) -> Built:
    """Call `build`, unless its network is too large. A refusal names the sizes in `settings`."""
    state = torch.get_rng_state()
    with suppress(_TooLarge, MemoryError, RuntimeError), _counting(ORDINARY_PARAMETERS):
        return build()
    try:
        _check_size(build)
    except _TooLarge as fault:
        sizes = [f"{key} (now {value})" for key, value in settings.items() if type(value) is int]
        remedy = f"Lower {' or '.join(sizes)}" if sizes else "Choose a smaller one"
        raise InputError(f"model.backbone has {fault}. {remedy}.") from None
    torch.set_rng_state(state)
    return build()


def _check_size(build: Callable[[], Any]) -> None:
    """Raise _TooLarge if the network is past a limit, or would not fit in memory.

    It is built on the meta device, which allocates nothing. If the builder fails there, the layers
    that it has made so far are judged.
    """
    with (
        _counting(MOST_PARAMETERS) as sizes,
        suppress(Exception),
        warnings.catch_warnings(action="ignore"),
        torch.device("meta"),
    ):
        build()
    try:
        torch.empty(2, sizes.total())  # Any command needs the weights and a copy of them.
    except RuntimeError:
        raise _TooLarge(f"{sizes.total():,} parameters, too many for the memory here") from None


@contextmanager
def _counting(most_parameters: int) -> Iterator[Counter[torch.nn.Module]]:
    """Count parameters as their layers register them, which is before they are initialised."""
    layers, total = Counter[torch.nn.Module](), 0

    def count(layer: torch.nn.Module, name: str, parameter: torch.Tensor) -> None:
        nonlocal total
        if getattr(layer, name, None) is None and not torch.nn.parameter.is_lazy(parameter):
            layers[layer] += parameter.numel()
            total += parameter.numel()
        if total > most_parameters:
            raise _TooLarge(f"more than {most_parameters:,} parameters, the limit")
        if len(layers) > MOST_LAYERS:
            raise _TooLarge(f"more than {MOST_LAYERS:,} layers, the limit")

    with register_module_parameter_registration_hook(count):
        yield layers
