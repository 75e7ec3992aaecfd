"""Reads a CSV file about images as spreadsheets save it: its delimiter, header and file names."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from lit_alt.data.custom.columns import LABEL_TITLES, Table, first_column, tidy
from lit_alt.data.custom.image_index import ImageIndex
from lit_alt.data.custom.names import folded, on_lines, some_of, split_of_table
from lit_alt.data.readers.file_format import reading
from lit_alt.data.rules import Reading
from lit_alt.utils.files import IMAGE_SUFFIXES

FILE_TITLE_HINTS = (r"file|image|img|path", r"id|(?<!un)name")  # The stronger first.
REMEDY = "Correct it, and save it as CSV UTF-8."
OR_IGNORE = "To do without it, list the tables to read in data.tables, or set that to []."
ROWS_TRIED = 64  # To tell the delimiter, and whether the file is about the images at all.
WORKBOOK_START = "PK\x03\x04"

Row = tuple[int, list[str]]  # A line's number, and its cells.


def read_table(path: Path, index: ImageIndex, rule: Reading) -> Table | None:
    """Read a table that names images. Return None if it is about something else."""

    def names_image(cells: list[str]) -> bool:
        return any(index.namesakes(tidy(cell)) for cell in cells)

    def images_named(delimiter: str) -> int:
        first = islice(_rows(path, delimiter), ROWS_TRIED)
        return sum(len(cells) > 1 and names_image(cells) for _, cells in first)

    with reading(path, REMEDY):
        delimiter = max(",;\t|", key=images_named)
        first = list(islice(_rows(path, delimiter), ROWS_TRIED))
        if not any(names_image(cells) for _, cells in first):
            if rule.is_current and (fault := _why_unreadable(path, index)):
                rule.refuse(f"{path} {fault} {OR_IGNORE}")
            return None
        rows = list(_rows(path, delimiter))

    # Above the header there may be a title. A table may also have no header at all.
    full = [number for number, (_, cells) in enumerate(first) if sum(map(bool, cells)) > 1]
    top = full[0] if full else 0
    for number in full:
        if names_image(first[number][1]):
            break
        if first_column(first[number][1], LABEL_TITLES):
            top = number
            break
    header, body = [tidy(title) for title in rows[top][1]], rows[top + 1 :]
    if names_image(header) and not first_column(header, LABEL_TITLES):
        header, body = [str(number + 1) for number in range(len(header))], rows[top:]
    counts = Counter(folded(title) for title in header if title)
    if twice := [title for title, count in counts.items() if count > 1]:
        rule.refuse(f"{path} has more than one column called {some_of(twice)}. Rename the others.")
    return Table(path, header, [cells for _, cells in body], [line for line, _ in body])


def file_columns(table: Table, titles: list[str], index: ImageIndex) -> list[str]:
    """Return those of `titles` that look most like file names, but of equal columns only one."""
    scores = {title: _likeness_to_files(table, title, index) for title in titles}
    best = [title for title in titles if scores[title] == max(scores.values())]
    by_images: dict[tuple[Path | None, ...], str] = {}
    for title in best:
        found = map(index.namesakes, table.column(title))
        by_images.setdefault(tuple(each.images[0] if each else None for each in found), title)
    return list(by_images.values())


def _likeness_to_files(table: Table, title: str, index: ImageIndex) -> tuple[int, ...]:
    """Score a column. Row numbers, too, can match files that are called 0.png and 1.png."""
    names = {name for name in set(table.column(title)) if index.namesakes(name)}
    has_suffix = any(name.lower().endswith(IMAGE_SUFFIXES) for name in names)
    hints = [bool(names and re.search(hint, folded(title))) for hint in FILE_TITLE_HINTS]
    return has_suffix, *hints, len(names)


def _rows(path: Path, delimiter: str) -> Iterator[Row]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield reader.line_num, stripped


def _why_unreadable(path: Path, index: ImageIndex) -> str:
    """Explain a file whose first rows name no image, though it is meant to. Else return ""."""
    first = [",".join(cells) for _, cells in islice(_rows(path, ","), ROWS_TRIED)]
    text = "\n".join(first)
    titles = _words(" ".join(first[:1]))
    is_for_labels = bool(first_column(titles, LABEL_TITLES))
    has_file_title = any(re.search(FILE_TITLE_HINTS[0], folded(title)) for title in titles)
    names_files = any(map(_is_file_name, _words(text))) or (is_for_labels and has_file_title)
    if text.startswith(WORKBOOK_START) or ("\0" in text and (names_files or has_file_title)):
        return "is not UTF-8 text. Save it as CSV UTF-8."
    if len(first) < 2 and not any(map(_is_file_name, titles)):
        is_needed = (
            is_for_labels or "label" in path.stem.lower() or split_of_table(path, index.root)
        )
        return "has no rows. Add a row for each image." if is_needed else ""
    if not names_files:
        return ""
    rows = [(line, ",".join(cells)) for line, cells in _rows(path, ",")]
    missing = [
        f"line {line}: {row:.80}"
        for line, row in rows[1:] or rows
        if not any(map(index.namesakes, filter(_is_file_name, _words(row))))
    ]
    if not missing:
        return "has no column of file names. Save it as CSV UTF-8, with commas between its cells."
    return (
        f"names no image under {index.root} in {len(missing):,} of its rows:{on_lines(missing)}\n"
        "Add the images, or correct the names."
    )


def _words(text: str) -> list[str]:
    """Cut text at any delimiter. UTF-16, read as UTF-8, has a zero byte beside each letter."""
    return re.split(r"[\s,;|\"]+", text.replace("\0", ""))


def _is_file_name(word: str) -> bool:
    return word.lower().endswith(IMAGE_SUFFIXES)
