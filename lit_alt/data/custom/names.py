"""How the names of files, folders, columns and classes are compared, ordered and shown."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

SPLIT_WORDS = {
    "train": "train|training",
    "val": "val|valid|validation|dev",
    "test": "test|testing",
    "unlabelled": r"(unlabell?ed|no[-_ ]?labels?)([-_ ]?pool)?[-_ ]?\d*",
}
MOST_NAMES_LISTED = 3
# Zero-width spaces, the soft hyphen, direction marks and the byte-order mark.
INVISIBLE = re.compile("[\\u200b\\u2060\\u00ad\\u200e\\u200f\\ufeff]")


def readable_path(name: str) -> str:
    """Spell out any bytes of a file name that are not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


def composed(name: str) -> str:
    """Join each accent to its letter. macOS may store them apart, and other systems don't."""
    return unicodedata.normalize("NFC", name)


def folded(name: str) -> str:
    return composed(name.strip().casefold())


def visible(name: str) -> str:
    """Return a name as it looks: without invisible characters, and with plain spaces."""
    return re.sub(r"\s", " ", INVISIBLE.sub("", name)).strip()


def name_order(name: str) -> tuple[Any, ...]:
    """Return a sort key under which 2 comes before 10, and case and accents only break ties."""
    letters = unicodedata.normalize("NFD", folded(name))
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    parts = re.split(r"([0-9]+)", plain)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], folded(name)


def words_of(name: str) -> list[str]:
    """Cut a name such as "seg_train2017" or "trainLabels" into its words, in lower case."""
    return re.findall(r"[^\W\d_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def split_named(name: str) -> str | None:
    """Return the split that a name such as "Validation" or "test_set" stands for."""
    word = re.sub(r"[-_ ]?(set|data|images)$", "", folded(name))
    return next((split for split, words in SPLIT_WORDS.items() if re.fullmatch(words, word)), None)


def split_within(name: str) -> str | None:
    """Return the split that any word of the name stands for."""
    return next(filter(None, map(split_named, words_of(name))), None)


def some_of(names: Sequence[object]) -> str:
    more = len(names) - MOST_NAMES_LISTED
    listed = ", ".join(readable_path(str(name)) for name in names[:MOST_NAMES_LISTED])
    return listed + (f", and {more:,} more" if more > 0 else "")


def on_lines(items: Sequence[str], most: int = MOST_NAMES_LISTED) -> str:
    """Return an indented line for each of the first items, and one that counts the rest."""
    lines = list(items[:most])
    if len(items) > most:
        lines.append(f"and {len(items) - most:,} more")
    return "".join(f"\n  {line}" for line in lines)


def left_out(names: Sequence[object], why: str) -> list[str]:
    """Return a warning, if there are any names."""
    return [f"Left out, {why}: {some_of(names)}."] if names else []


def split_of_table(table: Path, root: Path) -> str | None:
    """Return the split in the name of a table's file, or of its folder."""
    folder = "" if root in (table, table.parent) else table.parent.name
    return split_within(table.stem) or split_named(folder)
