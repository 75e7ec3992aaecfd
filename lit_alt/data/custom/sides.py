"""Sets a share of the images aside for testing, where the data supplies no test split."""

import torch
from torch import Tensor

from lit_alt.data.copies import first_copies
from lit_alt.data.rules import FIRST_RULE, Reading
from lit_alt.data.splits import Split, share_of_each_class

KEY_RANGE = 2**63


def tested_images(split: Split, fraction: float, reading: Reading) -> Tensor:
    """Return a mask of the images to test on. No seed changes it."""
    if reading.rule == FIRST_RULE:
        return share_of_each_class(split.labels, fraction)
    first = first_copies(split)
    if reading.corrects("test share by content"):
        tested = _share_by_content(split, fraction, first)
        if tested.any() or split.groups is not None:
            return tested
    return share_of_each_class(split.labels, fraction, first)


def _share_by_content(split: Split, fraction: float, first: Tensor) -> Tensor:
    """Test the images whose key, or whose group's key, lies in the lowest part of its range.

    So adding, removing, renaming or relabelling other images does not move an image, except that
    a class which would miss a side gives it the image, or group, that lies nearest to it.
    """
    keys = split.facts["origins"] if split.groups is None else split.groups
    keys = keys.scatter_reduce(0, first, keys, "amin")  # Linked images go by their lowest key.
    is_tested = (keys.double() / KEY_RANGE < fraction).tolist()  # At each first row.
    firsts_by_class = [
        rows[keys[rows].argsort()].tolist()
        for rows in (first[split.labels == label].unique() for label in split.labels.unique())
    ]
    for rows in firsts_by_class:
        if len(rows) > 1 and not any(is_tested[row] for row in rows):
            is_tested[rows[0]] = True
    for rows in firsts_by_class:  # Last, since a class must above all be trained on.
        if all(is_tested[row] for row in rows):
            is_tested[rows[-1]] = False
    return torch.tensor(is_tested)[first]
