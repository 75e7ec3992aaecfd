"""Reads the group of each image, such as its patient, from a column of its table."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor

from lit_alt.data.custom.columns import first_column, sort_alike
from lit_alt.data.custom.listing import NONE, Choices, Listing
from lit_alt.data.custom.names import folded, some_of, visible, words_of
from lit_alt.data.splits import NO_LABEL
from lit_alt.errors import InputError
from lit_alt.utils.seeding import derive_seed

# Titles as their words are joined by spaces: "lesion id", "patientid", "subject number".
ID_TITLE = re.compile(
    r".*\b(ids?|uu?id|identifier)\b.*"
    r"|(patient|subject|participant|person|case|study|video|group)"
    r" ?(id|no|nr|num|number|name|code)?"
)
NO_GROUP = ("", "na", "n/a", "#n/a", "nan", "null")


def is_named_as_id(title: str) -> bool:
    return bool(ID_TITLE.fullmatch(" ".join(words_of(title))))


def has_groups(choices: Choices) -> bool:
    return choices.group_column is not None and folded(choices.group_column) != NONE


def refuse_unsettled_ids(train: Listing, choices: Choices) -> None:
    """Refuse to split images at random while a column suggests that some belong together."""
    if choices.group_column is not None:
        return
    for title, cells in train.columns.items():
        known = [cell for cell in cells if folded(cell) not in NO_GROUP]
        repeats = 1 < len(set(known)) < len(known)
        if is_named_as_id(title) and repeats and not sort_alike(cells, train.labels):
            choices.reading.refuse(
                f"Several images share a value of the column {title}, and a random split would put "
                f"them on both sides. Set data.group_column to {title} to keep them together, or "
                "to none if they are independent."
            )


def group_keys(listing: Listing, labels: Tensor, own_keys: Sequence[int], wanted: str) -> Tensor:
    """Return a key for each image's group. An unlabelled image without one is its own group."""
    title = first_column(list(listing.columns), [wanted])
    if title is None and (labels != NO_LABEL).any():
        others = f"to one of: {', '.join(listing.columns)}" if listing.columns else "to none"
        raise InputError(
            f"No table gives {listing.where} a column called {wanted}, apart from its files, "
            f"labels and splits. Add one, or set data.group_column {others}."
        )
    cells = listing.columns[title] if title else [""] * len(labels)
    names = [folded(visible(cell)) for cell in cells]
    is_lacking = torch.tensor([name in NO_GROUP for name in names]) & (labels != NO_LABEL)
    if rows := is_lacking.nonzero()[:, 0].tolist():
        files = [picture.where for picture in listing.pictures()]
        raise InputError(
            f"The column {title} gives no group for {some_of([files[row] for row in rows])}. "
            "Give each labelled image one."
        )
    pairs = zip(names, own_keys, strict=True)
    keys = [own if name in NO_GROUP else derive_seed(0, "group", name) for name, own in pairs]
    return torch.tensor(keys, dtype=torch.long)
