"""Lists image files with the CSV files about them. The tables or the folders give the labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lit_alt.data.custom.annotations import CHOOSE_TABLES, with_columns_of, with_splits_of
from lit_alt.data.custom.classes import label_names
from lit_alt.data.custom.columns import require_split_column, sort_alike, tidy
from lit_alt.data.custom.csv_files import REMEDY, read_table
from lit_alt.data.custom.folders import list_files, list_folders
from lit_alt.data.custom.image_index import ImageIndex, folder_split
from lit_alt.data.custom.label_table import LabelTable
from lit_alt.data.custom.listing import FOLDERS, Choices, Listing, Listings
from lit_alt.data.custom.names import folded, left_out, on_lines, some_of, words_of
from lit_alt.errors import InputError

LEAST_AGREEMENT = 0.9  # Of a table with class folders. Below it, the folders are no classes.


class LabelFiles:
    """Those of the CSV files under `root` that name any of the images there."""

    def __init__(self, paths: Sequence[Path], root: Path, choices: Choices) -> None:
        self.root, self.choices, self.index = root, choices, ImageIndex(root)
        tables = [read_table(path, self.index, choices.reading) for path in paths]
        self.tables = [LabelTable(table, self.index, choices) for table in tables if table]
        require_split_column(
            [title for table in tables if table for title in table.header], choices
        )
        # A table of one column can only list a split's files.
        wide = [table for table in self.tables if len(table.table.header) > 1]
        self.for_labels = [table for table in wide if table.named_labels] or wide

    def by_tables_or_folders(self) -> Listings:
        """List the images by the tables, unless their folders are the classes."""
        label_column, classes = self.choices.label_column, self.choices.classes
        if label_column == FOLDERS or not (self.for_labels or label_column):
            return self._completed(list_folders(self.root, classes), self.tables, labelling=[])
        folders: Listings = {}
        if not label_column:
            with suppress(InputError):
                folders = list_folders(self.root, classes)
        if "train" not in folders or self._are_no_classes(folders["train"]):
            return self.by_tables()
        for table in self.for_labels:
            if fault := self._disagreement(table, folders):
                self.choices.reading.refuse(
                    f"{fault}\nSet data.label_column to {FOLDERS} to take the classes from the "
                    f"folders, or to the column that holds them: {', '.join(table.candidates)}."
                )
        return self._completed(folders, splitting=self.tables, labelling=self.for_labels)

    def by_tables(self) -> Listings:
        """List the images in the order of their files, so that sorting a table changes nothing."""
        used = self.for_labels
        if not used:
            raise InputError(f"No CSV file labels the images under {self.root}. {REMEDY}")
        if any(table.named_split == "train" for table in used):
            used = [table for table in used if table.named_split]
        found = self._labels_by_split(used)
        self._refuse_folds(used, found)
        paths_used = {table.path for table in used}
        rest = [table for table in self.tables if table.path not in paths_used]
        unused = [table.path for table in rest]
        labelled = {image for labels in found.values() for image in labels}
        for image in self.index.images:
            if image not in labelled and folder_split(image, self.root) == "unlabelled":
                found.setdefault("unlabelled", {})[image] = ""
            elif image not in labelled:
                unused.append(image)
        where, listings = some_of([table.path for table in used]), {}
        for split, labels in found.items():
            paths = [image for image in self.index.images if image in labels]
            classes, names = label_names([labels[path] for path in paths])
            listings[split] = list_files(f"the {split} split of {where}", classes, names, paths)
        if "train" in listings:
            listings["train"] = replace(
                listings["train"],
                warnings=left_out(unused, f"as not labelled by {where}"),
                misreading=f"it took the folders for classes, and not the labels in {where}",
            )
        return self._completed(listings, splitting=rest, labelling=used)

    def _labels_by_split(self, tables: list[LabelTable]) -> dict[str, dict[Path, str]]:
        found: dict[str, dict[Path, str]] = {}
        for table in tables:
            for line, split, image, label in table.entries():
                first = found.setdefault(split, {}).setdefault(image, label)
                if first != label:
                    raise InputError(
                        f"Cannot read {table.path}: line {line} labels {image} {label!r}, after "
                        f"{first!r}. {REMEDY}"
                    )
        return found

    def _refuse_folds(self, tables: list[LabelTable], found: dict[str, dict[Path, str]]) -> None:
        """Refuse several tables for one split, if they are versions of it rather than parts."""
        counts = Counter(table.named_split for table in tables)
        rivals = [table.path for table in tables if counts[table.named_split] > 1]
        images = [image for labels in found.values() for image in labels]
        words = {word for path in rivals for word in words_of(str(path.relative_to(self.root)))}
        are_folds = bool(words & {"fold", "kfold"}) and self.choices.tables is None
        if rivals and (are_folds or len(set(images)) < len(images)):
            self.choices.reading.refuse(
                f"{some_of(rivals)} split the images in different ways. {CHOOSE_TABLES}"
            )

    def _are_no_classes(self, folders: Listing) -> bool:
        """Whether data.classes, or columns of labels, show that the folders are something else."""
        classes = self.choices.classes
        if len(folders.classes) < 2 or (classes and not set(classes) & set(folders.classes)):
            return True
        stated = self._stated_labels()
        by_folder = defaultdict[str, Counter[str]](Counter)
        for path, name in zip(folders.paths, folders.labels, strict=True):
            if path in stated:
                by_folder[name][stated[path]] += 1
        others = [
            (label, count)
            for name, counts in by_folder.items()
            for label, count in counts.items()
            if label != name
        ]
        are_few = sum(count for _, count in others) <= len(folders.paths) / 10
        are_corrections = (
            others and are_few and all(label in folders.classes for label, _ in others)
        )
        if are_corrections and self.choices.reading.is_current:  # However few rows the table has.
            return False
        commonest = [counts.most_common(1)[0] for counts in by_folder.values()]
        agreeing = sum(count for _, count in commonest)
        total = sum(counts.total() for counts in by_folder.values())
        return total > 0 and (len(dict(commonest)) < 2 or agreeing < LEAST_AGREEMENT * total)

    def _stated_labels(self) -> dict[Path, str]:
        """Return the label of each image that a row could mean, were it a training image."""
        stated: dict[Path, str] = {}
        for table in self.for_labels:
            if table.named_labels:
                found = table.images_in([None] * len(table.splits))
                for images, text in zip(found, table.texts(), strict=True):
                    stated |= dict.fromkeys(images, tidy(text))
        return stated

    def _disagreement(self, table: LabelTable, folders: Listings) -> str:
        """Say how a table's labels conflict with the class folders. Return "" if they do not."""
        if not table.named_labels and (self.choices.classes or not table.candidates):
            return ""
        try:
            texts = table.texts()
        except InputError:  # It has no clear column of labels.
            names = some_of(folders["train"].classes)
            return f"The classes may be the folders {names}, or a column of {table.path}."
        folder_of = {
            path: folded(name)
            for listing in folders.values()
            for path, name in zip(listing.paths, listing.labels, strict=True)
            if name
        }
        rows = [
            (images[0], folder_of[images[0]], folded(tidy(text)))
            for images, text in zip(table.images, texts, strict=True)
            if len(images) == 1 and images[0] in folder_of
        ]
        names_of_folders = set(folder_of.values())
        others = [(image, label) for image, folder, label in rows if label != folder]
        moved = [(image, label) for image, label in others if label in names_of_folders]
        are_alike = sort_alike([row[1] for row in rows], [row[2] for row in rows])
        # A table may count from 0 where the folders count from 1.
        is_renumbered = len(moved) < len(others) and all(label.isdecimal() for _, label in others)
        if are_alike and (is_renumbered or not moved):
            return ""
        examples = on_lines([f"{image} is labelled {label!r}" for image, label in moved or others])
        return f"{table.path} and the folders disagree about the images' classes:{examples}"

    def _completed(
        self, listings: Listings, splitting: list[LabelTable], labelling: list[LabelTable]
    ) -> Listings:
        """Apply the splits of `splitting`, and add all columns but the labels of `labelling`."""
        listings = with_splits_of(splitting, listings, self.choices.reading)
        return with_columns_of(self.tables, listings, labelling)
