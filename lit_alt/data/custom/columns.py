"""Tells the columns of a table apart: which gives the labels, and which the splits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lit_alt.data.custom.listing import NONE, Choices
from lit_alt.data.custom.names import folded, some_of, split_named, visible, words_of
from lit_alt.data.rules import Reading
from lit_alt.errors import InputError

LABEL_TITLES = ("label", "labels", "fine_label", "class", "target")
VAGUE_SPLIT_TITLES = ("set", "subset", "phase", "usage")
# Titles that mark a split, as their words are joined by spaces: "cv fold", "set", "is test".
SPLIT_MARK = re.compile(
    r".*\b(split|k?folds?|partition|holdout|heldout)\b.*|(sub)?set|usage"
    r"|((is|in|for) )?(train(ing)?|val|valid|validation|test(ing)?)( set| image)?"
)
WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


@dataclass(frozen=True)
class Table:
    """Rows of text under a header. `lines` holds each row's number in the file."""

    path: Path
    header: list[str]
    rows: list[list[str]]
    lines: list[int]

    def as_written(self, title: str) -> list[str]:
        """Return a column's cells. Those that the file lacks are empty."""
        index = self.header.index(title)
        return [cells[index] if index < len(cells) else "" for cells in self.rows]

    def column(self, title: str) -> list[str]:
        return [tidy(cell) for cell in self.as_written(title)]


def tidy(cell: str) -> str:
    """Undo what programs do to a whole number, such as writing 12.0 for 12."""
    text = cell.replace("\N{MINUS SIGN}", "-")
    number = WHOLE_NUMBER.fullmatch(text)
    return number[1] if number else text


def first_column(titles: Sequence[str], wanted: Sequence[str]) -> str | None:
    """Return the first of the wanted titles that is there, in any letter case."""
    found = (title for name in wanted for title in titles if folded(title) == folded(name))
    return next(found, None)


def named_label_column(titles: Sequence[str], choices: Choices) -> str | None:
    """Return the column that data.label_column names, or else one with a title such as label."""
    return first_column(titles, [choices.label_column] if choices.label_column else LABEL_TITLES)


def no_label_column(path: Path, titles: Sequence[str]) -> str:
    return (
        f"Cannot tell which column of {path} holds the labels. "
        f"Set data.label_column to one of: {', '.join(filter(None, titles))}."
    )


def require_one_labelling(table: Table, choices: Choices) -> None:
    """Refuse columns such as label and class that sort the images differently."""
    titles = [title for title in table.header if folded(title) in LABEL_TITLES]
    if not choices.label_column:
        columns = [table.column(title) for title in titles]
        if not all(sort_alike(columns[0], other) for other in columns[1:]):
            choices.reading.refuse(no_label_column(table.path, titles))


def sort_alike(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether two columns put the rows into the same classes, under whatever names."""
    return len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True)))


def split_column(table: Table, titles: Sequence[str], choices: Choices) -> str | None:
    """Return the one of `titles` that gives each row's split. Refuse any other that marks one."""
    if choices.split_column is not None:
        is_none = folded(choices.split_column) == NONE
        return None if is_none else first_column(titles, [choices.split_column])
    plain = plain_split_column(table, titles)
    marks = [title for title in titles if title == plain or _marks_a_split(table, title)]
    if not marks or marks == [plain]:
        return plain
    if len(marks) == 1 and _holds_splits(table, marks[0]) and choices.reading.is_current:
        return marks[0]
    choices.reading.refuse(
        f"The column {some_of(marks)} of {table.path} seems to mark a split. Set data.split_column "
        "to the column to follow, or to none. It must hold train, val and test, or else true and "
        "false under a title such as is_test."
    )
    return plain


def require_split_column(titles: Sequence[str], choices: Choices) -> None:
    """Require that any column which data.split_column names is among these."""
    wanted = choices.split_column
    if wanted and folded(wanted) != NONE and not first_column(titles, [wanted]):
        known = ", ".join(dict.fromkeys(filter(None, [NONE, *titles])))
        raise InputError(
            f"No table has a column called {wanted}. Set data.split_column to one of: {known}."
        )


def plain_split_column(table: Table, titles: Sequence[str]) -> str | None:
    """Find the column called split, or one with a vaguer title that holds names of splits."""
    if plain := first_column(titles, ["split"]):
        return plain
    vague = first_column(titles, VAGUE_SPLIT_TITLES)
    return vague if vague and all(map(split_named, table.column(vague))) else None


def stated_splits(table: Table, title: str | None, reading: Reading) -> list[str | None]:
    """Return the split that a column gives each row. An empty cell gives None."""
    if title is None:
        return [None] * len(table.rows)
    cells = table.column(title)
    splits = {cell: _split_of_cell(visible(cell), title) for cell in set(cells)}
    for line, cell in zip(table.lines, cells, strict=True):
        if cell and not splits[cell]:
            reading.refuse(
                f"The split in line {line} of {table.path} is not train, val or test: its column "
                f"{title} has {cell!r:.40}. Correct it, or set data.split_column to another column "
                "or to none."
            )
    return [splits[cell] for cell in cells]


def _split_of_cell(cell: str, title: str) -> str | None:
    if folded(cell) not in TRUTH:
        return split_named(cell)
    named = {split_named(word) for word in words_of(title)} - {None}
    if len(named) != 1:
        return None
    (split,) = named
    if TRUTH[folded(cell)]:
        return split
    return "test" if split == "train" else "train"


def _marks_a_split(table: Table, title: str) -> bool:
    values = set(table.as_written(title)) - {""}
    if SPLIT_MARK.fullmatch(" ".join(words_of(title))):
        return len(values) > 1 or any(map(split_named, values))
    splits = {split_named(value) for value in values}
    return "train" in splits and bool(splits & {"val", "test"})


def _holds_splits(table: Table, title: str) -> bool:
    return all(map(split_named, set(table.as_written(title)) - {""}))
