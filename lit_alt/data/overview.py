"""Sums up a run's images before it trains: the classes, the splits, copies and blank images."""

import logging
from pathlib import Path

from lit_alt.data.copies import copies_among, image_keys
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.splits import NO_LABEL, Split
from lit_alt.files import write_text

log = logging.getLogger(__name__)

MOST_CLASSES_LISTED = 10
MOST_COPIES_LISTED = 5
ROW = "  {:<10} {:>9} {:>16} {:>7} {:>7}"


def log_overview(data: ImageDataModule, listing: Path | None = None) -> None:
    """Log a table of the splits, and warn of copies. `listing` gets the names of them all."""
    splits = data.splits
    names = [*map(str, getattr(data, "class_names", None) or range(data.num_classes))]
    listed = ", ".join(names[:MOST_CLASSES_LISTED]) + ", ..." * (len(names) > MOST_CLASSES_LISTED)
    lines = [
        f"{len(names):,} classes: {listed}",
        ROW.format("", "images", "a class", "copies", "blank"),
    ]
    labelled = None if splits.labelled is splits.train else splits.labelled
    shown = {"train": splits.train, "labelled": labelled, "reference": splits.reference}
    for name, split in (shown | {"val": splits.val, "test": splits.test}).items():
        if split:
            seen = splits.seen if name in ("val", "test") else ()
            lines.append(ROW.format(name, *_counts(split, seen, data.num_classes)))
    log.info("\n".join(lines))

    found = [*_named_copies(data, "val", splits.val), *_named_copies(data, "test", splits.test)]
    if found:
        lines = found[:MOST_COPIES_LISTED]
        if listing and found[MOST_COPIES_LISTED:]:
            write_text(listing, "\n".join(found) + "\n")
            lines.append(f"All are in {listing}.")
        log.warning(
            f"Training also sees {len(found):,} of the held-out and test images. They flatter the "
            "error, and no certified bound counts them:\n  " + "\n  ".join(lines)
        )


def _counts(split: Split, seen: tuple[Split | None, ...], classes: int) -> list[str]:
    """A copy is an image that training sees too, or that came earlier in its own split."""
    sizes = split.labels[split.labels != NO_LABEL].bincount(minlength=classes)
    low, high = int(sizes.min()), int(sizes.max())
    new = {*image_keys(split)} - {key for other in seen if other for key in image_keys(other)}
    each = f"{low:,}" if low == high else f"{low:,} to {high:,}"
    return [f"{len(split):,}", each, f"{len(split) - len(new):,}", f"{int(split.blank.sum()):,}"]


def _named_copies(data: ImageDataModule, name: str, split: Split) -> list[str]:
    splits, keys = data.splits, image_keys(split)
    lines = []
    for row in copies_among(split, *splits.seen).nonzero()[:, 0].tolist():
        number = int(splits.test_rows[row]) if name == "test" else row
        names = data.names_of_copies(keys[row])
        lines.append(" = ".join(names) if names else f"{name} image {number}")
    return lines
