"""Calls a function with `**kwargs`, whose signature does not say what it takes."""

import copy
import inspect
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

import torch
from lightning.pytorch.utilities.seed import isolate_rng

Arguments = dict[str, Any]


def takes_any_keyword(builder: Callable[..., Any]) -> bool:
    parameters = inspect.signature(builder).parameters.values()
    has_kwargs = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    return has_kwargs and not isinstance(builder, torch.nn.Module)


def call_builder(
    builder: Callable[..., Any], arguments: Arguments, offers: Arguments
) -> tuple[Any, Arguments]:
    """Call the builder with `arguments`, and with those of `offers` that it accepts.

    Returns its result, and all the arguments that it was given.
    """
    state = torch.get_rng_state()
    try:
        return builder(**arguments, **offers), arguments | offers
    except TypeError as error:
        accepted = {name: offers[name] for name in offers if f"'{name}'" not in str(error)}
        if accepted == offers:
            raise
    torch.set_rng_state(state)  # The same weights as if the first call had been right.
    return call_builder(builder, arguments, accepted)


def ignored_arguments(
    builder: Callable[..., Any], arguments: Arguments, names: Iterable[str]
) -> Iterator[str]:
    """Yield each of `names` that the builder neither uses nor keeps, such as a mistyped one."""
    for name in names:
        tripwire = _Tripwire()
        kept = weakref.ref(tripwire)
        try:
            with isolate_rng(include_cuda=False):
                network = builder(**copy.deepcopy(arguments) | {name: tripwire})
        except Exception:
            continue
        used = tripwire.used
        del tripwire
        if not used and kept() is None:
            yield name
        del network


class _Tripwire:
    """A stand-in for an argument that records any use of it. Uses not listed here raise anyway."""

    used = False

    def _trip(self, *_: Any) -> NoReturn:
        self.used = True
        raise TypeError

    __bool__ = __eq__ = __ne__ = __hash__ = __str__ = __repr__ = __getattr__ = _trip

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # What `isinstance` falls back on.
        self._trip()
