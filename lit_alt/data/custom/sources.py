"""Tells which of the three layouts is under data.root."""

from pathlib import Path

from lit_alt.data.custom.arrays import list_arrays
from lit_alt.data.custom.files import files_under, is_image
from lit_alt.data.custom.folders import list_folders
from lit_alt.data.custom.listing import Listings
from lit_alt.data.custom.names import some_of
from lit_alt.data.custom.shards import list_shards
from lit_alt.errors import InputError

CHOICES = "Point data.root at class folders of images, Parquet shards or an .npz file."


def list_data(root: Path) -> Listings:
    if not root.exists():
        raise InputError(f"There is no {root}. {CHOICES}")
    image_folders: set[Path] = set()
    packed: dict[str, list[Path]] = {".parquet": [], ".npz": []}
    for path in files_under(root) if root.is_dir() else [root]:
        if path.suffix.lower() in packed:
            packed[path.suffix.lower()].append(path)
        elif path.parent not in image_folders and is_image(path):
            image_folders.add(path.parent)
        if len(image_folders) > 1:  # One may be the figures of a data set's README.
            return list_folders(root)
    shards, arrays = packed.values()
    if len(arrays) + bool(shards) > 1:
        raise InputError(
            f"{root} holds several data sets: {some_of(arrays + shards)}. "
            "Point data.root at one .npz file, or at a folder with only the shards."
        )
    if shards or arrays:
        return list_shards(shards, root) if shards else list_arrays(arrays[0])
    if not root.is_dir():
        raise InputError(f"data.root is the file {root}. Unpack it if it is an archive. {CHOICES}")
    if not image_folders:
        raise InputError(f"There are no images under {root}. {CHOICES}")
    return list_folders(root)
