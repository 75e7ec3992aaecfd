"""One CSV file's account of the images: each row's file, label and split."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lit_alt.data.custom.columns import (
    TRUTH,
    Table,
    first_column,
    named_label_column,
    no_label_column,
    plain_split_column,
    require_one_labelling,
    split_column,
    stated_splits,
    tidy,
)
from lit_alt.data.custom.csv_files import REMEDY, file_columns
from lit_alt.data.custom.groups import is_named_as_id
from lit_alt.data.custom.image_index import ImageIndex, folder_split
from lit_alt.data.custom.listing import Choices
from lit_alt.data.custom.names import composed, folded, on_lines, some_of, split_of_table
from lit_alt.errors import InputError

# How R, spreadsheets, pandas and SQL write a missing value. Other spellings, as Na, are classes.
NO_VALUE = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
SPREADSHEET_ERROR = re.compile(r"#\S+[!?]|#{3,}|Err:\d+")


@dataclass(frozen=True, eq=False)
class LabelTable:
    """A table with the roles of its columns, which are worked out as they are needed."""

    table: Table
    index: ImageIndex
    choices: Choices

    @property
    def path(self) -> Path:
        return self.table.path

    @cached_property
    def named_split(self) -> str | None:
        """The split in the name of the file, or of its folder."""
        return split_of_table(self.path, self.index.root)

    @cached_property
    def named_labels(self) -> str | None:
        return named_label_column(self.table.header, self.choices)

    @cached_property
    def split_title(self) -> str | None:
        taken = (self.named_labels, *self._file_titles, *self._one_hot_titles)
        titles = [title for title in self.table.header if title not in taken]
        return split_column(self.table, titles, self.choices)

    @cached_property
    def label_titles(self) -> list[str]:
        """The column of labels, or the one-hot columns. There are none if that is in doubt."""
        if self.named_labels:
            return [self.named_labels]
        if self.choices.label_column:
            return []
        if self._one_hot_titles:
            return self._one_hot_titles
        # Beside the files and a column called split, a lone column needs no title.
        titles = [title for title in self.table.header if title and folded(title) != "split"]
        return self.candidates if len(set(titles) - set(self._file_titles[:1])) == 1 else []

    @cached_property
    def candidates(self) -> list[str]:
        """The columns that could hold labels."""
        group = first_column(self.table.header, [self.choices.group_column or ""])
        taken = ("", *self._file_titles[:1], self.split_title, group)
        return [title for title in self.table.header if title not in taken]

    @cached_property
    def images(self) -> list[list[Path]]:
        """For each row, the images that its name fits best."""
        return self.images_in(self.splits)

    def images_in(self, splits: Sequence[str | None]) -> list[list[Path]]:
        """Find each row's images, where a name that several have means the one in that split."""
        if not self._file_titles:
            return [[] for _ in self.table.rows]
        names, beside = self.table.column(self._file_titles[0]), self.path.parent
        pairs = zip(names, splits, strict=True)
        return [self.index.images_called(name, beside, split or "train") for name, split in pairs]

    @cached_property
    def splits(self) -> list[str | None]:
        """For each row, the split that its column gives, or else the file's name."""
        stated = stated_splits(self.table, self.split_title, self.choices.reading)
        return [split or self.named_split for split in stated]

    def other_columns(self, labels_are_used: bool) -> dict[str, list[str]]:
        """Return the cells of each column that gives no file, label or split."""
        taken = ["", *self._file_titles, self.split_title]
        if labels_are_used:
            taken += self.label_titles
        return {
            title: self.table.column(title) for title in self.table.header if title not in taken
        }

    def texts(self) -> list[str]:
        """Return each row's label as it is written, or the title of its one-hot column."""
        if not self.label_titles:
            raise InputError(self.no_labels())
        require_one_labelling(self.table, self.choices)
        if len(self.label_titles) == 1:
            return self.table.as_written(self.label_titles[0])
        texts = []
        columns = {title: self.table.column(title) for title in self.label_titles}
        for row, line in enumerate(self.table.lines):
            marked = [title for title, cells in columns.items() if TRUTH.get(cells[row].lower())]
            if len(marked) != 1:
                fault = f"marks {len(marked)} of the columns {some_of(self.label_titles)}"
                raise self._error(line, fault, "An image needs exactly one class.")
            texts.append(marked[0])
        return texts

    def no_labels(self) -> str:
        message = no_label_column(self.path, self.table.header)
        if len(self._binary(self.candidates)) > 1:
            return f"{message} If each class has a column of 0 and 1, list those in data.classes."
        return message

    def entries(self) -> Iterator[tuple[int, str, Path, str]]:
        """Yield the line, the split, the image and the label of each row. Refuse a faulty row."""
        if len(self._file_titles) != 1:
            raise InputError(
                f"Cannot tell which column of {self.path} holds the file names. Call it file."
            )
        table, missing = self.table, []
        texts, names = self.texts(), table.column(self._file_titles[0])
        labels = self._labels_of(texts)
        has_plain_split = self.split_title == plain_split_column(table, table.header)
        for row, (line, images) in enumerate(zip(table.lines, self.images, strict=True)):
            if any(table.rows[row][len(table.header) :]):
                raise self._error(line, "has more cells than the header")
            if "\N{REPLACEMENT CHARACTER}" in names[row] + texts[row]:
                raise self._error(line, "is not UTF-8")
            if len(images) > 1:
                raise self._error(line, f"could mean {some_of(images)}, so it needs a folder")
            if images:
                usual = self.named_split or folder_split(images[0], self.index.root) or "train"
                split = self.splits[row] or usual
                if split != usual and not has_plain_split:
                    self.choices.reading.corrects("splits of tables")
                yield line, split, images[0], labels[texts[row]]
            else:
                missing.append(f"line {line}: {names[row] or '(no name)':.80}")
        if missing:
            raise InputError(
                f"In {len(missing):,} of its {len(names):,} rows, {self.path} names no image under "
                f"{self.index.root}:{on_lines(missing)}\nAdd the images or correct the names. "
                "Remove any row that is about no image, such as one of units, notes or totals."
            )

    def _labels_of(self, texts: list[str]) -> dict[str, str]:
        """Map each text to its label. Two texts become one label only if data.classes says so."""
        classes, reading = self.choices.classes, self.choices.reading
        labels: dict[str, str] = {}
        first_text: dict[str, str] = {}
        for line, text in zip(self.table.lines, texts, strict=True):
            if text in labels:
                continue
            if composed(text) in classes:
                label = text
            elif self._is_no_value(text):
                label = ""
            else:
                label = tidy(text)
                if SPREADSHEET_ERROR.fullmatch(text):
                    reading.refuse(str(self._error(line, f"has the error {text} as its label")))
            if label and first_text.setdefault(label, text) != text and not classes:
                reading.refuse(
                    f"{self.path} has the labels {first_text[label]} and {text} (line {line}), "
                    "which may be one class or two. List the classes in data.classes."
                )
            labels[text] = label
        return labels

    def _is_no_value(self, text: str) -> bool:
        if text in NO_VALUE:
            return True
        is_alike = folded(text) in map(folded, NO_VALUE)
        return is_alike and not self.choices.reading.corrects("labels are text")

    @cached_property
    def _file_titles(self) -> list[str]:
        taken = self.named_labels, first_column(self.table.header, ["split"])
        titles = [title for title in self.table.header if title not in taken]
        return file_columns(self.table, titles, self.index)

    @cached_property
    def _one_hot_titles(self) -> list[str]:
        """The columns that data.classes names, or all but ids and splits if they hold 0 and 1."""
        if self.named_labels or self.choices.label_column:
            return []
        titles = [title for title in self.table.header if title and title not in self._file_titles]
        binary = self._binary(titles)
        if len(named := [title for title in binary if composed(title) in self.choices.classes]) > 1:
            return named
        others = [title for title in titles if title not in binary and not is_named_as_id(title)]
        known = ["split", self.choices.split_column or "", self.choices.group_column or ""]
        are_known = all(first_column([title], known) for title in others)
        return binary if len(binary) > 1 and are_known else []

    def _binary(self, titles: list[str]) -> list[str]:
        """Return the columns that hold only 0 and 1, or false and true."""
        cells = {title: set(map(str.lower, self.table.column(title))) - {""} for title in titles}
        return [title for title in titles if cells[title] <= TRUTH.keys()]

    def _error(self, line: int, fault: str, remedy: str = REMEDY) -> InputError:
        return InputError(f"Cannot read {self.path}: line {line} {fault}. {remedy}")
