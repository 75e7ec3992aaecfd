"""Images with no label, however they are marked."""

import numpy as np
import pytest

from tests.data.custom.samples import SPLITS, custom, refusal, write_all
from tests.data.custom.test_label_files import lines, write_images, write_kaggle
from tests.data.custom.test_packed import write_npz, write_shard
from tests.data.files import assert_holds, coloured, write_folders

EXTRA = coloured(5, seed=3)[0]
IMAGES = np.concatenate([SPLITS["train"][0], EXTRA])
LABELS = [*SPLITS["train"][1].tolist(), *[-1] * 5]


def folder(place):
    return lambda root: write_images(write_all(root) / place, EXTRA)


def wrapped(root):
    write_all(root / "labeled")
    write_images(root / "unlabeled", EXTRA)


def shards(labels, names=None, apart=False):
    def write(root):
        write_shard(root / "train.parquet", IMAGES[: len(labels)], labels, names)
        write_shard(root / "test.parquet", *SPLITS["test"], names)
        if apart:
            write_shard(root / "unlabeled.parquet", EXTRA, [-1] * 5, names)

    return write


def table(mark):
    def write(root):
        write_images(write_kaggle(root) / "train_images", EXTRA, first=36)
        more = "".join(f"{row}.png,{mark}\n" for row in range(36, 41))
        (root / "train.csv").write_text("file,label\n" + lines("train") + more)

    return write


LAYOUTS = {
    "beside the splits": folder("Unlabeled"),
    "among the classes": folder("train/unlabelled_images"),
    "a folder called -1": folder("train/-1"),
    "beside labeled": wrapped,
    "npz, -1": lambda root: write_npz(root / "a.npz", x_train=IMAGES, y_train=LABELS),
    "npz, apart": lambda root: write_npz(root / "a.npz", x_unlabeled=EXTRA),
    "shards, -1": shards(LABELS, [*"abc"]),
    "shards, null": shards([*LABELS[:36], *[None] * 5]),
    "shards, apart": shards(LABELS[:36], [*"abc"], apart=True),
    "csv, -1": table("-1"),
    "csv, empty": table(""),
    "csv, apart": lambda root: write_images(write_kaggle(root) / "unlabeled", EXTRA),
}


@pytest.mark.parametrize("write", LAYOUTS.values(), ids=LAYOUTS)
def test_they_feed_only_the_consistency_term(tmp_path, write):
    write(tmp_path)
    data = custom(tmp_path, batch_size=41)
    assert_holds(data, {"labelled": SPLITS["train"], "train": (IMAGES, LABELS)})
    assert data.num_classes == 3
    ((batch, _),) = data.train_dataloader()
    assert batch.labels.min() == 0
    seen = {image.permute(1, 2, 0).numpy().tobytes() for image in batch.unlabelled}
    assert seen == {image.tobytes() for image in IMAGES}


def test_no_held_out_image_is_among_them(tmp_path):
    write_images(write_folders(tmp_path, SPLITS["train"]) / "unlabeled", IMAGES)
    data = custom(tmp_path, val_size=3)
    labelled = 36 - 3 - len(data.splits.test)
    assert (len(data.splits.labelled), len(data.splits.train)) == (labelled, 2 * labelled + 5)
    assert data.met_images.counts == {"heldout": 0, "test": 0}


def test_a_test_split_with_hidden_labels_is_left_out(tmp_path, said):
    write_shard(tmp_path / "train.parquet", *SPLITS["train"], [*"abc"])
    write_shard(tmp_path / "test.parquet", SPLITS["test"][0], [-1] * 6, [*"abc"])
    assert sum(custom(tmp_path).official_sizes) == 36
    assert "no labels to score" in said.text


def test_a_split_to_score_needs_all_its_labels(tmp_path):
    message = refusal(write_npz(tmp_path / "a.npz", y_val=[0, 1, 2] * 2 + [0, 1, -1]))
    assert all(part in message for part in ("x_val[8]", "training split"))


def test_minus_one_against_plus_one_is_two_classes(tmp_path, said):
    np.savez(tmp_path / "a.npz", x=IMAGES[:40], y=[-1, 1] * 20)
    assert custom(tmp_path).class_names == ["-1", "1"]
    assert "-1 is read as a class" in said.text
