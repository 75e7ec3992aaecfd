"""Tells which layout of images and labels a folder has, and hands it to that layout's reader."""

from pathlib import Path

from lit_alt.data.custom.arrays import list_archive, list_pairs
from lit_alt.data.custom.columns import require_split_column
from lit_alt.data.custom.csv_files import OR_IGNORE
from lit_alt.data.custom.folders import files_under, is_image, list_folders
from lit_alt.data.custom.label_files import LabelFiles
from lit_alt.data.custom.listing import FOLDERS, Choices, Listings
from lit_alt.data.custom.names import some_of
from lit_alt.data.custom.shards import list_shards
from lit_alt.errors import InputError

TABLES, WORKBOOKS = (".csv", ".tsv"), (".xlsx", ".xls", ".ods")


def layouts_for(key: str) -> str:
    return (
        f"Point {key} at class folders of images, images with a CSV file of labels, "
        "Parquet shards, an .npz file, or an .npy file with labels.npy beside it."
    )


def list_data(root: Path, choices: Choices, key: str = "data.root") -> Listings:
    """List the splits under `root`, which is the value of `key`."""
    if not root.exists():
        raise InputError(f"There is no {root}. {layouts_for(key)}")
    if root.is_file() and root.suffix.lower() in TABLES:
        return LabelFiles([root], root.parent, choices).by_tables()
    files = list(files_under(root)) if root.is_dir() else [root]
    shards, archives, arrays = (_ending_in(files, (end,)) for end in (".parquet", ".npz", ".npy"))
    image_folders = {path.parent for path in files if is_image(path)}
    # One folder of images may be the figures of a data set's README.
    if (shards or archives) and len(image_folders) < 2:
        if len(archives) > 1 or (archives and shards):
            raise InputError(
                f"{root} holds several data sets: {some_of(archives + shards)}. "
                f"Point {key} at one .npz file, or at a folder with only the shards."
            )
        if shards:
            return list_shards(shards, root, choices)
        return list_archive(archives[0], choices.white_level)
    if arrays and not image_folders:
        return list_pairs(arrays, choices.white_level)
    if not root.is_dir():
        raise InputError(f"{root} is a file. Unpack it if it is an archive. {layouts_for(key)}")
    if not image_folders:
        raise InputError(f"There are no images under {root}. {layouts_for(key)}")
    return _list_image_files(root, files, choices, in_one_folder=len(image_folders) == 1)


def _list_image_files(
    root: Path, files: list[Path], choices: Choices, in_one_folder: bool
) -> Listings:
    tables = _tables(root, files, choices)
    if tables:
        label_files = LabelFiles(tables, root, choices)
        if label_files.tables:
            return label_files.by_tables_or_folders()
    workbooks = [path for path in _ending_in(files, WORKBOOKS) if path.parent == root]
    if workbooks and choices.tables is None and choices.label_column != FOLDERS:
        choices.reading.refuse(
            f"{workbooks[0]} may hold the labels, and is no CSV file. Save it as CSV UTF-8. "
            f"{OR_IGNORE}"
        )
    if choices.label_column not in (None, FOLDERS) or (tables and in_one_folder):
        raise InputError(
            f"No CSV file under {root} has a column with the names of its images and one of "
            "labels. Check the names, and save the file as CSV UTF-8."
        )
    require_split_column([], choices)
    return list_folders(root, choices.classes)


def _tables(root: Path, files: list[Path], choices: Choices) -> list[Path]:
    """Return the tables that data.tables names, or else all that may hold labels."""
    found = _ending_in(files, TABLES)
    if choices.tables is None:
        # A sample submission has the look of a table of labels, and holds none.
        return [path for path in found if "submission" not in path.name.lower()]
    by_name = {path.relative_to(root).as_posix(): path for path in found}
    wanted = {Path(name).as_posix() for name in choices.tables}
    if missing := sorted(wanted - by_name.keys()):
        raise InputError(
            f"data.tables names {some_of(missing)}, which is no table under {root}. Give paths "
            f"from that folder. It has: {some_of(list(by_name)) or 'no CSV file'}."
        )
    return [path for name, path in by_name.items() if name in wanted]


def _ending_in(files: list[Path], suffixes: tuple[str, ...]) -> list[Path]:
    return [path for path in files if path.suffix.lower() in suffixes]
