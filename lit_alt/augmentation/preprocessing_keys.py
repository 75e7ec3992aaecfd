"""Applies data.resize, data.mean and data.std to any data set's own `Preprocessing`."""

import math
from dataclasses import replace
from typing import Any

from lit_alt.augmentation.preprocessing import Preprocessing
from lit_alt.errors import InputError, check_positive, check_range

LARGEST_RESIZE = 1024


def given_changes(**keys: Any) -> dict[str, Any]:
    """Check the keys, and return those that were set, as fields of `Preprocessing`."""
    changes = {name: value for name, value in keys.items() if value is not None}
    if "resize" in changes:
        check_range("data.resize", changes["resize"], 1, LARGEST_RESIZE)
    for name in changes.keys() & {"mean", "std"}:
        given = changes[name]
        changes[name] = tuple(map(float, [given] if isinstance(given, int | float) else given))
        if not all(map(math.isfinite, changes[name])):
            raise InputError(f"data.{name} must be finite numbers, not {given}.")
    for value in changes.get("std", ()):
        check_positive("data.std", value)
    return changes


def changed(own: Any, changes: dict[str, Any] | None) -> Any:
    """Return `own` with the changes. A single mean or deviation serves every channel."""
    if not (changes and isinstance(own, Preprocessing)):
        return own
    changes, channels = dict(changes), len(own.mean)
    for name in changes.keys() & {"mean", "std"}:
        if (count := len(changes[name])) not in (1, channels):
            raise InputError(
                f"data.{name} has {count} numbers for {channels}-channel images. "
                "Give one for each channel."
            )
        changes[name] *= channels // count
    return replace(own, **changes)
