"""Turns labels, which are text, into classes and their numbers."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from lit_alt.data.custom.listing import Choices, Listing, Listings
from lit_alt.data.custom.names import composed, folded, name_order, some_of, split_named, visible
from lit_alt.data.rules import Reading
from lit_alt.data.splits import NO_LABEL
from lit_alt.errors import InputError

log = logging.getLogger(__name__)


def label_names(values: Sequence[Any]) -> tuple[list[str], list[str]]:
    """Return the classes of a column of labels, in their order, and each value's class."""
    names = [_name_of(value, row) for row, value in enumerate(values)]
    classes = set(names) - {""}
    if all(name.removeprefix("-").isdecimal() for name in classes):
        return sorted(classes, key=lambda name: (int(name), name)), names
    return sorted(classes, key=lambda name: (name_order(name), name)), names


def given_classes(names: Sequence[object] | None) -> list[str]:
    """Check the value of data.classes, and return it as text."""
    if names is None:
        return []
    classes = [composed(str(name)) for name in names]
    if isinstance(names, str) or len(classes) < 2 or not all(map(visible, classes)):
        raise InputError(f"data.classes must be a list of two or more names, not {names!r:.80}.")
    if twice := [name for name, count in Counter(classes).items() if count > 1]:
        raise InputError(f"data.classes names {some_of(twice)} twice. Give each class once.")
    return classes


def training_classes(listings: Listings, choices: Choices) -> list[str]:
    """Return data.classes, or else the classes that the training split shows."""
    if choices.classes:
        return list(choices.classes)
    train = listings["train"]
    for doubt in train.doubts:
        choices.reading.refuse(doubt)
    classes = [name for name in train.classes if not _marks_unlabelled(name)]
    heldout = [listings[split].classes for split in ("val", "test") if split in listings]
    is_scored = any("-1" in names and len(names) > 1 for names in heldout)
    if "-1" in train.classes and (is_scored or len(classes) == 1):  # As in -1 against +1.
        classes = [name for name in train.classes if name == "-1" or name in classes]
        log.warning(
            f"-1 is read as a class of {train.where}. To have it mark unlabelled images, list the "
            "other classes in data.classes."
        )
    classes = _without_look_alikes(classes, choices.reading)
    spellings = Counter(map(folded, classes))
    if alike := [repr(name) for name in classes if spellings[folded(name)] > 1]:
        log.warning(f"{some_of(alike)} are separate classes. If they are one, merge them.")
    return classes


def training_labels(train: Listing, classes: Sequence[str], are_given: bool) -> Tensor:
    """Number the training labels, and require two or more classes that all have images."""
    known_from = "data.classes" if are_given else "the training data"
    labels = class_numbers(train, classes, are_given, known_from)
    sizes = labels[labels != NO_LABEL].bincount(minlength=len(classes)).tolist()
    if empty := [name for name, size in zip(classes, sizes, strict=True) if not size]:
        remedy = "correct data.classes" if are_given else "remove the empty folder"
        raise InputError(
            f"{train.where} has no images of the class {some_of(empty)}. Add some, or {remedy}."
        )
    if len(classes) < 2:
        found = f"only the class {some_of(classes)}" if classes else "no labels"
        raise InputError(
            f"{train.where} has {found}, and training needs two or more classes. "
            "Point data.root at the data of all classes."
        )
    lone = [repr(name) for name, size in zip(classes, sizes, strict=True) if size == 1]
    if 0 < len(lone) < len(classes) / 2 and not are_given:
        log.warning(f"The class {some_of(lone)} has only one image. Is its label mistyped?")
    return labels


def scored_labels(listing: Listing, classes: Sequence[str], by_number: bool) -> Tensor | None:
    """Number the labels of a split to score on. Return None if it has no labels at all."""
    labels = class_numbers(listing, classes, by_number)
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
    present = set(labels.tolist())
    if missing := [name for number, name in enumerate(classes) if number not in present]:
        log.warning(f"{listing.where} has no images of the class {some_of(missing)}.")
    return labels


def class_numbers(
    listing: Listing,
    classes: Sequence[str],
    by_number: bool = False,
    known_from: str = "the training data",
) -> Tensor:
    """Number the labels. A name may differ in letter case, if that leaves no doubt.

    With `by_number`, a label may also be its class's number, unless classes are named by numbers.
    """
    for warning in listing.warnings:
        log.warning(warning)
    exact = {name: NO_LABEL for name in ("", *listing.classes) if _marks_unlabelled(name)}
    if by_number and not any(name.isdecimal() for name in classes):
        exact |= {str(number): number for number in range(len(classes))}
    exact |= {name: number for number, name in enumerate(classes)}
    by_look, by_letters = _numbers_by(visible, classes), _numbers_by(_letters, classes)
    numbers = {
        name: exact.get(name, by_look.get(visible(name), by_letters.get(_letters(name))))
        for name in ("", *listing.classes)
    }
    if unknown := [name for name, number in numbers.items() if number is None]:
        raise InputError(
            f"The class {some_of(unknown)} is in {listing.where}, but not in {known_from}. "
            "Correct its name, remove it, or add it there."
        )
    return torch.tensor([numbers[name] for name in listing.labels], dtype=torch.long)


def _numbers_by(spelling: Callable[[str], str], classes: Sequence[str]) -> dict[str, int]:
    """Map each spelling that fits just one class to that class's number."""
    counts = Counter(map(spelling, classes))
    return {spelling(name): n for n, name in enumerate(classes) if counts[spelling(name)] == 1}


def _letters(name: str) -> str:
    return folded(visible(name))


def _without_look_alikes(classes: list[str], reading: Reading) -> list[str]:
    """Merge names that differ only by invisible characters into the plain one, or the first."""
    kept = {visible(name): name for name in reversed(classes)}
    kept |= {name: name for name in classes if name in kept}
    if len(kept) == len(classes) or not reading.corrects("invisible characters"):
        return classes
    merged = [repr(name) for name in classes if kept[visible(name)] != name]
    log.info(f"Read as the class that it looks like: {some_of(merged)}.")
    return [name for name in classes if kept[visible(name)] == name]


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
