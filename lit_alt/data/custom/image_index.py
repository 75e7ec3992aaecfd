"""Finds the image that a cell of a table names, as quickly among many images as among few."""

import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

from lit_alt.data.custom.folders import files_under, is_image
from lit_alt.data.custom.names import folded, split_within


class Namesakes:
    """Images that share a name, and the names of the `depth` folders nearest to them."""

    def __init__(self, root: Path, depth: int = 0) -> None:
        self.root, self.depth = root, depth
        self.images: list[Path] = []

    @cached_property
    def by_next_folder(self) -> dict[str, "Namesakes"]:
        found = defaultdict[str, Namesakes](lambda: Namesakes(self.root, self.depth + 1))
        for image in self.images:
            if len(folders := image.parent.parts) > self.depth:
                found[folded(folders[-1 - self.depth])].images.append(image)
        return dict(found)

    @cached_property
    def by_place(self) -> dict[tuple[str | None, Path | None], list[Path]]:
        """The images of each split under each folder. None stands for any split or any folder."""
        found = defaultdict(list)
        for image in self.images:
            for split in {folder_split(image, self.root), None}:
                for folder in *image.parents, None:
                    found[split, folder].append(image)
        return dict(found)


class ImageIndex:
    """The images under `root`, by their names with and without a suffix."""

    def __init__(self, root: Path) -> None:
        self.root, self.images = root, list(filter(is_image, files_under(root)))
        self._by_name = defaultdict[str, Namesakes](lambda: Namesakes(root))
        for image in self.images:
            for name in {folded(image.name), folded(image.stem)}:
                self._by_name[name].images.append(image)

    def namesakes(self, cell: str) -> Namesakes | None:
        """Return the images that have the cell's file name, in whatever folder."""
        return self._by_name.get(folded(re.split(r"[/\\]", cell)[-1]))

    def images_called(self, cell: str, beside: Path, split: str) -> list[Path]:
        """Return the images that fit a name best. Its folders may be those of another machine.

        The most folders in common come first, then the split, the place `beside` the table, and
        the exact spelling.
        """
        found = self.namesakes(cell)
        if found is None or len(found.images) == 1:
            return found.images if found else []
        given = PurePosixPath(cell.replace("\\", "/"))
        for folder in map(folded, reversed(given.parent.parts)):
            if len(found.images) == 1 or folder not in found.by_next_folder:
                break
            found = found.by_next_folder[folder]
        if len(found.images) == 1:
            return found.images
        places = (split, beside), (split, None), (None, beside), (None, None)
        best = next(found.by_place[place] for place in places if place in found.by_place)
        return [image for image in best if given.name in (image.name, image.stem)] or best


def folder_split(image: Path, root: Path) -> str | None:
    """Return the split that the outermost of an image's folders names, if any does."""
    return next(filter(None, map(split_within, image.relative_to(root).parts[:-1])), None)
