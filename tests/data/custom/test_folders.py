import os
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lit_alt.data import memory
from lit_alt.data.custom import decoding
from lit_alt.data.rules import SECOND_RULE
from lit_alt.errors import InputError
from tests.data.custom.samples import SPLITS, custom, refusal, write_all
from tests.data.files import assert_holds, coloured, png, write_folders


def test_given_splits(tmp_path):
    data = custom(write_all(tmp_path, SPLITS))
    assert_holds(data, SPLITS)
    assert data.splits.heldout is data.splits.val
    assert (data.class_names, data.num_classes, data.in_channels) == (["ant", "bee", "cat"], 3, 3)
    assert "val_size" in refusal(tmp_path, val_size=3)


@pytest.mark.parametrize("settings", [{}, {"val_size": 9}, {"train_size": 6}])
def test_normalisation_is_of_the_images_trained_on(tmp_path, settings):
    data = custom(write_folders(tmp_path, SPLITS["train"]), **settings)
    pixels = data.splits.train.images.numpy().reshape(-1, 3)
    assert data.preprocessing.mean == pytest.approx(pixels.mean(axis=0))
    assert data.preprocessing.std == pytest.approx(pixels.std(axis=0))


def test_only_training_images_decide_the_channels(tmp_path):
    images, labels = SPLITS["train"]
    write_folders(write_all(tmp_path, ["test"]) / "train", (images[..., 0], labels))
    luma = SPLITS["test"][0] @ np.array([0.299, 0.587, 0.114])
    np.testing.assert_allclose(custom(tmp_path).splits.test.images[..., 0], luma, atol=0.51)

    (tmp_path / "train/cat/35.png").write_bytes(png(images[35]))
    expected = np.concatenate([images[:35, :, :, :1].repeat(3, axis=-1), images[35:]])
    np.testing.assert_array_equal(custom(tmp_path).splits.train.images, expected)


def test_a_constant_channel_is_not_divided_by_zero(tmp_path):
    images, labels = SPLITS["train"]
    data = custom(write_folders(tmp_path, (images * np.uint8([1, 1, 0]), labels)))
    assert data.preprocessing.std[2] == 1


def test_a_messy_copy_is_the_same_data(tmp_path, monkeypatch, said):
    root = tmp_path / ".hidden parent"
    places = {
        "train": ("Train/train", ["Ánt", "bee", "Cat"]),
        "val": ("Validation", [unicodedata.normalize("NFD", "Ánt"), "BEE", "cat"]),
        "test": ("TEST", ["ánt", "bee ", "Cat"]),
    }
    forms = [("PNG", ".PNG"), ("BMP", ".bmp"), ("TIFF", ".Tif"), ("PNG", ".jpg"), ("PNG", "")]
    stems = ["café ", "CAFE\N{COMBINING ACUTE ACCENT} ", "cafe 0"]
    for split, (place, names) in places.items():
        for row, (pixels, label) in enumerate(zip(*SPLITS[split], strict=True)):
            folder = root / "unpacked" / place / names[label] / ("more" if row == 35 else "")
            folder.mkdir(parents=True, exist_ok=True)
            form, suffix = forms[row % 5]
            image = Image.fromarray(pixels).convert("RGBA" if form == "PNG" else "RGB")
            image.save(folder / f"{stems[row % 3]}{row}{suffix}", form)
    stray = png(SPLITS["test"][0][0])
    for folder in [root, *(path for path in root.rglob("*") if path.is_dir())]:
        for name in ".DS_Store", "._1.png", "Thumbs.db", "Desktop.ini", "1.png~", "1.png.bak":
            (folder / name).write_bytes(stray)
        for name in "__MACOSX", ".ipynb_checkpoints", ".git", "@eaDir", "$RECYCLE.BIN":
            (folder / name).mkdir()
            (folder / name / "1.png").write_bytes(stray)
    (root / "unpacked/TEST/Cat/loop").symlink_to(root / "unpacked/TEST")
    listed = Path.iterdir
    monkeypatch.setattr(Path, "iterdir", lambda path: sorted(listed(path), reverse=True))

    data = custom(root)
    assert_holds(data, SPLITS)
    assert data.class_names == ["Ánt", "bee", "Cat"]
    assert "WARNING" not in said.text


def test_threads_keep_the_order(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "THREADS_FROM_S", -1)
    monkeypatch.setattr(decoding, "PICTURES_A_TASK", 5)
    assert_holds(custom(write_all(tmp_path, SPLITS)), SPLITS)


def test_mixed_sizes(tmp_path):
    for name, size, level in ("a/1", (3, 90), 10), ("a/2", (70, 9), 10), ("b/1", (1, 1), 99):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("L", size, level).save(tmp_path / f"{name}.png")
    train = custom(tmp_path, image_size=16).splits.train
    np.testing.assert_array_equal(train.images, [np.full((16, 16, 1), v) for v in (10, 99)])


def test_the_second_rules_split_is_stratified_and_the_same_for_every_seed(tmp_path):
    images, _ = coloured(43)
    write_folders(tmp_path, (images, np.repeat([0, 1, 2, 3], [30, 10, 2, 1])), "abcd")
    data = custom(tmp_path).for_run(0, SECOND_RULE)
    train, test = data.splits.train, data.splits.test
    assert train.labels.bincount().tolist() == [24, 8, 1, 1]
    assert test.labels.bincount().tolist() == [6, 2, 1]
    both = [image.numpy().tobytes() for image in (*train.images, *test.images)]
    assert sorted(both) == sorted(image.tobytes() for image in images)
    assert custom(tmp_path).for_run(7, SECOND_RULE).checksums == data.checksums
    assert (
        len(custom(tmp_path, test_fraction=0.5).for_run(0, SECOND_RULE).splits.test) == 15 + 5 + 1
    )


def test_a_val_folder_is_never_the_test_split(tmp_path):
    data = custom(write_all(tmp_path, ["train", "val"]))
    assert_holds(data, {"val": SPLITS["val"]})
    assert len(data.splits.train) + len(data.splits.test) == 36


@pytest.mark.parametrize(
    "names", [["bus", "car", "train"], ["invalid", "unsure", "valid"], ["2", "9", "10"], "Aab"]
)
def test_class_names_and_their_order(tmp_path, names):
    write_folders(tmp_path, SPLITS["train"], names)
    if len([*tmp_path.iterdir()]) < 3:
        pytest.skip("needs a file system that tells A from a")
    assert custom(tmp_path).class_names == [*names]


def test_what_is_left_out_is_named(tmp_path, said):
    write_all(tmp_path)
    write_folders(tmp_path / "extra", SPLITS["test"])
    (tmp_path / "train/loose.png").write_bytes(png(SPLITS["test"][0][0]))
    (tmp_path / "test/ant/scan.dcm").write_text("?")
    assert_holds(custom(tmp_path), {split: SPLITS[split] for split in ("train", "test")})
    assert all(name in said.text for name in ("extra", "loose.png", "scan.dcm"))


DAMAGE = {
    "empty": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:150]),
    "one wrong byte": lambda path: path.write_bytes(
        (data := path.read_bytes())[:-30] + bytes([data[-30] ^ 1]) + data[-29:]
    ),
    "broken link": lambda path: path.unlink() or path.symlink_to("nowhere"),
    "pipe": lambda path: path.unlink() or os.mkfifo(path),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_corrupt_images_are_named(tmp_path, damage):
    paths = [write_all(tmp_path) / "train" / name for name in ("ant/3.png", "cat/30.png")]
    for path in paths:
        damage(path)
    assert all(str(path) in refusal(tmp_path) for path in paths)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda root: (root / "train/dog/.ipynb_checkpoints").mkdir(parents=True), "class dog"),
        (lambda root: (root / "test/cat").rename(root / "test/dog"), "class dog is in"),
        (lambda root: shutil.copytree(root / "test", root / "Testing"), "both the test split"),
        (lambda root: shutil.rmtree(root / "train"), "no train split"),
        (lambda root: (root / "val").mkdir(), "val has no class folders"),
        (lambda root: (root / "train/ant/photo.HEIC").write_text("?"), "photo.HEIC"),
        (
            lambda root: [shutil.rmtree(root / "train" / n) for n in ("ant", "bee")],
            "only the class",
        ),
        (lambda root: [p.rename(root / p.name) for p in root.glob("train/*")], "no class folders"),
        (shutil.rmtree, "There is no"),
    ],
)
def test_mistakes_in_the_layout(tmp_path, change, complaint):
    change(write_all(tmp_path / "data"))
    assert complaint in refusal(tmp_path / "data")


def test_splits_are_never_taken_for_classes(tmp_path):
    flat = write_folders(tmp_path / "flat", SPLITS["train"], ["train", "test", "other"])
    assert "no class folders" in refusal(flat)
    mixed = write_folders(write_all(tmp_path / "mixed", ["test"]), SPLITS["train"])
    assert "split among class folders" in refusal(mixed)


def test_too_much_data_is_refused_before_any_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "pixels_of", lambda *_: pytest.fail("decoded"))
    message = refusal(write_all(tmp_path), image_size=1_000_000)
    assert all(part in message for part in ("42 images", "126,000.0 GB", "free", "image_size"))


@pytest.mark.parametrize(
    ("group", "folder", "limit", "usage"),
    [
        ("0::/job/step", "job", "memory.max", "anon"),
        ("4:memory:/docker/1f", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_cgroups_limit_counts(tmp_path, monkeypatch, group, folder, limit, usage):
    files = {
        "proc/meminfo": "MemTotal: 9000000 kB\nMemAvailable: 8000000 kB\n",
        "proc/self/cgroup": f"1:cpu:/\n{group}\n",
        "cgroup/job/step/memory.max": "max\n",
        f"cgroup/{folder}/{limit}": "3000000\n",
        f"cgroup/{folder}/memory.stat": f"file 900000\n{usage} 2000000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "PROC", tmp_path / "proc")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path / "cgroup")
    # Grey images of this size would fit.
    message = refusal(write_all(tmp_path / "data"), image_size=64)
    assert "1.0 MB is free under the cgroup's limit of 3.0 MB" in message
    assert len(custom(tmp_path / "data", image_size=32).splits.train) == 36


def test_an_image_size_past_the_limit_is_refused_before_any_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "pixels_of", lambda *_: pytest.fail("decoded"))
    assert "data.image_size must be between 8 and 768" in refusal(
        write_all(tmp_path), image_size=1024
    )


def test_one_attempt_names_the_unreadable_files_of_every_split(tmp_path):
    write_all(tmp_path, SPLITS)
    paths = [tmp_path / split / f"ant/empty{n}.jpg" for split in SPLITS for n in range(4)]
    for path in paths:
        path.touch()
    message = refusal(tmp_path)
    assert all(str(path) in message for path in paths)


@pytest.mark.parametrize(
    "places",
    [
        ("seg_train/seg_train", "seg_val", "seg_test/seg_test"),
        ("train2017", "val2017", "test2017"),
        ("BirdsTrain", "BirdsValid", "BirdsTest"),
        ("my training photos", "dev-1", "final test"),
    ],
)
def test_splits_with_longer_names(tmp_path, said, places):
    for place, split in zip(places, SPLITS.values(), strict=True):
        write_folders(tmp_path / place, split)
    write_folders(tmp_path / "seg_pred", SPLITS["test"], ["seg_pred"] * 3)
    assert_holds(custom(tmp_path), SPLITS)
    assert "seg_pred" in said.text


def test_classes_may_have_the_word_of_a_split_in_their_names(tmp_path, said):
    names = ["bullet_train", "cat", "test_tube"]
    assert custom(write_folders(tmp_path, SPLITS["train"], names)).class_names == names
    assert "WARNING" not in said.text


@pytest.mark.parametrize("name", ["Images", "annotations", "validation", "test_images"])
def test_a_folder_that_is_plainly_no_class_is_refused(tmp_path, name):
    assert name in refusal(write_folders(tmp_path, SPLITS["train"], ["ant", "bee", name]))


def test_a_second_copy_inside_the_data_is_no_class(tmp_path):
    write_folders(write_folders(tmp_path, SPLITS["train"]) / "insects", SPLITS["train"])
    assert "holds the class folders again" in refusal(tmp_path)


@pytest.mark.parametrize("name", ["test", "masks", "Output", "backup"])
def test_a_doubtful_class_is_refused_until_data_classes_names_it(tmp_path, name):
    write_folders(tmp_path, SPLITS["train"], ["ant", "bee", name])
    assert all(part in refusal(tmp_path) for part in (name, "data.classes"))
    assert "not in data.classes" in refusal(tmp_path, classes=["ant", "bee"])
    assert custom(tmp_path, classes=[name, "ant", "bee"]).class_names == [name, "ant", "bee"]
    assert name in custom(tmp_path).for_run(0, SECOND_RULE).class_names


@pytest.mark.parametrize("inner", [["ant", "bee", "cat"], ["train", "val", "test"]])
def test_classes_with_the_same_subfolders_are_in_doubt(tmp_path, inner):
    for name, split in ("learn", "train"), ("score", "val"):
        write_folders(tmp_path / name, SPLITS[split], inner)
    assert "data.classes" in refusal(tmp_path)
    assert custom(tmp_path, classes=["learn", "score"]).num_classes == 2


def test_data_classes_gives_the_order_and_overrides_the_names_of_splits(tmp_path):
    write_folders(tmp_path, SPLITS["train"], ["train", "test", "unlabeled"])
    data = custom(tmp_path, classes=["unlabeled", "train", "test"])
    train = data.splits.train
    assert [name.partition("/")[0] for name in data.file_names("train")] == [
        data.class_names[label] for label in train.labels
    ]
    assert "no images of the class dog" in refusal(tmp_path, classes=[*data.class_names, "dog"])
    assert "twice" in refusal(tmp_path, classes=["train", "train"])


def test_a_head_from_elsewhere_needs_the_order_where_plain_sorting_differs(tmp_path):
    write_folders(tmp_path / "numbers", SPLITS["train"], ["1", "2", "10"])
    with pytest.raises(InputError, match=r'data\.classes.*\["1", "10", "2"\]'):
        custom(tmp_path / "numbers").check_class_order()
    custom(tmp_path / "numbers", classes=[1, 10, 2]).check_class_order()
    custom(write_folders(tmp_path / "names", SPLITS["train"])).check_class_order()


@pytest.mark.parametrize("names", [("fold1", "fold2"), ("trn", "tst"), ("segtrain", "seg_eval")])
def test_splits_with_unknown_names_are_refused(tmp_path, names):
    for name in names:
        write_folders(tmp_path / name, SPLITS["train"])
    assert "are no classes" in refusal(tmp_path)


@pytest.mark.parametrize("name", ["unlabeled_pool", "Unlabelled2", "no_label"])
def test_other_names_for_unlabelled_images(tmp_path, name):
    data = custom(write_folders(tmp_path, SPLITS["train"], ["ant", "bee", name]))
    assert data.class_names == ["ant", "bee"]
    assert len(data.splits.train) > len(data.splits.labelled)
