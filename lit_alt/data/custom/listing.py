"""A split as it was found, whatever its format, and the settings that guide the finding."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from lit_alt.data.rules import Reading

NONE = "none"  # As data.split_column or data.group_column: there is no such column.
FOLDERS = "folders"  # As data.label_column: the folders are the classes.


@dataclass(frozen=True)
class Choices:
    """The settings that settle what the files leave in doubt. `Custom` describes them."""

    label_column: str | None = None
    split_column: str | None = None
    group_column: str | None = None
    tables: Sequence[str] | None = None
    classes: Sequence[str] = ()
    white_level: int | None = None
    reading: Reading = field(default_factory=Reading)


class Picture(NamedTuple):
    where: str  # Names it in a message.
    open: Callable[[], Image.Image | np.ndarray]  # An array holds 16-bit pixels, in HWC order.


@dataclass(frozen=True)
class Listing:
    """A split whose labels are known, and whose images have not been decoded yet.

    Attributes:
        where: Names the split in a message.
        classes: Each name once, in the order of the class numbers.
        labels: A name for each picture, or "" if it has none.
        pictures: Yields the pictures, in order.
        paths: Each picture's file, if it has one to itself.
        columns: For each column of a table that gave no file, label or split: each picture's cell.
        order_is_stated: Whether the file itself numbers the classes.
        warnings: What was left out. It is shown only if the split is used.
        doubts: Why a class may be none. Training is refused until data.classes settles it.
        misreading: How the first rule misread it, if it did.
    """

    where: str
    classes: list[str]
    labels: list[str]
    pictures: Callable[[], Iterable[Picture]]
    paths: Sequence[Path] = ()
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    order_is_stated: bool = False
    warnings: Sequence[str] = ()
    doubts: Sequence[str] = ()
    misreading: str = ""


Listings = dict[str, Listing]  # Under "train", "val", "test" and "unlabelled", as far as given.
