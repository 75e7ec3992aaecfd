"""Images beside a CSV file of their labels."""

import numpy as np
import pytest

from lit_alt.data.custom import read_labelled
from lit_alt.data.description import Description
from lit_alt.data.rules import SECOND_RULE
from tests.data.custom.samples import SPLITS, custom, refusal, write_all
from tests.data.files import assert_holds, png

NAMES = ["ant", "bee", "çat"]
GIVEN = {split: SPLITS[split] for split in ("train", "test")}


def write_images(folder, images, first=0):
    folder.mkdir(parents=True, exist_ok=True)
    for row, pixels in enumerate(images, first):
        (folder / f"{row}.png").write_bytes(png(pixels))


def lines(split, form="{row}.png,{name}", first=0):
    return "".join(
        form.format(row=row, name=NAMES[label], label=label, back=99 - row, split=split) + "\n"
        for row, label in enumerate(SPLITS[split][1], first)
    )


def write_kaggle(root, header="file,label\n", form="{row}.png,{name}", change=str):
    """The same file names occur in both folders."""
    for split, (images, _) in GIVEN.items():
        write_images(root / f"{split}_images", images)
        (root / f"{split}.csv").write_bytes(change(header + lines(split, form)).encode())
    return root


@pytest.mark.parametrize(
    "change",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace("\n", "\n;\n\n"),
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace("file,label", '"FILE", "Label " '),
        lambda text: "My insects,,\n,,\n" + text.replace("\n", ",\n"),
        lambda text: "Exported,today\n" + text,
        lambda text: text.partition("\n")[2],
        lambda text: "\n".join(["file,label", *text.split()[:0:-1], text.split()[1]]),
    ],
)
def test_a_table_as_spreadsheets_save_it(tmp_path, said, change):
    data = custom(write_kaggle(tmp_path, change=change))
    assert_holds(data, GIVEN)
    assert data.class_names == NAMES
    assert "WARNING" not in said.text


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("id,breed", "{row}.0,{name}"),
        ("Class,Image", "{label}.0,{row}.PNG"),
        (",label,id", "{back},{label},{row}"),
        ("path,age,target", r"C:\me\{split}_images\{row}.png,{back},{name}"),
    ],
)
def test_columns(tmp_path, header, form):
    assert_holds(custom(write_kaggle(tmp_path, header + "\n", form)), GIVEN)


def test_a_key_names_the_label_column_and_a_column_the_split(tmp_path):
    write_images(tmp_path / "part_1", SPLITS["train"][0][:20])
    write_images(tmp_path / "part_2", [*SPLITS["train"][0][20:], *SPLITS["test"][0]], first=20)
    form = "{row},{back},{name},{split}"
    table = "image_id,age,dx,Split\n" + lines("train", form) + lines("test", form, first=36)
    (tmp_path / "metadata.csv").write_text(table)
    assert all(part in refusal(tmp_path) for part in ("data.label_column", "age, dx"))
    assert custom(tmp_path).for_run(0, SECOND_RULE).class_names == ["part_1", "part_2"]
    assert_holds(custom(tmp_path, label_column="dx"), GIVEN)
    assert_holds(custom(tmp_path / "metadata.csv", label_column="dx"), GIVEN)

    (tmp_path / "metadata.csv").write_text(table.replace("dx", "label"))
    assert_holds(custom(tmp_path), GIVEN)


def test_a_competitions_test_images_have_no_labels(tmp_path, said):
    write_kaggle(tmp_path).joinpath("test.csv").rename(tmp_path / "sample_submission.csv")
    splits = custom(tmp_path).splits
    assert len(splits.train) + len(splits.test) == 36
    assert "Left out, as not labelled" in said.text


def test_a_table_that_repeats_the_folders_changes_nothing(tmp_path, said):
    write_all(tmp_path)
    table = "path,label\n" + lines("train", "train/{name}/{row}.png,{label}").replace("ç", "c")
    (tmp_path / "index.csv").write_text(table)
    (tmp_path / "notes.csv").write_bytes("a,b\né,1\n".encode("utf-16"))
    data = custom(tmp_path)
    assert_holds(data, GIVEN)
    assert data.class_names == ["ant", "bee", "cat"]
    assert "WARNING" not in said.text


@pytest.mark.parametrize(
    ("more", "complaint"),
    [
        (b"98.png,ant\n99.png,ant\n", "line 38: 98.png\n  line 39: 99.png"),
        (b"0.png,bee\n", "line 38 labels"),
        (b"0.png,ant,red\n", "line 38 has more cells"),
        (b"0.png,\xe7at\n", "line 38 is not UTF-8"),
    ],
)
def test_faulty_rows_are_named(tmp_path, more, complaint):
    with (write_kaggle(tmp_path) / "train.csv").open("ab") as file:
        file.write(more)
    assert complaint in refusal(tmp_path)


def test_a_label_that_occurs_once_is_questioned(tmp_path, said):
    custom(write_kaggle(tmp_path, change=lambda text: text.replace("35.png,ç", "35.png,c"))).read()
    assert "'cat' has only one image" in said.text


def test_a_table_that_names_no_image_is_blamed(tmp_path):
    write_images(tmp_path / "images", SPLITS["train"][0])
    (tmp_path / "labels.csv").write_text("file,label\n" + lines("train"), encoding="utf-16")
    assert "CSV UTF-8" in refusal(tmp_path)


def test_nothing_ambiguous_is_guessed(tmp_path):
    write_kaggle(tmp_path, "file,age,dx\n", "{row}.png,{back},{name}")
    assert "Set data.label_column to one of: file, age, dx" in refusal(tmp_path)
    write_images(tmp_path / "train_images/more", SPLITS["val"][0])
    assert "line 2 could mean" in refusal(tmp_path, label_column="dx")


def test_labelled_images_are_read_with_a_trained_runs_classes(tmp_path):
    trained = Description(NAMES[::-1], [8, 8, 3], [0.0] * 3, [1.0] * 3)
    split = read_labelled(write_kaggle(tmp_path), trained)
    np.testing.assert_array_equal(split.images, SPLITS["test"][0])
    np.testing.assert_array_equal(split.labels, 2 - SPLITS["test"][1])


def test_a_column_of_splits_may_be_called_set(tmp_path):
    count = len(GIVEN["train"][0])
    write_images(tmp_path / "images", GIVEN["train"][0])
    write_images(tmp_path / "images", GIVEN["test"][0], count)
    form = "{row}.png,{name},{split}"
    text = "file,label,Set\n" + lines("train", form) + lines("test", form, count)
    (tmp_path / "all.csv").write_text(text, encoding="utf-8")
    assert_holds(custom(tmp_path), GIVEN)
