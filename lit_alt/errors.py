"""Errors that the command line shows as a short message, with no traceback."""

import math
from typing import Any, get_args


class InputError(ValueError):
    """A setting or a file is unusable. The message names it, and the remedy."""


class RunError(RuntimeError):
    """A run that was set up correctly cannot go on."""


def check_range(name: str, value: float, low: float, high: float = math.inf) -> None:
    """Require a finite value in [low, high]."""
    if not (math.isfinite(value) and low <= value <= high):
        limits = f"at least {low}" if high == math.inf else f"between {low} and {high}"
        raise InputError(f"{name} must be {limits}, not {value}.")


def check_positive(name: str, value: float) -> None:
    """Require a finite value above zero."""
    if not 0 < value < math.inf:
        raise InputError(f"{name} must be above 0, not {value}.")


def check_choice(name: str, value: str, choices: Any) -> None:
    """Require one of the values of the `Literal` type `choices`."""
    if value not in get_args(choices):
        raise InputError(f"{name} must be {' or '.join(get_args(choices))}, not {value!r}.")
