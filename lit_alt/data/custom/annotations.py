"""Adds to listed images what tables say beside their labels: splits, and any other columns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lit_alt.data.custom.classes import label_names
from lit_alt.data.custom.columns import first_column
from lit_alt.data.custom.folders import list_files
from lit_alt.data.custom.label_table import LabelTable
from lit_alt.data.custom.listing import Listings
from lit_alt.data.rules import Reading

CHOOSE_TABLES = "List the tables to read in data.tables, such as those of one fold."


def with_splits_of(tables: Sequence[LabelTable], listings: Listings, reading: Reading) -> Listings:
    """Move training images to the splits that the tables give them."""
    stated, has_moved = _stated_splits(tables, reading), False
    entries = defaultdict[str, list[tuple[Path, str]]](list)
    for split, listing in listings.items():
        for path, label in zip(listing.paths, listing.labels, strict=True):
            target = split if split == "unlabelled" else stated.get(path, split)
            if target != split and split != "train":
                reading.refuse(
                    f"{path} is in the {split} split, and a table puts it in {target}. "
                    f"{CHOOSE_TABLES}"
                )
            has_moved |= target != split
            entries[target].append((path, "" if target == "unlabelled" else label))
    if not (has_moved and reading.corrects("splits of tables")):
        return listings
    moved, train = {}, listings["train"]
    for split, pairs in entries.items():
        classes, labels = label_names([label for _, label in pairs])
        where, paths = f"the {split} split of {tables[0].index.root}", [path for path, _ in pairs]
        moved[split] = list_files(where, classes, labels, paths)
    if "train" in moved:
        moved["train"] = replace(
            moved["train"], classes=train.classes, warnings=train.warnings, doubts=train.doubts
        )
    return moved


def with_columns_of(
    tables: Sequence[LabelTable], listings: Listings, labelling: Sequence[LabelTable]
) -> Listings:
    """Attach the columns that give no file or split, except the labels of those in `labelling`."""
    with_labels = set(labelling)
    cells = defaultdict[str, dict[Path, str]](dict)
    for table in tables:
        for title, column in table.other_columns(table in with_labels).items():
            by_image = cells[first_column(list(cells), [title]) or title]
            for images, cell in zip(table.images, column, strict=True):
                if len(images) == 1:
                    by_image[images[0]] = cell

    def columns(paths: Sequence[Path]) -> dict[str, list[str]]:
        return {title: [cells[title].get(path, "") for path in paths] for title in cells}

    return {split: replace(each, columns=columns(each.paths)) for split, each in listings.items()}


def _stated_splits(tables: Sequence[LabelTable], reading: Reading) -> dict[Path, str]:
    stated: dict[Path, str] = {}
    for table in tables:
        for images, split in zip(table.images, table.splits, strict=True):
            if split and len(images) == 1 and stated.setdefault(images[0], split) != split:
                reading.refuse(
                    f"{table.path} puts {images[0]} in the {split} split, and another row puts "
                    f"it in {stated[images[0]]}. {CHOOSE_TABLES}"
                )
    return stated
