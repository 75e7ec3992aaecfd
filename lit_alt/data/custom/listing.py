"""A split as it was found: its labels are known, and its images not yet decoded."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PIL import Image


class Picture(NamedTuple):
    where: str  # Names it in an error.
    open: Callable[[], Image.Image]


@dataclass(frozen=True)
class Listing:
    """`labels` has a class name for each picture, and `classes` each name once, in its order."""

    where: str
    classes: list[str]
    labels: list[str]
    pictures: Callable[[], Iterable[Picture]]
    warnings: Sequence[str] = ()  # Shown only if the split is used.


Listings = dict[str, Listing]  # Under "train", "val" and "test", as far as they are given.
