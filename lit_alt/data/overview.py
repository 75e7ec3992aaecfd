"""Sums up a run's images before it trains: the classes, the splits, copies and blank images."""

import logging
from pathlib import Path

from lit_alt.data.copies import copies_among, image_keys
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.description import Description
from lit_alt.data.splits import NO_LABEL, Split
from lit_alt.utils.files import write_text
from lit_alt.utils.text_table import aligned

log = logging.getLogger(__name__)

MOST_CLASSES_LISTED = 10
MOST_COPIES_LISTED = 5
COLUMNS = ("", "images", "per class", "blank", "repeats", "also in train")


def log_overview(data: ImageDataModule, listing: Path | None = None) -> None:
    """Log a table of the splits, and warn of copies. `listing` gets the names of them all."""
    splits = data.splits
    copies = {
        name: _names(data, name, split.select(copies_among(split, *splits.seen)))
        for name, split in (("val", splits.val), ("test", splits.test))
    }
    log.info("\n".join([_classes(data), *_table(data, copies), *_groups(data), *data.remarks()]))

    if found := copies["val"] + copies["test"]:
        log.warning(
            f"{len(found):,} of the held-out and test images are copies of training images. They "
            f"flatter the error, and no certified bound counts them:{_listed(found, listing)}"
        )
    elif splits.left_out:
        relation = "are copies of" if splits.left_out.groups is None else "share a group with"
        names = _names(data, "training", splits.left_out)
        log.warning(
            f"Left out: {len(names):,} training images that {relation} validation or test images. "
            f"data.keep_copies keeps them:{_listed(names, listing)}"
        )
    if data.keeps_copies_together and (repeats := _repeats(splits.heldout)):
        log.warning(
            f"{repeats:,} held-out images repeat another. The error counts them, and the bounds do "
            "not. If the files were duplicated, remove the duplicates."
        )


def _classes(data: ImageDataModule) -> str:
    names = Description.of(data).class_names
    more = ", ..." if len(names) > MOST_CLASSES_LISTED else ""
    return f"{len(names):,} classes: {', '.join(names[:MOST_CLASSES_LISTED])}{more}"


def _table(data: ImageDataModule, copies: dict[str, list[str]]) -> list[str]:
    splits = data.splits
    rows: list[tuple[object, ...]] = [COLUMNS]
    for name in "train", "labelled", "reference", "val", "test":
        split = getattr(splits, name)
        if not split or (name == "labelled" and split is splits.train):
            continue
        sizes = split.labels[split.labels != NO_LABEL].bincount(minlength=data.num_classes)
        each = " to ".join(f"{n:,}" for n in sorted({int(sizes.min()), int(sizes.max())}))
        in_train = len(copies[name]) if name in copies else ""
        blank = int(split.blank.sum())
        rows.append((name, f"{len(split):,}", each, blank, _repeats(split), in_train))
    return [f"  {line}" for line in aligned(rows)]


def _groups(data: ImageDataModule) -> list[str]:
    groups = data.splits.heldout.groups
    if groups is None:
        return []
    return [f"Held-out groups: {len(groups.unique()):,}. The bounds count one image of each."]


def _repeats(split: Split) -> int:
    return len(split) - len(set(image_keys(split)))


def _names(data: ImageDataModule, split_name: str, images: Split) -> list[str]:
    """Name each image by the files that hold it, or else by its id."""
    return [
        " = ".join(data.names_of_copies(key)) or f"{split_name} image {number}"
        for key, number in zip(image_keys(images), images.ids.tolist(), strict=True)
    ]


def _listed(names: list[str], listing: Path | None) -> str:
    """Return a line for each of the first names. If there are more, `listing` gets them all."""
    lines = names[:MOST_COPIES_LISTED]
    if listing and len(names) > len(lines):
        write_text(listing, "\n".join(names) + "\n")
        lines.append(f"All are in {listing}.")
    return "".join(f"\n  {line}" for line in lines)
