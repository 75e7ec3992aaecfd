"""Refuses an absurdly large network before it has taken much time or memory."""

import warnings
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
        # The meta device allocates nothing. A builder that cannot run on it goes unchecked.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):  # noqa: SIM117
            with torch.device("meta"), _counting(MOST_PARAMETERS):
                build()
    except _TooLarge as limit:
        sizes = [f"{key} (now {value})" for key, value in settings.items() if type(value) is int]
        remedy = f"Lower {' or '.join(sizes)}" if sizes else "Choose a smaller one"
        raise InputError(f"model.backbone has more than {limit}, the limit. {remedy}.") from None
    torch.set_rng_state(state)
    return build()


@contextmanager
def _counting(most_parameters: int) -> Iterator[None]:
    """Count parameters as their layers register them, which is before they are initialised."""
    layers, total = set[torch.nn.Module](), 0

    def count(layer: torch.nn.Module, name: str, parameter: torch.Tensor) -> None:
        nonlocal total
        if getattr(layer, name, None) is None and not torch.nn.parameter.is_lazy(parameter):
            layers.add(layer)
            total += parameter.numel()
        if total > most_parameters:
            raise _TooLarge(f"{most_parameters:,} parameters")
        if len(layers) > MOST_LAYERS:
            raise _TooLarge(f"{MOST_LAYERS:,} layers")

    with register_module_parameter_registration_hook(count):
        yield
