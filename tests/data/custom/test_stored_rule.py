"""Runs that version 0.1 made, which separated copies and misread some data."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import lit_alt
from lit_alt.data.rules import FIRST_RULE
from lit_alt.errors import InputError
from tests.data.custom.samples import SPLITS, custom, write_all
from tests.data.custom.test_label_files import lines, write_images
from tests.data.custom.test_own_images import CUSTOM, run
from tests.data.files import write_folders
from tests.helpers import assert_same_run, error_of, result_of

TWICE = tuple(np.concatenate([array, array]) for array in SPLITS["train"])
# What version 0.1 gave for TWICE, with val_size 12 and the seed 0.
RELEASED = {"train": "6d706fdfe471ad5d", "test": "9ddc36a73d8fffcb", "val": "00c6ba57fe56f952"}


def forget_rule(folder):
    path = Path(folder, "checkpoints/last.ckpt")
    checkpoint = torch.load(path, weights_only=True)
    del checkpoint["split_rule"]
    torch.save(checkpoint, path)
    if (path := Path(folder, "result.json")).exists():
        result = json.loads(path.read_text())
        del result["split_rule"]
        path.write_text(json.dumps(result))


def test_a_stored_run_keeps_its_split_and_a_new_one_keeps_copies_together(monkeypatch, capsys):
    write_folders(Path("data"), TWICE)
    flags = "--trainer.max_epochs=2", "--trainer.callbacks=tests.plugins.Interrupt"
    fit = [*CUSTOM, "--data.root=data", "--data.val_size=12", *flags]
    with monkeypatch.context() as patch:
        patch.setattr("lit_alt.training.build.CURRENT_RULE", FIRST_RULE)
        run(*fit, "--run_dir=whole")
        assert "data/ant/" in Path("whole/copies.txt").read_text()
        patch.setenv("STOP_AT_STEP", "2")
        with pytest.raises(InterruptedError):
            run(*fit, "--run_dir=resumed")
    for folder in "whole", "resumed":
        forget_rule(folder)
        run(*fit, f"--run_dir={folder}")
    assert_same_run("whole", "resumed")
    result = result_of("resumed")
    assert (result["checksums"], result["split_rule"]) == (RELEASED, 1)
    assert result["copies"]["test"] > 0
    stored = lit_alt.load_run("whole")
    assert stored.validate()["heldout/loss"] == pytest.approx(result["heldout/loss"], rel=1e-5)
    assert stored.test()["test/loss"] == pytest.approx(result["test/loss"], rel=1e-5)

    run(*fit, "--run_dir=new")
    assert result_of("new")["copies"] == {"heldout": 0, "test": 0}

    shutil.copytree("data/ant", "data/unlabeled")
    assert "unlabeled for a class" in error_of(capsys, [*fit, "--run_dir=whole"])


def splits_as_classes(root):
    for split in "train", "test":
        write_folders(root / f"seg_{split}", SPLITS[split])


def parts_as_classes(root):
    write_images(root / "part_1", SPLITS["train"][0][:18])
    write_images(root / "part_2", SPLITS["train"][0][18:], first=18)
    (root / "labels.csv").write_text("file,label\n" + lines("train"))


@pytest.mark.parametrize(
    ("write", "correction"),
    [
        (splits_as_classes, "seg_train for classes"),
        (parts_as_classes, "not the labels in"),
        (lambda root: np.savez(root / "a", x=TWICE[0], y=[0, 1, -1] * 24), "took -1 for a class"),
    ],
)
def test_a_run_on_misread_data_is_told_what_was_corrected(tmp_path, write, correction):
    write(tmp_path)
    with pytest.raises(InputError, match=correction):
        custom(tmp_path).for_run(0, FIRST_RULE).read()


def test_a_stored_run_still_leaves_out_the_unlabelled_folder_beside_its_splits(tmp_path):
    before = custom(write_all(tmp_path)).checksums
    write_images(tmp_path / "unlabeled", SPLITS["val"][0])
    assert custom(tmp_path).for_run(0, FIRST_RULE).checksums == before != custom(tmp_path).checksums
