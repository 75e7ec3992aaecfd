"""From the labels in a table or an array to class names, and from names to class numbers."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from lit_alt.data.custom.listing import Listing
from lit_alt.data.custom.names import composed, folded, name_order, some_of
from lit_alt.errors import InputError

log = logging.getLogger(__name__)


def label_names(values: Sequence[Any]) -> tuple[list[str], list[str]]:
    """The classes in their order, and each value's class."""
    names = [_name_of(value, row) for row, value in enumerate(values)]
    classes = {*names}
    if all(name.removeprefix("-").isdecimal() for name in classes):
        return sorted(classes, key=lambda name: (int(name), name)), names
    return sorted(classes, key=lambda name: (name_order(name), name)), names


def training_classes(train: Listing) -> list[str]:
    present = {*train.labels}
    if empty := [name for name in train.classes if name not in present]:
        raise InputError(
            f"{train.where} has no images of the class {some_of(empty)}. "
            "Add some, or remove the empty folder."
        )
    if len(present) < 2:
        raise InputError(
            f"{train.where} has only the class {some_of(train.classes)}, and training needs two "
            "or more. Point data.root at the data of all classes."
        )
    spellings = Counter(map(folded, train.classes))
    if alike := [repr(name) for name in train.classes if spellings[folded(name)] > 1]:
        log.warning(f"{some_of(alike)} are separate classes. If they are one, merge them.")
    return train.classes


def class_numbers(listing: Listing, classes: Sequence[str]) -> Tensor:
    """A name may differ from the training set's in letter case, if that leaves no doubt."""
    spellings = Counter(map(folded, classes))
    loose = {folded(name): n for n, name in enumerate(classes) if spellings[folded(name)] == 1}
    exact = {name: number for number, name in enumerate(classes)}
    numbers = {name: exact.get(name, loose.get(folded(name))) for name in listing.classes}
    if unknown := [name for name, number in numbers.items() if number is None]:
        raise InputError(
            f"The class {some_of(unknown)} is in {listing.where}, but not in the training data. "
            "Correct its name, remove it, or add training images of it."
        )
    labels = [numbers[name] for name in listing.labels]
    present = {*labels}
    if missing := [name for number, name in enumerate(classes) if number not in present]:
        log.warning(f"{listing.where} has no images of the class {some_of(missing)}.")
    return torch.tensor(labels, dtype=torch.long)


def _name_of(value: Any, row: int) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str) and value.strip():
        return composed(value)
    if isinstance(value, int | float) and math.isfinite(value) and value == int(value):
        return str(int(value))
    raise ValueError(f"the label in row {row} is {value!r:.40}, not a name or a whole number")
