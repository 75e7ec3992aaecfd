import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from lit_alt.cli import main
from lit_alt.data import CIFAR10, Digits
from lit_alt.models import WideResNet
from lit_alt.reporting.spreadsheet import as_text
from tests.data.custom.samples import custom
from tests.data.files import coloured, png, samples, write_folders, write_parquet
from tests.helpers import (
    EXPERIMENTS,
    assert_same_run,
    error_of,
    printed_metrics,
    result_of,
    weights_of,
)

NAMES = ["007", "=1+1", 'crème, "brûlée"']
CELLS = ["'007", "'=1+1", 'crème, "brûlée"']
TRAIN, TEST = coloured(60), coloured(9, seed=1, size=20)
SMALL = [
    "--model.backbone.depth=10",
    "--model.backbone.width=1",
    "--trainer.max_epochs=1",
    "--trainer.accelerator=cpu",
    "--trainer.logger=false",
    "--bounds.every_n_epochs=0",
]
CUSTOM = ["fit", f"--config={EXPERIMENTS / 'custom.yaml'}", *SMALL, "--data.image_size=8"]


def run(*arguments):
    assert main(list(map(str, arguments))) == 0


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_unlabelled(folder, images):
    folder.mkdir(parents=True)
    for row, pixels in enumerate(images):
        (folder / f"{row}.png").write_bytes(png(pixels))
    return folder


@pytest.fixture(scope="module")
def trained(offline, tmp_path_factory):
    """A run whose data is gone."""
    home = tmp_path_factory.mktemp("own_images")
    write_folders(home / "data/train", TRAIN, NAMES)
    write_folders(home / "data/test", TEST, NAMES)
    flags = "--data.batch_size=12", "--trainer.max_epochs=4"
    run(*CUSTOM, *flags, f"--data.root={home / 'data'}", f"--run_dir={home / 'run'}")
    shutil.rmtree(home / "data")
    return home / "run"


def test_the_run_keeps_its_classes_and_normalisation(trained):
    result, pixels = result_of(trained), TRAIN[0].reshape(-1, 3)
    assert (result["test/error"], result["subset"], result["format_version"]) == (0, False, 1)
    assert result["data"] == {
        "num_classes": 3,
        "class_names": NAMES,
        "image_shape": [8, 8, 3],
        "mean": pytest.approx(pixels.mean(axis=0)),
        "std": pytest.approx(pixels.std(axis=0)),
    }
    assert (
        torch.load(trained / "checkpoints/last.ckpt", weights_only=True)["data"] == result["data"]
    )


@pytest.mark.parametrize("flag", ["--images", "--data.root"])
def test_predict_labels_a_folder(trained, tmp_path, capsys, flag):
    files = ["007.png", "-1.png", "=a.png", "@b.png", 'a, "b".png', "c\nd.png", "é.png", "sub/1e5"]
    cells = ["007.png", "'-1.png", "'=a.png", "'@b.png", *files[4:]]
    (tmp_path / "new/sub").mkdir(parents=True)
    (tmp_path / "new/._007.png").write_text("litter")
    for name, pixels in zip(files, TEST[0], strict=False):
        (tmp_path / "new" / name).write_bytes(png(pixels))
    run("predict", "--run_dir", trained, flag, "new", "--out=labels.csv")
    assert "warning" not in capsys.readouterr().err

    network = WideResNet(10, 1, 3).eval()
    network.load_state_dict(
        {k.removeprefix("backbone."): v for k, v in weights_of(trained).items()}
    )
    small = np.stack([Image.fromarray(x).resize((8, 8), Image.Resampling.BICUBIC) for x in TEST[0]])
    inputs = (small - TRAIN[0].mean(axis=(0, 1, 2))) / TRAIN[0].std(axis=(0, 1, 2))
    expected = network(torch.tensor(inputs).float().permute(0, 3, 1, 2)).softmax(dim=1).amax(dim=1)
    rows = table("labels.csv")
    assert [row["file"] for row in rows] == cells
    assert [row["prediction"] for row in rows] == [CELLS[label] for label in TEST[1][:8]]
    confidences = [float(row["confidence"]) for row in rows]
    assert confidences == pytest.approx(expected[:8].tolist(), abs=1e-5)
    assert Path("labels.csv").read_bytes().startswith(b"\xef\xbb\xbffile,")


@pytest.mark.parametrize(
    "name",
    [
        *("=A1", "+1", "-x", "@SUM(1)", "\t=1", " =1", "\N{FULLWIDTH EQUALS SIGN}1", "=a.png"),
        *("007", "1e5", "3-4", "1/2", "12:30", "5%", "$5", "(1)", ".5", "1 Okt", "#N/A", "'a"),
        *("TRUE", "false", "SEPT2", "Mar-1", "May 2020"),
    ],
)
def test_names_that_a_spreadsheet_would_change(name):
    assert as_text(name) == f"'{name}"


@pytest.mark.parametrize("name", ["cat", "maple_tree", "mayfly", "é", "猫", "3-4.JPG", "0/1.png"])
def test_names_that_it_would_not(name):
    assert as_text(name) == name


def test_a_test_folder_alone_is_read_with_the_runs_classes(trained, tmp_path, capsys):
    write_folders(tmp_path / "moved/test", TEST, NAMES)
    run("test", "--run_dir", trained, "--data.root=moved")
    loss = printed_metrics(capsys.readouterr().out)["test/loss"]
    assert loss == pytest.approx(result_of(trained)["test/loss"], rel=1e-5)

    shutil.rmtree(tmp_path / "moved/test" / NAMES[0])
    run("predict", "--run_dir", trained, "--data.root=moved", "--out=labels.csv")
    pairs = [row["label"] + row["prediction"] for row in table("labels.csv")]
    assert pairs == ["11"] * 3 + ["22"] * 3


def test_a_seeded_split_is_trusted_only_on_the_runs_own_data(tmp_path, capsys):
    root = write_folders(tmp_path / "data", TRAIN)
    run(*CUSTOM, "--data.root=data", "--run_dir=run")
    result = result_of("run")
    trained_on, tested = result["sizes"]["train"], result["test/count"]
    assert (trained_on + tested, result["subset"]) == (60, False)
    root.rename("moved")
    for command, key in ("test", "test/loss"), ("validate", "heldout/loss"):
        capsys.readouterr()
        run(command, "--run_dir=run", "--data.root=moved")
        assert printed_metrics(capsys.readouterr().out)[key] == pytest.approx(result[key], rel=1e-5)
    run("analyze", "run", "--data.root=moved", "--bounds.variation_images=2")
    assert f"{trained_on} training and {tested} held-out images" in capsys.readouterr().out

    Path("moved", custom("moved").file_names("train")[0]).unlink()
    assert "trained on" in error_of(capsys, ["test", "--run_dir=run", "--data.root=moved"])
    assert "not those" in error_of(capsys, ["validate", "--run_dir=run", "--data.root=moved"])
    run("predict", "--run_dir=run", "--data.root=moved")
    assert len(table("run/predictions.csv")) == 59


@pytest.mark.parametrize("older", [False, True])
def test_a_folder_gets_the_test_splits_predictions(finished_run, tmp_path, older):
    copy = shutil.copytree(finished_run, tmp_path / "copy")
    if older:
        checkpoint = torch.load(copy / "checkpoints/last.ckpt", weights_only=True)
        del checkpoint["data"]
        torch.save(checkpoint, copy / "checkpoints/last.ckpt")
    write_unlabelled(tmp_path / "new", Digits().splits.test.images[..., 0].numpy())
    run("predict", "--run_dir", copy)
    run("predict", "--run_dir", copy, "--data.root=new", "--out=files.csv")
    files = table("files.csv")
    assert len(files) == 360
    for row in table(copy / "predictions.csv"):
        same = files[int(row["index"])]
        assert same["prediction"] == row["prediction"]
        assert float(same["confidence"]) == pytest.approx(float(row["confidence"]), abs=1e-5)


def test_a_cifar_run_names_its_classes_and_downloads_nothing(tmp_path):
    write_parquet(tmp_path / "data", samples())
    run("fit", f"--config={EXPERIMENTS / 'cifar10_standard.yaml'}", *SMALL, "--run_dir=run")
    run("predict", "--run_dir=run")
    expected = [CIFAR10.class_names[int(row["prediction"])] for row in table("run/predictions.csv")]
    shutil.rmtree(tmp_path / "data")
    folder = write_unlabelled(tmp_path / "new", samples()["test"][0])
    run("predict", "--run_dir=run", "--data.root=new")
    assert [row["prediction"] for row in table("run/predictions.csv")] == expected
    assert len([*folder.iterdir()]) == 10


def test_an_interrupted_run_resumes_unless_its_val_images_changed(tmp_path, monkeypatch, capsys):
    for split, images in ("train", TRAIN), ("val", TEST):
        write_folders(tmp_path / "data" / split, images)
    flags = "--trainer.max_epochs=2", "--trainer.callbacks=tests.plugins.Interrupt"
    fit = [*CUSTOM, "--data.root=data", *flags]
    run(*fit, "--run_dir=whole")
    with monkeypatch.context() as patch:
        patch.setenv("STOP_AT_STEP", "2")
        with pytest.raises(InterruptedError):
            run(*fit, "--run_dir=resumed")
    run(*fit, "--run_dir=resumed")
    assert_same_run("whole", "resumed")
    assert result_of("whole")["heldout/count"] == 9
    Path("data/val/ant/0.png").unlink()
    assert "The val images" in error_of(capsys, [*fit, "--run_dir=whole"])


def test_mistakes_are_short_and_lose_nothing(trained, tmp_path, capsys):
    (write_folders(tmp_path / "data", TRAIN) / "ant/two  spaces.png").write_text("?")
    Path("labels.csv").write_text("earlier")
    predict = ["predict", "--run_dir", trained, "--out=labels.csv"]
    for arguments, complaint in [
        (CUSTOM, "data.root is not set"),
        ([*CUSTOM, "--data.root=data"], "spaces.png"),
        ([*CUSTOM, "--data.root=data", "--data.image_size=2"], "data.image_size must be"),
        ([*predict, "--images=data"], "spaces.png"),
        ([*predict, "--images=nowhere"], "There is no nowhere"),
        ([*predict, "--images=data", "--out=result.json"], ".csv"),
        (predict, "There is no"),
        (["test", "--run_dir", trained, "--data.image_size=16"], "image_size"),
    ]:
        assert complaint in error_of(capsys, arguments)
    assert Path("labels.csv").read_text() == "earlier"
    assert not Path("runs").exists()


def test_print_config_needs_no_data(capsys):
    with pytest.raises(SystemExit) as stop:
        main([*CUSTOM, "--data.root=nowhere", "--print_config"])
    assert stop.value.code == 0
    assert "image_size: 8" in capsys.readouterr().out
