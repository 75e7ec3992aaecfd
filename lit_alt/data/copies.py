"""Finds related images: copies of one picture, and images of one group, such as a patient."""

import torch
from torch import Tensor

from lit_alt.data.splits import Split


def image_keys(split: Split) -> list[int]:
    """Return a 63-bit key for each image. Images with the same pixels have the same key.

    A data set with random transforms is keyed by one fixed draw of them, which hides its copies.

    Example:
        >>> distinct = len(set(image_keys(data.splits.train)))
    """
    return split.pixel_keys


def marks_of(split: Split) -> Tensor:
    """Return a row for each image, on the CPU, of the numbers by which it is recognised.

    They are the key of its pixels and, where known, those of its file's pixels and of its group.
    """
    further = [split.facts[name].cpu() for name in ("origins", "groups") if name in split.facts]
    return torch.stack([torch.tensor(image_keys(split), dtype=torch.long), *further], dim=1)


def has_any_mark(split: Split, marks: Tensor) -> Tensor:
    """Return a boolean mask, on the CPU, of the images that have one of these marks."""
    return torch.isin(marks_of(split), marks).any(dim=1)


def copies_among(split: Split, *others: Split | None) -> Tensor:
    """Return a boolean mask, on the CPU, of the images whose pixels or group occur in `others`."""
    known = [marks_of(other).flatten() for other in others if other]
    if not (known and split):
        return torch.zeros(len(split), dtype=torch.bool)
    return has_any_mark(split, torch.cat(known))


def first_copies(split: Split) -> Tensor:
    """Return for each image the first row that is linked to it, through copies and groups."""
    first = _first_rows(image_keys(split))
    if split.groups is not None:
        first = _joined(first, _first_rows(split.groups.tolist()))
    return torch.tensor(first, dtype=torch.long)


def repeats_in(split: Split) -> Tensor:
    """Return a boolean mask of all images but one of each set of copies, and of each group."""
    first, rows = first_copies(split), torch.arange(len(split))
    if split.groups is None:
        return first != rows
    # A group's first image may be special, as a video's first frame is. Its lowest key is not.
    by_key = torch.tensor(image_keys(split), dtype=torch.long).argsort(stable=True)
    is_repeat = torch.tensor(_first_rows(first[by_key].tolist())) != rows
    return is_repeat[by_key.argsort()]


def _first_rows(keys: list[int]) -> list[int]:
    first: dict[int, int] = {}
    return [first.setdefault(key, row) for row, key in enumerate(keys)]


def _joined(first: list[int], other_first: list[int]) -> list[int]:
    """Join two partitions, each given as the first row of every row's part (union-find)."""
    parents = list(first)

    def root(row: int) -> int:
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    for row, other in enumerate(other_first):
        lower, higher = sorted((root(row), root(other)))
        parents[higher] = lower
    return [root(row) for row in range(len(parents))]
