"""Reads CSV files that give a label for each image file, as spreadsheets save them."""

import csv
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from lit_alt.data.custom.folders import files_under, is_image, list_folders, pictures_of
from lit_alt.data.custom.listing import (
    LABEL_COLUMNS,
    Listing,
    Listings,
    first_column,
    folded,
    label_columns,
    label_names,
    left_out,
    only_label_column,
    some_of,
    split_named,
    split_of_table,
    split_within,
)
from lit_alt.data.readers.file_format import reading
from lit_alt.errors import InputError
from lit_alt.utils.files import IMAGE_SUFFIXES

log = logging.getLogger(__name__)

FILE_COLUMN_HINTS = (r"file|image|img|path", r"id|(?<!un)name")  # The stronger first.
NO_VALUE = ("na", "n/a", "#n/a", "nan", "null")  # As R, spreadsheets, pandas and SQL write it.
LEAST_AGREEMENT = 0.9  # Of a table with class folders. Below it, the folders are no classes.
REMEDY = "Correct it, and save it as CSV UTF-8."
ROWS_TRIED = 64  # To tell the delimiter, and whether the file is about the images at all.


class LabelFile(NamedTuple):
    """A CSV file that names images. Each of its rows comes with its line number."""

    path: Path
    header: list[str]
    rows: list[tuple[int, list[str]]]

    def column(self, title: str | None = None) -> list[str]:
        """Return a column's cells. Those that the file lacks are empty."""
        index = len(self.header) if title is None else self.header.index(title)
        return ["".join(cells[index : index + 1]) for _, cells in self.rows]


class LabelFiles:
    """Those of the CSV files under `root` that name any of the images there."""

    def __init__(self, paths: Sequence[Path], root: Path) -> None:
        self.images, self.root = [*filter(is_image, files_under(root))], root
        self._by_name = defaultdict(list)
        for image in self.images:
            for name in {folded(image.name), folded(image.stem)}:
                self._by_name[name].append(image)
        # A sample submission has the look of a table of labels, and holds none.
        paths = [path for path in paths if "submission" not in path.name.lower()]
        self.tables = [table for path in paths if (table := self._read(path))]

    def or_folders(self, label_column: str | None) -> Listings:
        """List the images by the tables, unless their folders are the classes."""
        folders: Listings = {}
        with suppress(InputError):
            folders = {} if label_column else list_folders(self.root)
        if "train" not in folders or len(folders["train"].classes) < 2:
            return self.listings(label_column)
        stated = {
            str(image): label
            for table in self._with_column(None)
            for name, label in zip(*self._names_and_labels(table, None), strict=True)
            for image in self._images_called(name, table.path.parent, "train")
        }
        by_folder = defaultdict[str, Counter[str]](Counter)
        for picture, name in zip(folders["train"].pictures(), folders["train"].labels, strict=True):
            if picture.where in stated:
                by_folder[name][stated[picture.where]] += 1
        commonest = [counts.most_common(1)[0] for counts in by_folder.values()]
        agreeing, total = sum(n for _, n in commonest), sum(map(Counter.total, by_folder.values()))
        if total and (len(dict(commonest)) < 2 or agreeing < LEAST_AGREEMENT * total):
            return self.listings(None)
        if agreeing < total or not stated:
            log.warning(
                f"The folders are read as the classes. To take them from {self.tables[0].path}, "
                f"set data.label_column to one of: {', '.join(self.tables[0].header)}."
            )
        return folders

    def listings(self, label_column: str | None) -> Listings:
        """List the images in the order of their files, so that sorting a table changes nothing."""
        if not (tables := self._with_column(label_column) or self.tables):
            raise InputError(f"The CSV file names none of the images under {self.root}. {REMEDY}")
        if any(split_of_table(table.path, self.root) == "train" for table in tables):
            tables = [table for table in tables if split_of_table(table.path, self.root)]
        found: dict[str, dict[Path, str]] = defaultdict(dict)
        for table in tables:
            with reading(table.path, REMEDY):
                for line, split, image, label in self._entries(table, label_column):
                    if (first := found[split].setdefault(image, label)) != label:
                        raise ValueError(f"line {line} labels {image} {label!r}, after {first!r}")
        rest = [image for image in self.images if not any(image in f for f in found.values())]
        for image in rest:
            if self._folder_split(image) == "unlabelled":
                found["unlabelled"][image] = ""
        unused = [t.path for t in self.tables if t not in tables]
        unused += [image for image in rest if image not in found.get("unlabelled", ())]
        where, listings = some_of([table.path for table in tables]), {}
        for split, labels in found.items():
            paths = [image for image in self.images if image in labels]
            listings[split] = Listing(
                f"the {split} split of {where}",
                *label_names([labels[path] for path in paths]),
                partial(pictures_of, paths),
                left_out(unused, f"as not labelled by {where}") if split == "train" else [],
                f"it took the folders for classes, and not the labels in {where}",
            )
        return listings

    def _with_column(self, wanted: str | None) -> list[LabelFile]:
        return [table for table in self.tables if first_column(table.header, label_columns(wanted))]

    def _read(self, path: Path) -> LabelFile | None:
        def rows(delimiter: str) -> Iterator[tuple[int, list[str]]]:
            with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
                reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
                for cells in reader:
                    if any(cells := [*map(_tidy, cells)]):
                        yield reader.line_num, cells

        def images_named(delimiter: str) -> int:
            first = (cells for _, cells in islice(rows(delimiter), ROWS_TRIED) if cells[1:])
            return sum(any(map(self._candidates, cells)) for cells in first)

        with reading(path, REMEDY):
            if not images_named(delimiter := max(",;\t|", key=images_named)):
                return None
            table = [*rows(delimiter)]
        # Above the header there may be a title. A table may also have no header at all.
        full = [n for n, (_, cells) in enumerate(table[:ROWS_TRIED]) if sum(map(bool, cells)) > 1]
        above = takewhile(lambda n: not any(map(self._candidates, table[n][1])), full)
        top = [*(n for n in above if first_column(table[n][1], LABEL_COLUMNS)), *full, 0][0]
        header = table[top][1]
        if any(map(self._candidates, header)) and not first_column(header, LABEL_COLUMNS):
            return LabelFile(path, [str(n + 1) for n in range(len(header))], table[top:])
        return LabelFile(path, header, table[top + 1 :])

    def _entries(
        self, table: LabelFile, wanted: str | None
    ) -> Iterator[tuple[int, str, Path, str]]:
        """Yield the line, the split, the image and the label of each row."""
        header, own_split, missing = table.header, split_of_table(table.path, self.root), []
        # Under a vaguer title, a column is taken only if it holds nothing but names of splits.
        vague = [
            title
            for title in first_column(header, ["set", "subset", "phase", "usage"])
            if all(map(split_named, table.column(title)))
        ]
        stated = table.column(*first_column(header, ["split"]) or vague)
        columns = zip(table.rows, *self._names_and_labels(table, wanted), stated, strict=True)
        for (line, cells), name, label, split_cell in columns:
            if any(cells[len(header) :]):
                raise ValueError(f"line {line} has more cells than the header")
            if "\N{REPLACEMENT CHARACTER}" in name + label:
                raise ValueError(f"line {line} is not UTF-8")
            if split_cell and not split_named(split_cell):
                raise ValueError(f"the split in line {line} is not train, val or test")
            split = split_named(split_cell) or own_split
            images = self._images_called(name, table.path.parent, split or "train")
            if images[1:]:
                raise ValueError(f"line {line} could mean {some_of(images)}, so it needs a folder")
            if images:
                split = split or self._folder_split(*images) or "train"
                yield line, split, images[0], "" if folded(label) in NO_VALUE else label
            else:
                missing.append(f"\n  line {line}: {name}")
        if missing:
            raise InputError(
                f"{table.path} names images that are not under {self.root}:{''.join(missing)}\n"
                "Add them, correct the names, or remove these rows."
            )

    def _names_and_labels(self, table: LabelFile, wanted: str | None) -> list[list[str]]:
        """Return two columns. With only two to choose from, their titles do not matter."""
        header = table.header
        named = first_column(header, label_columns(wanted))
        rest = [name for name in header if name not in named + first_column(header, ["split"])]
        scores = {name: self._likeness_to_files(table, name) for name in rest}
        best = [name for name in rest if scores[name] == max(scores.values())]
        if len({tuple(map(self._candidates, table.column(name))) for name in best}) != 1:
            raise InputError(
                f"Cannot tell which column of {table.path} holds the file names. Call it file."
            )
        others = [name for name in rest if name and name != best[0] and not wanted]
        return [
            *map(table.column, (best[0], only_label_column(table.path, header, named or others)))
        ]

    def _likeness_to_files(self, table: LabelFile, title: str) -> tuple[bool, bool, bool, int]:
        """Score a column. Row numbers, too, can match files that are called 0.png and 1.png."""
        names = {name for name in table.column(title) if self._candidates(name)}
        has_suffix = any(name.lower().endswith(IMAGE_SUFFIXES) for name in names)
        hints = (bool(names and re.search(hint, folded(title))) for hint in FILE_COLUMN_HINTS)
        return has_suffix, next(hints), next(hints), len(names)

    def _candidates(self, cell: str) -> tuple[Path, ...]:
        return tuple(self._by_name.get(folded(re.split(r"[/\\]", cell)[-1]), ()))

    def _images_called(self, cell: str, beside: Path, split: str) -> list[Path]:
        """Return the images that fit a name best. Its folders may be those of another machine."""
        given = PurePosixPath(cell.replace("\\", "/"))

        def fit(image: Path) -> tuple[int, bool, bool, bool]:
            pairs = zip(given.parent.parts[::-1], image.parent.parts[::-1], strict=False)
            same = [folded(one) == folded(other) for one, other in pairs]
            is_near, is_exact = image.is_relative_to(beside), given.name in (image.name, image.stem)
            in_split = self._folder_split(image) == split
            return [*same, False].index(False), in_split, is_near, is_exact

        candidates = self._candidates(cell)
        fits = [*map(fit, candidates)] if candidates[1:] else [(0, True, True, True)]
        best = max(fits)
        return [image for image, score in zip(candidates, fits, strict=False) if score == best]

    def _folder_split(self, image: Path) -> str | None:
        folders = image.relative_to(self.root).parts[:-1]
        return next(filter(None, map(split_within, folders)), None)


def _tidy(cell: str) -> str:
    """Undo what programs do to a whole number, such as writing 12.0 for 12."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", cell.strip().replace("\N{MINUS SIGN}", "-"))
