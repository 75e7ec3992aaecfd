"""Finds files as people keep them, among what operating systems and editors leave."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from lit_alt.data.custom.decoding import is_recognised, open_file
from lit_alt.data.custom.listing import Picture
from lit_alt.data.custom.names import composed, name_order, some_of
from lit_alt.errors import InputError
from lit_alt.files import IMAGE_SUFFIXES

LITTER_NAMES = {
    *("__macosx", "icon\r", "thumbs.db", "ehthumbs.db", "desktop.ini", "__pycache__"),
    *("$recycle.bin", "system volume information", "lost+found", "@eadir", "#recycle"),
}
LITTER_PREFIXES = (".", "~$")
LITTER_SUFFIXES = ("~", ".bak", ".orig", ".swp", ".tmp", ".xmp", ".aae", "zone.identifier")


def contents(folder: Path) -> tuple[list[Path], list[Path]]:
    """The folders and the files directly in it, without litter, in a portable order."""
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


def files_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Links are followed, except back to a folder that contains them."""
    real = folder.resolve()
    if any(passed.is_relative_to(real) for passed in above):
        return
    folders, files = contents(folder)
    yield from files
    for inner in folders:
        yield from files_under(inner, (*above, real))


def is_image(path: Path) -> bool:
    """By its suffix if it has one, so that a damaged image is reported and not passed over."""
    return path.suffix.strip().lower() in IMAGE_SUFFIXES if path.suffix else is_recognised(path)


def holds_images(path: Path) -> bool:
    return any(map(is_image, files_under(path))) if path.is_dir() else is_image(path)


def images_under(folder: Path) -> tuple[list[Path], list[Path]]:
    """The images, and the other files."""
    images: list[Path] = []
    others: list[Path] = []
    for path in files_under(folder):
        (images if is_image(path) else others).append(path)
    return images, others


def pictures_of(paths: Sequence[Path]) -> Iterator[Picture]:
    return (Picture(str(path), partial(open_file, path)) for path in paths)


def left_out(paths: Sequence[Path], why: str) -> list[str]:
    """A warning, if there are any."""
    return [f"Left out, {why}: {some_of(paths)}."] if paths else []


def _is_litter(name: str) -> bool:
    autosave = name.startswith("#") and name.endswith("#")
    affixed = name.startswith(LITTER_PREFIXES) or name.endswith(LITTER_SUFFIXES)
    return name in LITTER_NAMES or affixed or autosave


def _file_order(path: Path) -> tuple[Any, ...]:
    # The suffix comes last, so that saving an image in another format does not move it.
    return name_order(path.stem), composed(path.stem), path.suffix.lower(), path.name
