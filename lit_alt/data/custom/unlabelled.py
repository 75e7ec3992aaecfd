"""A folder of images for `predict` to label."""

import logging
from pathlib import Path

import torch

from lit_alt.data.custom.files import images_under, left_out, pictures_of
from lit_alt.data.custom.loading import load, require_room
from lit_alt.data.custom.names import printable
from lit_alt.data.description import Description
from lit_alt.data.splits import Split
from lit_alt.errors import InputError

log = logging.getLogger(__name__)


def read_unlabelled(place: Path, trained: Description) -> tuple[list[str], Split]:
    """The names and the images, all labelled 0, of a folder or of one file."""
    if not place.exists():
        raise InputError(f"There is no {place}. Give --images a folder of images.")
    if (channels := trained.image_shape[-1]) not in (1, 3):
        raise InputError(
            f"This run takes images of {channels} channels, and image files have 1 or 3. "
            "Leave out --images, and give them through its DataModule."
        )
    folder = place if place.is_dir() else place.parent
    paths, others = images_under(place) if place.is_dir() else ([place], [])
    for warning in left_out(others, "as not named like images"):
        log.warning(warning)
    if not paths:
        raise InputError(f"There are no images under {place}. Give --images a folder of images.")
    require_room(len(paths), trained.image_shape, "Label them a subfolder at a time.")
    images = load(pictures_of(paths), len(paths), trained.image_shape)
    names = [printable(path.relative_to(folder).as_posix()) for path in paths]
    return names, Split(images, torch.zeros(len(paths), dtype=torch.long))
