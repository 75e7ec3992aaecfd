"""Names of files, classes and splits, treated alike on every file system."""

import os
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

SPLIT_NAMES = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}
MOST_NAMES_LISTED = 3


def printable(name: str) -> str:
    """A file name with any bytes that are not UTF-8 spelled out."""
    return os.fsencode(name).decode(errors="backslashreplace")


def composed(name: str) -> str:
    """macOS may store an accent apart from its letter, and other systems don't."""
    return unicodedata.normalize("NFC", name)


def folded(name: str) -> str:
    return composed(name.strip().casefold())


def name_order(name: str) -> tuple[Any, ...]:
    """A sort key under which 2 comes before 10, and case and accents only break ties."""
    letters = unicodedata.normalize("NFD", folded(name))
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    parts = re.split(r"([0-9]+)", plain)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], folded(name)


def split_named(name: str) -> str | None:
    """The split that a name such as "Validation" or "test_set" stands for."""
    word = re.sub(r"[-_ ]?(set|data|images)$", "", folded(name))
    return next((split for split, names in SPLIT_NAMES.items() if word in names), None)


def some_of(names: Sequence[object], separator: str = ", ") -> str:
    listed = [printable(str(name)) for name in names[:MOST_NAMES_LISTED]]
    more = len(names) - len(listed)
    return separator.join(listed) + (f", and {more:,} more" if more else "")
