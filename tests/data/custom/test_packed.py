""".npz files and Parquet shards."""

import io
import json
import os
import zipfile
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lit_alt.data import CIFAR10, CIFAR100, memory
from lit_alt.data.custom import read_labelled
from lit_alt.data.custom.layouts import list_data
from lit_alt.data.custom.listing import Choices
from lit_alt.data.description import Description
from lit_alt.errors import InputError
from tests.data.custom.samples import SPLITS, custom, refusal
from tests.data.files import assert_holds, png, write_parquet


def write_npz(path, x=lambda images: images, y=lambda labels: labels, **changes):
    arrays = {}
    for split, (images, labels) in SPLITS.items():
        arrays |= {f"x_{split}": x(images), f"y_{split}": y(labels)}
    np.savez(path, **{key: value for key, value in (arrays | changes).items() if value is not None})
    return path


def write_shard(path, images, labels, names=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pa.table({"id": range(len(labels)), "Image": [*map(png, images)], "label": labels})
    info = {"info": {"features": {"label": {"names": names}}}}
    pq.write_table(table.replace_schema_metadata({"huggingface": json.dumps(info)}), path)


@pytest.mark.parametrize(
    "x",
    [
        lambda images: images,
        lambda images: images.transpose(0, 3, 1, 2),
        lambda images: images / np.float32(255),
        lambda images: (images / 255).astype(np.float16),
        lambda images: images.astype(np.float64),
        lambda images: images.astype(np.int64),
        lambda images: images.astype(np.uint16) * 257,
    ],
)
def test_pixel_layouts_and_ranges(tmp_path, x):
    write_npz(tmp_path / "data.npz", x=x)
    assert_holds(custom(tmp_path), SPLITS)


@pytest.mark.parametrize("shape", [(-1, 8, 8), (-1, 8, 8, 1), (-1, 1, 8, 8)])
def test_grey_arrays(tmp_path, shape):
    data = custom(write_npz(tmp_path / "a.npz", x=lambda images: images[..., 0].reshape(shape)))
    assert_holds(data, {split: (x[..., :1], y) for split, (x, y) in SPLITS.items()})


@pytest.mark.parametrize(
    ("y", "names"),
    [
        (lambda labels: labels[:, None], "012"),
        (lambda labels: labels.astype(float), "012"),
        (lambda labels: np.eye(3)[labels], "012"),
        (lambda labels: np.array([-1, 9, 10])[labels], ["-1", "9", "10"]),
        (lambda labels: np.array(["ant", "Bee", "çat"])[labels], ["ant", "Bee", "çat"]),
        (lambda labels: np.array([b"a", b"b", b"c"])[labels], "abc"),
    ],
)
def test_label_forms(tmp_path, y, names):
    data = custom(write_npz(tmp_path / "a.npz", y=y))
    assert_holds(data, SPLITS)
    assert data.class_names == [*names]


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"y_test": None}, "no y_test"),
        ({"y_test": np.arange(6)}, "class 3, 4, 5 is in y_test"),
        ({"y_test": np.zeros(5)}, "6 images, and y_test 5 labels"),
        ({"y_test": np.full(6, 0.5)}, "row 0 is 0.5"),
        ({"y_test": np.ones((6, 3))}, "one-hot"),
        ({"x_test": np.zeros((6, 64))}, "shape (6, 64)"),
        ({"x_test": np.full((6, 8, 8), -1.0)}, "normalised"),
        ({"x_test": np.full((6, 8, 8), 1.02)}, "1.02"),
        ({"x_test": np.full((6, 8, 8), np.nan)}, "nan"),
    ],
)
def test_unusable_arrays(tmp_path, changes, complaint):
    assert complaint in refusal(write_npz(tmp_path / "a.npz", **changes))


def test_an_npz_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path = write_npz(tmp_path / "a.npz", y_train=np.array([MakesAFolder()] * 36))
    assert "y_train" in refusal(path)
    assert not (tmp_path / "ran").exists()


def test_a_compressed_npz_is_measured_unpacked(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "a.npz", x=np.zeros((4, 500, 500)), y=np.arange(4) % 2)
    monkeypatch.setattr(memory, "free_memory", lambda: (1e6, "here"))
    assert "needs 8.0 MB" in refusal(tmp_path)


@pytest.mark.parametrize("name", ["a.npz", "train.parquet", "photos.zip"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_text("<html>")
    assert name in refusal(tmp_path / name)


def test_two_data_sets_are_not_chosen_between(tmp_path):
    write_npz(tmp_path / "a.npz"), write_npz(tmp_path / "b.npz")
    assert "b.npz" in refusal(tmp_path)


@pytest.mark.parametrize("columns", [("img", "label"), ("image", "fine_label")])
def test_shards(tmp_path, columns):
    named = {"validation" if split == "val" else split: SPLITS[split] for split in SPLITS}
    write_parquet(tmp_path / "data", named, columns, shards=3)
    (tmp_path / "data/._train-00000-of-00003.parquet").write_text("litter")
    assert_holds(custom(tmp_path), SPLITS)


def test_each_shard_names_its_own_classes(tmp_path, said):
    (images, labels), (test_images, test_labels) = SPLITS["train"], SPLITS["test"]
    write_shard(tmp_path / "train/0.parquet", images, labels + 1, ["unused", "z", "y", "x"])
    write_shard(tmp_path / "test/0.parquet", test_images, 2 - test_labels, ["x", "y", "z"])
    data = custom(tmp_path)
    assert_holds(data, {"train": SPLITS["train"], "test": SPLITS["test"]})
    assert data.class_names == ["z", "y", "x"]
    assert "unused" in said.text


def test_classes_that_share_a_name_stay_apart(tmp_path):
    write_shard(tmp_path / "all.parquet", *SPLITS["train"], ["crane", "ant", "crane"])
    assert custom(tmp_path).class_names == ["crane (0)", "ant", "crane (2)"]


@pytest.mark.parametrize(
    ("labels", "names", "complaint"),
    [
        ([0, -1] * 3, [*"012"], "row 1"),
        ([3] * 6, [*"012"], "row 0 is 3"),
        ([0, None] * 3, None, "row 1"),
        ([7] * 6, None, "class 7"),
    ],
)
def test_unusable_test_labels(tmp_path, labels, names, complaint):
    write_shard(tmp_path / "train.parquet", *SPLITS["train"], names)
    write_shard(tmp_path / "test.parquet", SPLITS["test"][0], labels, names)
    assert complaint in refusal(tmp_path)


def test_a_corrupt_row_is_named(tmp_path):
    cells = [png(SPLITS["train"][0][0])] * 3 + [b"?"]
    pq.write_table(pa.table({"image": cells, "label": [*"abab"]}), tmp_path / "train.parquet")
    assert f"row 3 of {tmp_path / 'train.parquet'}" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("benchmark", "folder"), [(CIFAR10, "cifar10-subset"), (CIFAR100, "cifar100")]
)
def test_real_cifar_has_the_benchmarks_class_names(shared, benchmark, folder):
    listings = list_data(shared / "data" / folder, Choices())
    assert tuple(listings["train"].classes) == benchmark.class_names


def test_a_header_that_claims_more_than_the_file_holds(tmp_path):
    header = io.BytesIO()
    claim = {"descr": "|u1", "fortran_order": False, "shape": (10**6, 1024, 1024)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(write_npz(tmp_path / "a.npz", x_train=None), "a") as archive:
        archive.writestr("x_train.npy", header.getvalue())
    assert "Cannot read" in refusal(tmp_path)


def test_a_key_names_the_label_column(tmp_path):
    for split, (images, labels) in SPLITS.items():
        columns = {"image": [*map(png, images)], "age": labels[::-1], "DX": labels}
        pq.write_table(pa.table(columns), tmp_path / f"{split}.parquet")
    assert "Set data.label_column to one of: age, DX" in refusal(tmp_path)
    assert "one of: age, DX" in refusal(tmp_path, label_column="cls")
    assert_holds(custom(tmp_path, label_column="dx"), SPLITS)


CIFAR_RUN = Description(list(CIFAR10.class_names), [8, 8, 3], [0.0] * 3, [1.0] * 3)


@pytest.mark.parametrize(
    ("images", "labels"),
    [("fog", "labels"), ("cifar10.1_v6_data", "cifar10.1_v6_labels"), ("X_test", "y_test")],
)
def test_a_pair_of_npy_files_with_numbered_labels_is_scored_for_a_cifar_run(
    tmp_path, images, labels
):
    pixels, numbers = SPLITS["test"][0], np.uint8([9, 0, 3, 3, 1, 7])
    np.save(tmp_path / f"{images}.npy", pixels)
    with pytest.raises(InputError, match=r"labels\.npy"):
        read_labelled(tmp_path, CIFAR_RUN)
    np.save(tmp_path / f"{labels}.npy", numbers)
    for place in tmp_path, tmp_path / f"{images}.npy":
        split = read_labelled(place, CIFAR_RUN)
        np.testing.assert_array_equal(split.images, pixels)
        np.testing.assert_array_equal(split.labels, numbers)

    np.save(tmp_path / "more_test.npy" if images == "X_test" else tmp_path / "snow.npy", pixels)
    with pytest.raises(InputError, match="Name that one"):
        read_labelled(tmp_path, CIFAR_RUN)


def test_numbers_stand_for_names_only_where_their_order_is_known(tmp_path):
    path = write_npz(tmp_path / "a.npz")
    with pytest.raises(InputError, match="class 0, 1, 2 is in"):
        read_labelled(path, replace(CIFAR_RUN, class_names=["ant", "bee", "cat"]))
    named = custom(path, classes=["cat", "ant", "bee"])
    assert_holds(named, SPLITS)
    with pytest.raises(InputError, match="class 10 is in"):
        read_labelled(write_npz(path, y_test=np.arange(5, 11)), CIFAR_RUN)


def test_a_shards_other_columns_are_not_passed_over(tmp_path):
    images, labels = SPLITS["train"]
    columns = {"image": list(map(png, images)), "label": labels, "patient": np.arange(36) // 3}
    pq.write_table(pa.table(columns | {"split": ["train", "test"] * 18}), tmp_path / "all.parquet")
    assert "column split" in refusal(tmp_path)
    assert "data.group_column to patient" in refusal(tmp_path, split_column="none")
    splits = custom(tmp_path, split_column="none", group_column="patient").splits
    assert set(splits.test.groups.unique(return_counts=True)[1].tolist()) == {3}
