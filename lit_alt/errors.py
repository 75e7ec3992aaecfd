"""The errors that the command line shows without a traceback, and helpers for their messages."""

import difflib
import math
import os
import site
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

MOST_CHOICES_LISTED = 12
LONGEST_FAULT = 300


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


def did_you_mean(
    name: str, choices: Iterable[str], prefix: str = "", otherwise: str = "See --help."
) -> str:
    """A sentence that suggests the nearest valid name, or lists the names if they are few."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7)
    if nearest := nearest or [c for c in by_lower_case if c.startswith(name.lower())]:
        return f"Did you mean {prefix}{by_lower_case[nearest[0]]}?"
    if 0 < len(by_lower_case) <= MOST_CHOICES_LISTED:
        return f"Choose from: {', '.join(by_lower_case.values())}."
    return otherwise


def describe_fault(error: BaseException) -> str:
    """One line on an error in a user's code: its kind, its text, and the user's own last line."""
    package = f"{Path(__file__).parent}{os.sep}"
    # Frozen and generated code has file names in angle brackets.
    libraries = sysconfig.get_path("stdlib"), *site.getsitepackages(), package, "<"
    text = " ".join(str(error).split())[:LONGEST_FAULT].rstrip(".")
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(libraries)]
    place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {text}{place}"
