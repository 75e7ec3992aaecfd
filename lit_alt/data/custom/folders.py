"""A folder for each class, with or without folders for the splits above them."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from lit_alt.data.custom.files import (
    contents,
    holds_images,
    images_under,
    is_image,
    left_out,
    pictures_of,
)
from lit_alt.data.custom.listing import Listing, Listings
from lit_alt.data.custom.names import composed, folded, printable, some_of, split_named
from lit_alt.errors import InputError

LAYOUT = "Make a folder for each class, such as cat/ and dog/, and put its images in it."


def list_folders(root: Path) -> Listings:
    folders, files = contents(root)
    loose = [path for path in files if is_image(path)]
    if _are_splits(folders):
        unused = [path for path in folders if not split_named(path.name) and holds_images(path)]
        listings = {split: _list_classes(folder) for split, folder in _by_split(folders).items()}
        if train := listings.get("train"):
            outside = left_out(unused + loose, "as not in a train, val or test folder")
            listings["train"] = replace(train, warnings=[*outside, *train.warnings])
        return listings
    if len(folders) == 1 and not loose and not folders[0].is_symlink() and _is_wrapper(folders[0]):
        return list_folders(folders[0])  # As unpacking an archive leaves it.
    return {"train": _list_classes(root)}


def _are_splits(folders: list[Path]) -> bool:
    """A class may be called "train" or "valid" too, so the name alone does not decide."""
    named = [folder for folder in folders if split_named(folder.name)]
    if not named:
        return False
    if len(named) == len(folders) or len({split_named(folder.name) for folder in named}) > 1:
        return True
    if not _is_wrapper(named[0]):
        return False
    inside = {folded(folder.name) for folder in contents(named[0])[0]}
    repeats_a_class = any(folded(folder.name) in inside for folder in folders)
    if repeats_a_class and split_named(named[0].name) != "train":
        raise InputError(
            f"{named[0]} is a split among class folders. Move those into a folder called train."
        )
    return split_named(named[0].name) == "train"


def _is_wrapper(folder: Path) -> bool:
    folders, files = contents(folder)
    return len(folders) > sum(map(is_image, files))


def _by_split(folders: list[Path]) -> dict[str, Path]:
    splits: dict[str, Path] = {}
    for folder in folders:
        split = split_named(folder.name)
        if split and splits.setdefault(split, folder) != folder:
            raise InputError(f"{splits[split]} and {folder} are both the {split} split. Keep one.")
    return splits


def _list_classes(parent: Path) -> Listing:
    folders, files = contents(parent)
    if len(folders) == 1 and folded(folders[0].name) == folded(parent.name):
        doubled = not folders[0].is_symlink() and not any(map(is_image, files))
        if doubled and _is_wrapper(folders[0]):
            return _list_classes(folders[0])  # train/train/cat
    if not folders:
        remedy = LAYOUT
        if split_named(parent.name) in ("val", "test"):
            remedy = "Move it out of data.root. predict --images labels images that have no class."
        raise InputError(f"{parent} has no class folders. {remedy}")
    by_class: dict[str, list[Path]] = {}
    skipped: list[Path] = []
    for folder in folders:
        images, others = images_under(folder)
        by_class.setdefault(composed(printable(folder.name)), []).extend(images)
        skipped += others
    warnings = left_out([path for path in files if is_image(path)], "as in no class folder")
    warnings += left_out(skipped, "as not named like images")
    paths = [path for images in by_class.values() for path in images]
    if not paths:
        raise InputError(f"{parent} has no images in {some_of([*by_class])}. {LAYOUT}")
    labels = [name for name, images in by_class.items() for _ in images]
    return Listing(str(parent), [*by_class], labels, partial(pictures_of, paths), warnings)
