"""A split as it was found, whatever its format, and the rules for the names of its classes."""

import logging
import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor

from lit_alt.data.splits import NO_LABEL
from lit_alt.errors import InputError

log = logging.getLogger(__name__)

SPLIT_WORDS = {
    "train": "train|training",
    "val": "val|valid|validation|dev",
    "test": "test|testing",
    "unlabelled": r"(unlabell?ed|no[-_ ]?labels?)([-_ ]?pool)?[-_ ]?\d*",
}
LABEL_COLUMNS = ("label", "labels", "fine_label", "class", "target")
MOST_NAMES_LISTED = 3


class Picture(NamedTuple):
    where: str  # Names it in a message.
    open: Callable[[], Image.Image]


@dataclass(frozen=True)
class Listing:
    """A split whose labels are known, and whose images have not been decoded yet."""

    where: str
    classes: list[str]  # Each name once, in the order of the class numbers.
    labels: list[str]  # A name for each picture, or "" if it has none.
    pictures: Callable[[], Iterable[Picture]]
    warnings: Sequence[str] = ()  # Shown only if the split is used.
    correction: str = ""  # How version 0.1 misread it, if it did.


Listings = dict[str, Listing]  # Under the keys of SPLIT_WORDS, as far as they are given.


def readable_path(name: str) -> str:
    """Spell out any bytes of a file name that are not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


def composed(name: str) -> str:
    """Join each accent to its letter. macOS may store them apart, and other systems don't."""
    return unicodedata.normalize("NFC", name)


def folded(name: str) -> str:
    return composed(name.strip().casefold())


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


def left_out(names: Sequence[object], why: str) -> list[str]:
    """Return a warning, if there are any names."""
    return [f"Left out, {why}: {some_of(names)}."] if names else []


def split_of_table(table: Path, root: Path) -> str | None:
    """Return the split in the name of a table's file, or of its folder."""
    folder = "" if root in (table, table.parent) else table.parent.name
    return split_within(table.stem) or split_named(folder)


def label_columns(wanted: str | None) -> Sequence[str]:
    return [wanted] if wanted else LABEL_COLUMNS


def only_label_column(path: Path, columns: Sequence[str], candidates: Sequence[str]) -> str:
    if len(candidates) != 1:
        raise InputError(
            f"Cannot tell which column of {path} holds the labels. "
            f"Set data.label_column to one of: {', '.join(filter(None, columns))}."
        )
    return candidates[0]


def first_column(columns: list[str], wanted: Sequence[str]) -> list[str]:
    """Return the first of the wanted columns that is there, in any letter case, or none."""
    return [column for name in wanted for column in columns if folded(column) == folded(name)][:1]


def label_names(values: Sequence[Any]) -> tuple[list[str], list[str]]:
    """Return the classes of a column of labels, in their order, and each value's class."""
    names = [_name_of(value, row) for row, value in enumerate(values)]
    classes = {*names} - {""}
    if all(name.removeprefix("-").isdecimal() for name in classes):
        return sorted(classes, key=lambda name: (int(name), name)), names
    return sorted(classes, key=lambda name: (name_order(name), name)), names


def training_classes(listings: Listings) -> list[str]:
    """Return the classes of the training split, without the names that mark unlabelled images."""
    train = listings["train"]
    classes = [name for name in train.classes if not _marks_unlabelled(name)]
    heldout = [listings[split].classes for split in ("val", "test") if split in listings]
    is_scored = any("-1" in names and names[1:] for names in heldout)
    if "-1" in train.classes and (is_scored or len(classes) == 1):  # As in -1 against +1.
        classes = [name for name in train.classes if name == "-1" or name in classes]
        log.warning(
            f"-1 is read as a class of {train.where}. To have it mark unlabelled images, use it "
            "only in the training split, beside two or more classes."
        )
    present = Counter(train.labels)
    if empty := [name for name in classes if name not in present]:
        raise InputError(
            f"{train.where} has no images of the class {some_of(empty)}. "
            "Add some, or remove the empty folder."
        )
    if len(classes) < 2:
        found = f"only the class {some_of(classes)}" if classes else "no labels"
        raise InputError(
            f"{train.where} has {found}, and training needs two or more classes. "
            "Point data.root at the data of all classes."
        )
    lone = [repr(name) for name in classes if present[name] == 1]
    if 0 < len(lone) < len(classes) / 2:
        log.warning(f"The class {some_of(lone)} has only one image. Is its label mistyped?")
    spellings = Counter(map(folded, classes))
    if alike := [repr(name) for name in classes if spellings[folded(name)] > 1]:
        log.warning(f"{some_of(alike)} are separate classes. If they are one, merge them.")
    return classes


def class_numbers(listing: Listing, classes: Sequence[str]) -> Tensor:
    """Number the labels. A name may differ in letter case, if that leaves no doubt."""
    for warning in listing.warnings:
        log.warning(warning)
    spellings = Counter(map(folded, classes))
    loose = {folded(name): n for n, name in enumerate(classes) if spellings[folded(name)] == 1}
    names = ["", *listing.classes]
    exact = dict.fromkeys(filter(_marks_unlabelled, names), NO_LABEL)
    exact |= {name: number for number, name in enumerate(classes)}
    numbers = {name: exact.get(name, loose.get(folded(name))) for name in names}
    if unknown := [name for name, number in numbers.items() if number is None]:
        raise InputError(
            f"The class {some_of(unknown)} is in {listing.where}, but not in the training data. "
            "Correct its name, remove it, or add training images of it."
        )
    labels = [numbers[name] for name in listing.labels]
    present = {*labels} - {NO_LABEL}
    if present and (missing := [name for n, name in enumerate(classes) if n not in present]):
        log.warning(f"{listing.where} has no images of the class {some_of(missing)}.")
    return torch.tensor(labels, dtype=torch.long)


def scored_labels(listing: Listing, classes: Sequence[str]) -> Tensor | None:
    """Number the labels of a split to score on. Return None if it has no labels at all."""
    labels = class_numbers(listing, classes)
    rows = (labels == NO_LABEL).nonzero()[:, 0].tolist()
    if len(rows) == len(labels):
        log.warning(f"Left out, as it has no labels to score: {listing.where}.")
        return None
    if rows:
        names = [picture.where for picture in listing.pictures()]
        raise InputError(
            f"Images with no label cannot be scored: {some_of([names[row] for row in rows])}. "
            "Label or remove them, or move them to the training split, which can use them."
        )
    return labels


def _marks_unlabelled(name: str) -> bool:
    return name.strip() in ("", "-1") or split_named(name) == "unlabelled"


def _name_of(value: Any, row: int) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        return composed(value) if value.strip() else ""
    if isinstance(value, int | float) and math.isfinite(value) and value == int(value):
        return str(int(value))
    raise ValueError(f"the label in row {row} is {value!r:.40}, not a name or a whole number")
