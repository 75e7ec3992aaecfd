import base64
import io
import json
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from PIL import Image

import lit_alt
from lit_alt.data import Custom, Digits
from lit_alt.runs.folder import RunFolder
from lit_alt.training.mistakes import record_mistakes
from lit_alt.training.run_pictures import may_upload_images
from tests.helpers import ROOT, fit, result_of

SMALL = "--model.backbone=tests.plugins.NoBatchNorm", "--bounds.every_n_epochs=0"


@dataclass
class Unanalysed:
    """Stands in for the analysis, which takes seconds."""

    run: dict | None = None

    def save(self, *_, **__):
        pass


def mistakes_of(folder):
    return json.loads(Path(folder, "mistakes.json").read_text())


def pixels_of(mistake):
    return np.array(Image.open(io.BytesIO(base64.b64decode(mistake["png"]))))


def test_the_record_agrees_with_the_runs_logits(finished_run):
    outputs, stored = lit_alt.load_run(finished_run).logits("test"), mistakes_of(finished_run)
    confidences, predicted = outputs["logits"].softmax(dim=1).max(dim=1)
    wrong = predicted != outputs["labels"]
    assert stored["wrong"] / stored["images"] == result_of(finished_run)["test/error"]
    order = confidences[wrong].argsort(descending=True)[: len(stored["mistakes"])]
    assert [each["id"] for each in stored["mistakes"]] == outputs["ids"][wrong][order].tolist()
    assert stored["mistakes"][0]["confidence"] == pytest.approx(float(confidences[wrong].max()))
    pairs = Counter(zip(outputs["labels"][wrong].tolist(), predicted[wrong].tolist(), strict=True))
    first = stored["confusions"][0]
    assert first["count"] == pairs[first["label"], first["predicted"]] == max(pairs.values())


def test_analyze_gives_a_stored_run_its_mistakes(tmp_path):
    (stored,) = (ROOT / "tests" / "format_v1_e0cc744" / "runs").glob("method-*")
    folder = shutil.copytree(stored, tmp_path / "run")
    with mock.patch("lit_alt.analysis.full_budget.analyze_images", return_value=Unanalysed()):
        lit_alt.load_run(folder).analyze()
    assert mistakes_of(folder)["wrong"] / 60 == result_of(folder)["test/error"]
    assert "most confident mistakes" in (folder / "report.html").read_text(encoding="utf-8")


def test_a_limited_test_names_the_images_that_it_scored(tmp_path):
    flags = "--data.test_size=300", "--trainer.limit_test_batches=1", "--trainer.max_epochs=1"
    folder = fit(tmp_path / "run", *SMALL, *flags)
    stored = mistakes_of(folder)
    assert stored["images"] == 250
    assert stored["wrong"] / 250 == result_of(folder)["test/error"]


def test_your_own_images_are_shown_with_their_files(tmp_path):
    rng = np.random.default_rng(0)
    for name in "train/a/0", "train/b/1", "test/a/2", "test/a/3", "test/b/4", "test/b/5":
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(0, 255, (8, 8, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(tmp_path / "data" / f"{name}.png")
    data = Custom(root=str(tmp_path / "data"), image_size=8)
    data.prepare_data()
    # A tie is a mistake. In floating point, both of the other mistakes have a confidence of 1.
    by_file = {"2": [0.0, 0.0], "3": [0.0, 50.0], "4": [90.0, 0.0], "5": [0.0, 1.0]}
    logits = torch.tensor([by_file[Path(file).stem] for file in data.file_names("test")])
    record_mistakes(RunFolder("run"), data, logits, {"test/ece": 0})
    found = mistakes_of("run")["mistakes"]
    assert [each["file"] for each in found] == ["test/b/4.png", "test/a/3.png", "test/a/2.png"]
    assert [each["confidence"] for each in found] == [1, 1, 0.5]
    for each in found:
        assert (pixels_of(each) == np.array(Image.open(tmp_path / "data" / each["file"]))).all()


def test_only_public_images_are_uploaded_unasked(monkeypatch):
    class Private(Digits):
        pass

    monkeypatch.delenv("LIT_ALT_UPLOAD_IMAGES", raising=False)
    assert may_upload_images(Digits())
    assert not may_upload_images(Private())
    monkeypatch.setenv("LIT_ALT_UPLOAD_IMAGES", "1")
    assert may_upload_images(Private())
