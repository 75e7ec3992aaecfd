"""Finds image files as people keep them: a folder for each class, perhaps under the splits'."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lit_alt.data.custom.decoding import is_recognised, open_file
from lit_alt.data.custom.listing import Listing, Listings, Picture
from lit_alt.data.custom.names import (
    composed,
    folded,
    left_out,
    name_order,
    readable_path,
    some_of,
    split_named,
    split_within,
    words_of,
)
from lit_alt.errors import InputError
from lit_alt.utils.files import IMAGE_SUFFIXES

LAYOUT = (
    "Make a folder for each class, such as cat/ and dog/, and put its images in it. "
    "Or add a UTF-8 CSV file with a column of file names and one called label."
)
LITTER_NAMES = {
    *("__macosx", "icon\r", "thumbs.db", "ehthumbs.db", "desktop.ini", "__pycache__"),
    *("$recycle.bin", "system volume information", "lost+found", "@eadir", "#recycle"),
}
LITTER_PREFIXES = (".", "~$")
LITTER_SUFFIXES = ("~", ".bak", ".orig", ".swp", ".tmp", ".xmp", ".aae", "zone.identifier")
NO_CLASS = re.compile(
    r"(jpeg)?images|imgs|annotations|thumbnails|predictions|val|validation"
    r"|(train|val|test)[-_ ]?(set|data|images|imgs)"
)
HARDLY_A_CLASS = re.compile(r"test(ing|\d+)?|pred|masks|labels|outputs?|results|runs|data|backup")
HINT_OF_A_SPLIT = re.compile(r"train|trn|test|tst|val|fold|split")


def list_folders(root: Path, classes: Collection[str] = ()) -> Listings:
    """List the class folders of each split. With no folders for splits, all is "train".

    A folder that is named in `classes` is a class, whatever else its name suggests.
    """
    folders, files = _contents(root)
    if _are_the_classes(folders, classes):
        return {"train": _list_classes(root, classes)}
    loose = [path for path in files if is_image(path)]
    spare = [folder for folder in folders if split_named(folder.name) == "unlabelled"]
    folders = [folder for folder in folders if folder not in spare]
    plain = _plainly_named_splits(folders)
    if splits := plain or _similarly_named_splits(folders):
        listings: Listings = {}
        for folder, split in splits.items():
            if split in listings:
                raise InputError(
                    f"{listings[split].where} and {folder} are both the {split} split. Keep one."
                )
            listings[split] = _list_classes(folder, classes)
        unused = [folder for folder in folders if folder not in splits and holds_images(folder)]
        outside = left_out(unused + loose, "as not in a train, val or test folder")
        misread = [] if plain else list(splits)
    elif not loose and _is_one_wrapper(folders):  # As an archive unpacks.
        listings, outside, misread = list_folders(folders[0], classes), [], spare
    else:
        return {"train": _list_classes(root, classes)}
    if train := listings.get("train"):
        misreading = f"it took {some_of(misread)} for classes" if misread else train.misreading
        warnings = [*outside, *train.warnings]
        listings["train"] = replace(train, warnings=warnings, misreading=misreading)
    if any(map(holds_images, spare)):
        listings["unlabelled"] = list_unlabelled(*spare)
    return listings


def list_unlabelled(*places: Path) -> Listing:
    """List every image under some folders, or single files, with no labels."""
    paths, warnings = [], []
    for place in places:
        images, others = _images_under(place) if place.is_dir() else ([place], [])
        paths += images
        warnings += left_out(others, "as not named like images")
    return replace(list_files(some_of(places), [], [""] * len(paths), paths), warnings=warnings)


def list_files(where: str, classes: list[str], labels: list[str], paths: list[Path]) -> Listing:
    return Listing(where, classes, labels, partial(_pictures_of, paths), paths)


def files_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the files at any depth. Links are followed, except back to a folder that holds them."""
    real = folder.resolve()
    if any(passed.is_relative_to(real) for passed in above):
        return
    folders, files = _contents(folder)
    yield from files
    for inner in folders:
        yield from files_under(inner, (*above, real))


def is_image(path: Path) -> bool:
    """Go by the suffix if there is one, so that a damaged image is reported and not passed over."""
    return path.suffix.strip().lower() in IMAGE_SUFFIXES if path.suffix else is_recognised(path)


def holds_images(path: Path) -> bool:
    return any(map(is_image, files_under(path))) if path.is_dir() else is_image(path)


def _pictures_of(paths: Sequence[Path]) -> Iterator[Picture]:
    return (Picture(str(path), partial(open_file, path)) for path in paths)


def _are_the_classes(folders: list[Path], classes: Collection[str]) -> bool:
    """Whether all the folders are named in `classes`, apart from any of unlabelled images."""
    others = [folder for folder in folders if _class_name(folder) not in classes]
    are_spare = all(split_named(folder.name) == "unlabelled" for folder in others)
    return are_spare and len(others) < len(folders)


def _class_name(folder: Path) -> str:
    return composed(readable_path(folder.name))


def _plainly_named_splits(folders: list[Path]) -> dict[Path, str]:
    """Find splits such as train/ and test/. A class may be called "train" or "valid" too."""
    named = {folder: split for folder in folders if (split := split_named(folder.name))}
    if not named or len(named) == len(folders) or len(set(named.values())) > 1:
        return named
    first, split = next(iter(named.items()))
    if not _is_wrapper(first):
        return {}
    if split != "train" and _subfolders(first) & {folded(folder.name) for folder in folders}:
        raise InputError(
            f"{first} is a split among class folders. Move those into a folder called train."
        )
    return named if split == "train" else {}


def _similarly_named_splits(folders: list[Path]) -> dict[Path, str]:
    """Find splits such as seg_train/ and seg_test/, but not bullet_train/ and test_tube/."""
    named = {folder: split for folder in folders if (split := split_within(folder.name))}
    rest = {f: [word for word in words_of(f.name) if not split_named(word)] for f in named}
    for train in (folder for folder, split in named.items() if split == "train"):
        alike = {
            folder: split
            for folder, split in named.items()
            if rest[folder] == rest[train] or len(_subfolders(folder) & _subfolders(train)) > 1
        }
        if len(set(alike.values())) > 1:
            return alike
    return {}


def _list_classes(parent: Path, classes: Collection[str]) -> Listing:
    folders, files = _contents(parent)
    loose = [path for path in files if is_image(path)]
    if not loose and _is_one_wrapper(folders) and folded(folders[0].name) == folded(parent.name):
        return _list_classes(folders[0], classes)  # train/train/cat
    if not folders:
        remedy = LAYOUT
        if split_named(parent.name) in ("val", "test"):
            remedy = "Move it out of data.root. predict --images labels images that have no class."
        raise InputError(f"{parent} has no class folders. {remedy}")
    doubts = [] if _are_the_classes(folders, classes) else _doubts_about(folders)
    by_class: dict[str, list[Path]] = {}
    skipped: list[Path] = []
    for folder in folders:
        images, others = _images_under(folder)
        by_class.setdefault(_class_name(folder), []).extend(images)
        skipped += others
    warnings = left_out(loose, "as in no class folder")
    warnings += left_out(skipped, "as not named like images")
    paths = [path for images in by_class.values() for path in images]
    if not paths:
        raise InputError(f"{parent} has no images in {some_of(list(by_class))}. {LAYOUT}")
    labels = [name for name, images in by_class.items() for _ in images]
    listing = list_files(str(parent), list(by_class), labels, paths)
    return replace(listing, warnings=warnings, doubts=doubts)


def _doubts_about(folders: list[Path]) -> list[str]:
    """Refuse a folder that is plainly no class, and return a sentence on each that may be none."""
    inside = {folder: _subfolders(folder) for folder in folders}
    names = {folded(folder.name) for folder in folders}
    remedy = "Move it out of data.root, or name it train, val or test if it is a split."
    settle = "If it is a class, list the classes in data.classes."
    for folder in folders:
        if len(inside[folder] & names) > 1 and sum(map(bool, inside.values())) == 1:
            raise InputError(f"{folder} is no class: it holds the class folders again. {remedy}")
        if NO_CLASS.fullmatch(folded(folder.name)):
            raise InputError(f"{folder} is not named like a class. {remedy} {LAYOUT} {settle}")
    common = set.intersection(*inside.values())
    shared, hinted = len(common) > 1, [f for f in folders if HINT_OF_A_SPLIT.search(folded(f.name))]
    if shared and len(hinted) == len(folders):
        raise InputError(
            f"{some_of(folders)} are no classes: each holds the folders {some_of(sorted(common))}. "
            "Name them train, val and test, or point data.root at one of them."
        )
    if shared and all(map(split_named, common)):
        return [
            f"The folders {some_of(sorted(common))} inside each class look like splits. To keep "
            "that split, put the classes inside the splits, as in train/cat. To pool them, list "
            "the classes in data.classes."
        ]
    if shared:
        return [
            f"Each of {some_of(folders)} holds the folders {some_of(sorted(common))}, so either "
            "could be the classes. For the outer ones, list them in data.classes. For the inner "
            "ones, point data.root at one outer folder."
        ]
    return [
        f"{folder} does not look like a class. {remedy} {settle}"
        for folder in folders
        if HARDLY_A_CLASS.fullmatch(folded(folder.name))
        or (len(inside[folder]) > 1 and split_within(folder.name))
    ]


def _contents(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return the folders and the files directly in it, without litter, in a portable order."""
    folders: list[Path] = []
    files: list[Path] = []
    try:
        for path in folder.iterdir():
            if not _is_litter(path.name.lower()):
                (folders if path.is_dir() else files).append(path)
    except OSError as error:
        raise InputError(
            f"Cannot list {folder}: {error.strerror}. Check its permissions."
        ) from error
    folders.sort(key=lambda path: (name_order(path.name), composed(path.name), path.name))
    return folders, sorted(files, key=_file_order)


def _subfolders(folder: Path) -> set[str]:
    _, names, _ = next(os.walk(folder), ("", [], []))
    return {folded(name) for name in names if not _is_litter(name.lower())}


def _is_wrapper(folder: Path) -> bool:
    folders, files = _contents(folder)
    return len(folders) > sum(map(is_image, files))


def _is_one_wrapper(folders: list[Path]) -> bool:
    return len(folders) == 1 and not folders[0].is_symlink() and _is_wrapper(folders[0])


def _images_under(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return the images, and the other files."""
    images: list[Path] = []
    others: list[Path] = []
    for path in files_under(folder):
        (images if is_image(path) else others).append(path)
    return images, others


def _is_litter(name: str) -> bool:
    autosave = name.startswith("#") and name.endswith("#")
    affixed = name.startswith(LITTER_PREFIXES) or name.endswith(LITTER_SUFFIXES)
    return name in LITTER_NAMES or affixed or autosave


def _file_order(path: Path) -> tuple[Any, ...]:
    # The suffix comes last, so that saving an image in another format does not move it.
    return name_order(path.stem), composed(path.stem), path.suffix.lower(), path.name
