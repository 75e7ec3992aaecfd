"""Logits, predictions, adopted networks and later values."""

import csv
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import lit_alt
from lit_alt.data import Digits
from lit_alt.errors import InputError
from lit_alt.measures import Measure
from lit_alt.regularizers import MeanTeacher
from tests.data.files import coloured, write_folders
from tests.forked import results_of_ranks
from tests.helpers import QUICKSTART, ROOT, TINY_OVERRIDES
from tests.plugins import NoBatchNorm

SMALL = {key: value for key, value in TINY_OVERRIDES.items() if "backbone" not in key} | {
    "model.backbone": NoBatchNorm,
    "trainer.max_epochs": 1,
    "bounds.every_n_epochs": 0,
}
STORED = ROOT / "tests/format_v1_e0cc744/runs/method-seed0-4a6d45d8"


class Method(MeanTeacher):
    pass


class Named(Measure):
    values = {}  # noqa: RUF012

    def __call__(self, network, samples):
        return self.values


class EndsInSoftmax(nn.Sequential):
    def __init__(self, num_classes: int, in_channels: int):
        super().__init__(*NoBatchNorm(num_classes, in_channels), nn.Softmax(dim=1))


def small_fit(overrides=(), run_dir="run"):
    return lit_alt.fit(QUICKSTART, SMALL | dict(overrides), run_dir=run_dir)


def error_in(found):
    return (found["logits"].argmax(dim=1) != found["labels"]).double().mean().item()


@pytest.fixture
def stored():
    return lit_alt.load_run(shutil.copytree(STORED, "stored"))


@pytest.fixture(scope="module")
def noisy(offline, tmp_path_factory):
    own = {"data.label_noise": 0.4, "data.val_size": 30, "bounds.every_n_epochs": 1}
    return small_fit(own | {"trainer.max_epochs": 3}, tmp_path_factory.mktemp("noisy"))


@pytest.mark.parametrize(
    ("split", "key"),
    [("train", "bound/zero_one/train"), ("heldout", "heldout/error"), ("test", "test/error")],
)
def test_logits_give_the_recorded_errors_and_name_their_images(noisy, split, key):
    found, whole = noisy.logits(split), Digits().read()[split == "test"]
    assert error_in(found) == noisy.result[key]
    assert found["clean_labels"].equal(whole.labels[found["ids"]])
    assert found["labels"].equal(found["clean_labels"]) == (split != "train")
    images = (whole.images[found["ids"]].permute(0, 3, 1, 2) - 73.3) / 90.3
    torch.testing.assert_close(found["logits"], noisy.network()(images))


def test_logits_are_joined_once_and_copied_once_and_never_widened(stored):
    with torch.profiler.profile(profile_memory=True) as profile:
        logits = stored.logits("test", {"data.test_size": 303})["logits"]
    allocated = [event.self_cpu_memory_usage for event in profile.events()]
    assert allocated.count(logits.nbytes) == 2
    assert 2 * logits.nbytes not in allocated
    assert not logits.is_inference()


def logits_on_two_ranks():
    return lit_alt.load_run(STORED).logits("test", {"trainer.devices": 2})


def test_two_ranks_give_the_same_logits(stored, tmp_path):
    for found in results_of_ranks(logits_on_two_ranks, 2, tmp_path):
        torch.testing.assert_close(found, stored.logits("test"))
        assert error_in(found) == stored.result["test/error"]


def test_the_gap_under_label_noise_compares_like_with_like(noisy):
    result, found = noisy.result, noisy.logits("heldout")
    expected = 0.6 * result["heldout/error"] + 0.4 * 9 / 10
    assert result["bound/zero_one/noisy_heldout"] == pytest.approx(expected)
    assert noisy.summary["gap/zero_one"] == pytest.approx(expected - result["bound/zero_one/train"])

    ramp = 0
    for row, label in zip(found["logits"].tolist(), found["labels"].tolist(), strict=True):
        for k, logit in enumerate(row):
            chance = 0.04 + (0.6 if k == label else 0)
            ramp += chance * np.clip(1 - logit + max(row[:k] + row[k + 1 :]), 0, 1) / 30
    assert result["bound/ramp/noisy_heldout"] == pytest.approx(ramp, rel=1e-5)
    for loss in "bound/zero_one/", "bound/ramp/", "bound/clipped_ce/":
        gap = result[loss + "noisy_heldout"] - result[loss + "train"]
        assert abs(gap) <= result[loss + "noisy_product"] + 1e-12


def test_an_analysis_under_label_noise_shows_that_gap(noisy, monkeypatch):
    monkeypatch.setattr("lit_alt.analysis.analysis_result.Analysis.figures", lambda _: {})
    monkeypatch.setattr("lit_alt.analysis.full_budget.DISCREPANCY_STEPS_PER_IMAGE", 100)
    run = lit_alt.load_run(shutil.copytree(noisy.path, "copy"))
    bounds = run.analyze({"bounds.variation_images": 0}).bounds
    gaps = [bound.observed for bound in bounds if bound.of == "gap in ramp loss"]
    assert gaps == pytest.approx([run.summary["gap/ramp"]] * 2)


def test_predictions_on_own_images_name_the_files_and_classes(tmp_path):
    photos = write_folders(tmp_path / "photos", coloured(30))
    first = min(photos.iterdir())
    first.rename(first.with_name("=1+1"))
    own = {"data": "Custom", "data.root": photos, "data.image_size": 8}
    run = small_fit(own)
    rows, classes = run.predict(), run.result["data"]["class_names"]
    by_file = {row["file"]: row["prediction"] for row in run.predict(photos, out="all.csv")}
    for row in rows:
        assert Path(row["file"]).parent.name == row["label_name"] == classes[row["label"]]
        assert by_file[row["file"]] == row["prediction_name"] == classes[row["prediction"]]
    header, *lines = csv.reader(Path("run/predictions.csv").read_text().splitlines())
    assert header[:5] == ["index", "label", "prediction", "confidence", "file"]
    assert "'=1+1" in [line[5] for line in lines]
    assert not any(cell.startswith("=") for line in lines for cell in line)


@pytest.mark.parametrize("name", ["predictions.csv", "analysis.json", "analysis/margins.png"])
def test_a_users_own_file_in_the_run_folder_is_left_alone(stored, name):
    path = stored.path / name
    path.parent.mkdir(exist_ok=True)
    path.write_text("mine")
    with pytest.raises(InputError, match=path.name):
        stored.predict() if name.endswith("csv") else stored.analyze()
    assert path.read_text() == "mine"


def test_predict_never_replaces_the_table_of_labels(tmp_path):
    photos = write_folders(tmp_path / "photos", coloured(30))
    lines = [f"{file.relative_to(photos)},{file.parent.name}" for file in photos.rglob("*.png")]
    table, text = photos / "labels.csv", "\n".join(["file,label", *lines])
    table.write_text(text)
    own = {"data": "Custom", "data.root": photos, "data.image_size": 8}
    run = small_fit(own)
    with pytest.raises(InputError, match=r"labels\.csv"):
        run.predict(out=table)
    assert table.read_text() == text


def test_a_run_is_evaluated_without_its_methods_or_its_measures_class(monkeypatch):
    own = {"model.regularizer": Method, "bounds.measures": [Named], "bounds.every_n_epochs": 1}
    run = small_fit(own)
    for name in "Method", "Named":
        monkeypatch.delattr(sys.modules[__name__], name)
    ((images, labels),) = run.loader("test")
    by_hand = error_in({"logits": run.network()(images), "labels": labels})
    assert by_hand == run.test()["test/error"] == run.result["test/error"]
    assert run.validate({"bounds.measures": []})["heldout/error"] == by_hand


def test_a_test_set_and_a_measure_are_replaced_whole(stored, monkeypatch):
    test = Digits().read()[1]
    for classes in 10, 2:
        kept = test.labels < classes
        np.save("haze.npy", test.images[kept].numpy())
        np.save("labels.npy", test.labels[kept].numpy())
        assert stored.test(images="haze.npy", name="haze")["test/haze/count"] == kept.sum()
    assert sum(key.startswith("test/haze/class_error") for key in stored.summary) == 2

    stored.measure(["path_norm"])
    for values in {"a": 1, "b": 2, "c": 3}, {"a": 4, "b": float("nan")}:
        monkeypatch.setattr(Named, "values", values)
        stored.measure([Named])
    kept = {key: value for key, value in stored.summary.items() if key.startswith("measure/")}
    assert kept["measure/a"] == 4
    assert "measure/path_norm" in kept
    assert not kept.keys() & {"measure/b", "measure/c"}


def test_fit_on_a_finished_run_has_its_later_values():
    small_fit().measure(["mixup_error"])
    assert "measure/mixup_error" in small_fit().result
    assert small_fit() == lit_alt.load_run("run")


def test_adopt_keeps_a_network_from_elsewhere_as_a_run(stored):
    torch.save(stored.network().state_dict(), "weights.pt")
    own = SMALL | {"data.test_size": 60}
    run = lit_alt.adopt(QUICKSTART, "weights.pt", own)
    assert run.result["trained_elsewhere"]
    assert run.result["test/error"] == stored.result["test/error"]
    assert lit_alt.adopt(QUICKSTART, "weights.pt", own) == run

    with pytest.raises(InputError, match=r"data\.test_size"):
        lit_alt.adopt(QUICKSTART, "weights.pt", SMALL, run_dir=run.path)
    with pytest.raises(InputError, match="was trained here"):
        lit_alt.adopt(QUICKSTART, "weights.pt", own, run_dir=stored.path)
    torch.save(NoBatchNorm(10, 1).state_dict(), "weights.pt")
    with pytest.raises(InputError, match="other weights"):
        lit_alt.adopt(QUICKSTART, "weights.pt", own, run_dir=run.path)
    assert lit_alt.adopt(QUICKSTART, "weights.pt", own).path != run.path


def test_a_network_that_ends_in_a_softmax_gives_errors_and_nothing_that_needs_logits(stored):
    torch.save(stored.network().state_dict(), "weights.pt")
    own = {"model.backbone": EndsInSoftmax, "data.test_size": 60, "bounds.every_n_epochs": 1}
    run = lit_alt.adopt(QUICKSTART, "weights.pt", SMALL | own, run_dir="run")
    assert run.result["test/error"] == stored.result["test/error"]
    values = run.test() | run.validate() | run.measure(["path_norm", "mixup_error"])
    assert {"bound/zero_one/direct", "measure/mixup_error"} <= values.keys()
    need_logits = "loss", "/ece", "ramp", "clipped_ce", "head/", "variation/", "path_norm"
    assert not [key for key in values | run.result if any(word in key for word in need_logits)]
    ours, theirs = ([row["confidence"] for row in each.predict()] for each in (run, stored))
    assert ours == pytest.approx(theirs, rel=1e-5)
    for needs_logits in run.analyze, lambda: run.logits("test"):
        with pytest.raises(InputError, match="softmax"):
            needs_logits()


def test_a_stored_softmax_run_loses_its_wrong_values_once_it_is_evaluated(stored, monkeypatch):
    before = stored.result
    assert stored.test()["test/loss"] == pytest.approx(stored.result["test/loss"])

    def forward(self, images):
        return nn.Sequential.forward(self, images).softmax(dim=1)

    monkeypatch.setattr(NoBatchNorm, "forward", forward)
    stored.test()
    run = lit_alt.load_run(stored.path)
    assert run.result["test/error"] == before["test/error"]
    assert {"test/loss", "test/ece", "heldout/loss"} <= before.keys() - run.summary.keys()
    assert "heldout/loss" not in run.metrics[0]


def test_a_run_keeps_no_value_of_an_edited_backbone(tmp_path, monkeypatch):
    def define(body):
        source = f"from tests.plugins import NoBatchNorm\nclass Net(NoBatchNorm):\n    {body}\n"
        Path("edited_net.py").write_text(source)
        monkeypatch.delitem(sys.modules, "edited_net", raising=False)

    monkeypatch.syspath_prepend(tmp_path)
    define("pass")
    run = small_fit({"model.backbone": "edited_net.Net"})
    define("def forward(self, images): return -super().forward(images)")
    with pytest.raises(InputError, match="harmless_edits") as refusal:
        run.measure(["mixup_error"])
    assert run.measure(["mixup_error"], {"harmless_edits": str(refusal.value).split()[-1]})
