"""What a table says is followed, or refused with the key that settles it."""

import pytest

from lit_alt.data.rules import SECOND_RULE
from tests.data.custom.samples import custom, refusal
from tests.data.files import coloured, png

COUNT = 24
PICTURES = [png(pixels) for pixels in coloured(COUNT)[0]]


def write(root, header, row_of, folder_of=lambda n: "images", name="labels.csv", rows=range(COUNT)):
    """Write the images, and a table whose first column names them."""
    for n, picture in enumerate(PICTURES):
        (root / folder_of(n)).mkdir(parents=True, exist_ok=True)
        (root / folder_of(n) / f"p{n}.png").write_bytes(picture)
    lines = [header, *(f"p{n}.png,{row_of(n)}" for n in rows)]
    (root / name).write_text("\n".join(lines), encoding="utf-8")
    return root


def reading(data):
    """Each labelled image's split and class, by its number."""
    return {
        int(file.rpartition("/p")[2].removesuffix(".png")): (name, data.class_names[label])
        for name in ("labelled", "val", "test")
        for file, label in zip(
            data.file_names(name), getattr(data.splits, name).labels, strict=True
        )
    }


def classes_of(data):
    return {n: name for n, (_, name) in reading(data).items()}


def held_out(data, split="test"):
    return {n for n, (name, _) in reading(data).items() if name == split}


def ab(n):
    return "ab"[n % 2]


@pytest.mark.parametrize("name", ["Na", "Nan", "Null", "na"])
def test_a_name_that_resembles_a_missing_value_is_a_class(tmp_path, name):
    write(tmp_path, "file,label", lambda n: ["K", "Mg", name][n % 3])
    data = custom(tmp_path)
    assert (data.class_names, "labels are text" in data.corrections()) == (["K", "Mg", name], True)
    assert custom(tmp_path).for_run(0, SECOND_RULE).class_names == ["K", "Mg"]


@pytest.mark.parametrize("mark", ["NA", "-1", "nan"])
def test_data_classes_overrides_a_mark_of_no_label(tmp_path, mark):
    write(tmp_path, "file,label", lambda n: ["EU", "AS", mark][n % 3])
    assert len(reading(custom(tmp_path))) == 16
    assert classes_of(custom(tmp_path, classes=[mark, "EU", "AS"]))[2] == mark


@pytest.mark.parametrize("twin", ["blue\xa0tit", "blue tit\u200b", "\ufeffblue\u202ftit"])
def test_labels_that_look_alike_are_one_class(tmp_path, twin):
    write(tmp_path, "file,label", lambda n: [twin, "wren", "blue tit"][n % 3])
    expected = {n: "wren" if n % 3 == 1 else "blue tit" for n in range(COUNT)}
    assert classes_of(custom(tmp_path)) == expected
    assert custom(tmp_path).for_run(0, SECOND_RULE).num_classes == 3


def test_two_spellings_of_a_number_are_one_class_or_two_as_data_classes_says(tmp_path):
    write(tmp_path, "file,label", lambda n: ["1", "1.0", "2"][n % 3])
    assert "data.classes" in refusal(tmp_path)
    assert classes_of(custom(tmp_path, classes=[1, 2]))[1] == "1"
    assert classes_of(custom(tmp_path, classes=["1", "1.0", "2"]))[1] == "1.0"


@pytest.mark.parametrize(
    ("header", "row_of", "complaint"),
    [
        ("file,label", lambda n: "#REF!" if n == 5 else ab(n), "line 7 has the error #REF!"),
        ("file,label,Label", lambda n: f"{ab(n)},{ab(n // 2)}", "more than one column"),
        ("file,label,class", lambda n: f"{ab(n)},{n % 3}", "one of: label, class"),
        ("file,label\n(name),(kind)", ab, "one of units"),
        ("file,a,b", lambda n: "1,1" if n == 0 else "0,1", "line 2 marks 2"),
        ("file,label,fold", lambda n: f"{ab(n)},{n % 3}", "column fold"),
        ("file,label,Usage", lambda n: f"{ab(n)},{['Training', 'PublicTest'][n // 12]}", "Usage"),
        ("file,label,is_valid", lambda n: f"{ab(n)},{n < 4}", "data.split_column"),
    ],
)
def test_doubts_are_refused_by_name(tmp_path, header, row_of, complaint):
    assert complaint in refusal(write(tmp_path, header, row_of))


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("1.0", "0.0"), ("True", "False"), ("1", "")])
def test_one_hot_columns(tmp_path, yes, no):
    names = ["oak", "ash", "train"]

    def row_of(n):
        return ",".join(yes if n % 3 == column else no for column in range(3))

    expected = {n: names[n % 3] for n in range(COUNT)}
    assert classes_of(custom(write(tmp_path, "file,oak,ash,train", row_of))) == expected
    write(tmp_path, "file,oak,ash,train,dx", lambda n: f"{row_of(n)},{ab(n)}")
    assert "data.classes" in refusal(tmp_path, split_column="none")
    assert classes_of(custom(tmp_path, classes=names)) == expected


@pytest.mark.parametrize("folder_of", [lambda n: "images", ab], ids=["table", "class folders"])
@pytest.mark.parametrize(
    ("title", "cells", "keys"),
    [
        ("split", ("train", "test"), {}),
        ("stage", ("Training", "Testing"), {}),
        ("is_test", ("0", "1"), {"split_column": "is_test"}),
        ("is_train", ("TRUE", "FALSE"), {"split_column": "is_train"}),
    ],
)
def test_a_column_of_splits_is_followed(tmp_path, folder_of, title, cells, keys):
    write(tmp_path, f"file,label,{title}", lambda n: f"{ab(n)},{cells[n < 4]}", folder_of)
    assert held_out(custom(tmp_path, **keys)) == {0, 1, 2, 3}
    assert "one of: none, file, label" in refusal(tmp_path, split_column="typo")
    assert held_out(custom(tmp_path, split_column="none")) != {0, 1, 2, 3}


def test_a_table_of_splits_beside_one_of_labels_is_followed(tmp_path):
    write(tmp_path, "file,label", ab)
    write(tmp_path, "file,split", lambda n: "test" if n < 4 else "train", name="splits.csv")
    data = custom(tmp_path)
    assert (held_out(data), data.corrections()) == ({0, 1, 2, 3}, ["splits of tables"])


def test_tables_for_folds_are_refused_until_some_are_chosen(tmp_path):
    for fold in range(3):
        rows = set(range(fold, COUNT, 3))
        write(tmp_path, "file,label", ab, name=f"test_{fold}.csv", rows=rows)
        write(tmp_path, "file,label", ab, name=f"train_{fold}.csv", rows=set(range(COUNT)) - rows)
    assert "data.tables" in refusal(tmp_path)
    chosen = custom(tmp_path, tables=["train_1.csv", "test_1.csv"])
    assert (held_out(chosen), chosen.corrections()) == (set(range(1, COUNT, 3)), [])
    assert "test_7.csv, which is no table" in refusal(tmp_path, tables=["test_7.csv"])


@pytest.mark.parametrize(
    "label_of",
    [lambda n: "b" if n == 0 else "abc"[n % 3], lambda n: "xxy"[n % 3], lambda n: "bac"[n % 3]],
    ids=["a correction", "coarser classes", "swapped names"],
)
def test_a_table_that_disagrees_with_class_folders_is_refused_with_both_choices(tmp_path, label_of):
    write(tmp_path, "file,label", label_of, lambda n: "abc"[n % 3])
    assert "data.label_column to folders" in refusal(tmp_path)
    by_folder = {n: "abc"[n % 3] for n in range(COUNT)}
    assert classes_of(custom(tmp_path, label_column="folders")) == by_folder
    assert classes_of(custom(tmp_path).for_run(0, SECOND_RULE)) == by_folder
    by_table = {n: label_of(n) for n in range(COUNT)}
    assert classes_of(custom(tmp_path, label_column="label")) == by_table


@pytest.mark.parametrize("names", ["ab", "01"])
@pytest.mark.parametrize("rows", [[0], [0, 1]])
def test_a_table_of_only_the_corrected_images_is_refused_too(tmp_path, names, rows):
    write(tmp_path, "file,label", lambda n: names[1 - n % 2], lambda n: names[n % 2], rows=rows)
    assert "data.label_column to folders" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("name", "change", "complaint"),
    [
        ("labels.csv", lambda text: text.encode("utf-16"), "not UTF-8"),
        ("labels.csv", lambda text: text.replace(".png", ".jpg").encode(), "in 24 of its rows"),
        ("labels.csv", lambda text: b"file,label\n", "has no rows"),
        ("labels.csv", lambda text: b"", "has no rows"),
        ("labels.xlsx", lambda text: b"PK\x03\x04", "is no CSV file"),
    ],
)
def test_a_table_that_cannot_be_read_is_not_passed_over(tmp_path, name, change, complaint):
    write(tmp_path, "file,label", ab, lambda n: f"camera_{n // 12}", name)
    (tmp_path / name).write_bytes(change((tmp_path / name).read_text()))
    assert all(part in refusal(tmp_path) for part in (name, complaint, "data.tables"))
    assert custom(tmp_path, tables=[]).class_names == ["camera_0", "camera_1"]


def test_many_missing_images_get_a_few_names_and_a_count(tmp_path):
    message = refusal(write(tmp_path, "file,label", ab, rows=range(1000)))
    assert "In 976 of its 1,000 rows" in message
    assert len(message.splitlines()) < 8


@pytest.mark.parametrize("folder_of", [lambda n: "images", ab], ids=["table", "class folders"])
def test_a_group_stays_on_one_side_and_the_bounds_count_groups(tmp_path, folder_of):
    write(tmp_path, "file,label,PatientID,age", lambda n: f"{ab(n)},P{n // 3},{n}", folder_of)
    assert "data.group_column to PatientID" in refusal(tmp_path)
    assert custom(tmp_path, group_column="none").remarks() == [
        "Columns that were not used: PatientID, age"
    ]
    assert "one of: PatientID, age" in refusal(tmp_path, group_column="patient")
    assert "every group" in refusal(tmp_path, group_column="PatientID", val_size=2)

    data = custom(tmp_path, group_column="PatientID", val_size=7)
    sides = [{n // 3 for n in held_out(data, name)} for name in ("labelled", "val", "test")]
    assert sum(map(len, sides)) == COUNT // 3
    counted = data.splits.val.select(~data.met_images.left_out_of_bounds)
    assert (len(data.splits.val), len(counted), len(counted.groups.unique())) == (6, 2, 2)
    assert data.remarks() == ["Columns that were not used: age"]


def test_training_images_of_a_supplied_test_group_are_left_out(tmp_path):
    def row_of(n):
        return f"{ab(n)},{'test' if n < 4 else 'train'},{n // 3}"

    write(tmp_path, "file,label,split,subject_id", row_of)
    assert len(reading(custom(tmp_path))) == COUNT  # lit_alt makes no split, so it asks nothing.
    data = custom(tmp_path, group_column="subject_id")
    assert set(reading(data)) == set(range(COUNT)) - {4, 5}
    assert (~data.met_images.left_out_of_bounds).sum() == 2


def test_an_image_without_a_group_is_named(tmp_path):
    write(tmp_path, "file,label,patient", lambda n: f"{ab(n)},{n // 3 if n else ''}")
    assert "p0.png" in refusal(tmp_path, group_column="patient")


def test_a_repeated_id_of_the_class_is_no_group(tmp_path):
    write(tmp_path, "file,label,class_id,valid_from", lambda n: f"{ab(n)},{n % 2},{n // 3}")
    assert custom(tmp_path).class_names == ["a", "b"]
