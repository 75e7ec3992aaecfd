"""Sums up a run's images before it trains: the classes, the splits, copies and blank images."""

import logging
from pathlib import Path

from lit_alt.data.copies import copies_among, image_keys, repeats_in
from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.splits import NO_LABEL, Split
from lit_alt.utils.files import write_text

log = logging.getLogger(__name__)

MOST_CLASSES_LISTED = 10
MOST_COPIES_LISTED = 5
COLUMNS = ("", "images", "per class", "blank", "repeats", "also in train")
ROW = "  {:<9} {:>9} {:>14} {:>6} {:>8} {:>14}"


def log_overview(data: ImageDataModule, listing: Path | None = None) -> None:
    """Log a table of the splits, and warn of copies. `listing` gets the names of them all."""
    splits = data.splits
    names = [*map(str, getattr(data, "class_names", None) or range(data.num_classes))]
    listed = ", ".join(names[:MOST_CLASSES_LISTED])
    if len(names) > MOST_CLASSES_LISTED:
        listed += ", ..."
    lines = [f"{len(names):,} classes: {listed}", ROW.format(*COLUMNS)]
    labelled = None if splits.labelled is splits.train else splits.labelled
    shown = {"train": splits.train, "labelled": labelled, "reference": splits.reference}
    copies = {name: _named_copies(data, name, getattr(splits, name)) for name in ("val", "test")}
    for name, split in (shown | {"val": splits.val, "test": splits.test}).items():
        if split:
            sizes = split.labels[split.labels != NO_LABEL].bincount(minlength=data.num_classes)
            each = " to ".join(f"{n:,}" for n in sorted({int(sizes.min()), int(sizes.max())}))
            counts = (
                int(split.blank.sum()),
                int(repeats_in(split).sum()),
                len(copies[name]) if name in copies else "",
            )
            lines.append(ROW.format(name, f"{len(split):,}", each, *counts).rstrip())
    log.info("\n".join(lines))

    if found := copies["val"] + copies["test"]:
        lines = found[:MOST_COPIES_LISTED]
        if listing and found[MOST_COPIES_LISTED:]:
            write_text(listing, "\n".join(found) + "\n")
            lines.append(f"All are in {listing}.")
        log.warning(
            f"{len(found):,} of the held-out and test images are copies of training images. They "
            "flatter the error, and no certified bound counts them:\n  " + "\n  ".join(lines)
        )
    if data.keeps_copies_together and (repeats := int(repeats_in(splits.heldout).sum())):
        log.warning(
            f"{repeats:,} held-out images repeat another. The error counts them, and the bounds do "
            "not. If the files were duplicated, remove the duplicates."
        )


def _named_copies(data: ImageDataModule, name: str, split: Split) -> list[str]:
    splits, keys = data.splits, image_keys(split)
    lines = []
    for row in copies_among(split, *splits.seen).nonzero()[:, 0].tolist():
        number = int(split.ids[row])
        names = data.names_of_copies(keys[row])
        lines.append(" = ".join(names) if names else f"{name} image {number}")
    return lines
