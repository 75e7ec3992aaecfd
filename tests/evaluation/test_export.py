import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import lit_alt
from lit_alt.cli import main
from lit_alt.data import Digits
from lit_alt.errors import InputError
from tests.data.files import coloured, write_folders
from tests.helpers import QUICKSTART, ROOT, TINY_OVERRIDES

ONE_STEP = {"trainer.max_steps": 1, "bounds.every_n_epochs": 0, "data.test_size": 90}
NETWORKS = {
    "wide": {},
    "short": {
        "model.backbone": "lit_alt.models.AirbenchNet",
        "model.backbone.widths": [8, 8, 8],
        "model.test_views": "flip",
        "data.resize": 16,
    },
    "timm": {
        "model.backbone": "timm.create_model",
        "model.backbone.model_name": "test_resnet",
        "model.test_views": "flip_shift",
        "data.resize": 24,
    },
}
WITHOUT_LIT_ALT = """
import sys
sys.modules.update(lit_alt=None, timm=None, torchvision=None, lightning=None)
import torch
for folder in sys.argv[1:]:
    images, logits = torch.load(f"{folder}/expected.pt")
    model = torch.export.load(f"{folder}/model.pt2").module()
    for batch in images[:1], images, images.contiguous():
        torch.testing.assert_close(model(batch), logits[: len(batch)], rtol=0, atol=1e-4)
"""


class Branches(nn.Linear):
    def __init__(self, num_classes: int):
        super().__init__(64, num_classes)

    def forward(self, images):
        return super().forward(images.flatten(1) * (2 if images.sum() > 0 else 1))


def one_step(folder, overrides):
    own = {key: value for key, value in TINY_OVERRIDES.items() if "backbone" not in key}
    if "model.backbone" not in overrides:
        own = TINY_OVERRIDES
    return lit_alt.fit(QUICKSTART, own | ONE_STEP | overrides, run_dir=folder)


def test_the_program_gives_the_runs_logits_with_only_pytorch():
    pytest.importorskip("timm")
    whole = Digits().read()[1].images.permute(0, 3, 1, 2)
    for name, overrides in NETWORKS.items():
        run = one_step(f"runs/{name}", overrides)
        found = run.logits("test")
        assert len(found["ids"]) == 90
        torch.save((whole[found["ids"]], found["logits"]), run.export(name) / "expected.pt")
    subprocess.run([sys.executable, "-c", WITHOUT_LIT_ALT, *NETWORKS], check=True, timeout=300)


def test_the_steps_in_model_json_lead_from_a_file_to_predicts_answer(tmp_path):
    photos = write_folders(tmp_path / "photos", coloured(30))
    own = {"data": "Custom", "data.root": photos, "data.image_size": 8}
    run = one_step("run", own)
    assert main(["export", "run"]) == 0
    about = json.loads(Path("run/export/model.json").read_text())
    assert about["input"]["shape"] == [None, 3, 8, 8]
    assert "resize((8, 8), Image.BICUBIC)" in " ".join(about["from_file"])

    file = next(photos.rglob("*.png"))
    pixels = np.array(Image.open(file).convert("RGB").resize((8, 8), Image.BICUBIC))
    model = torch.export.load("run/export/model.pt2").module()
    confidence, best = model(torch.tensor(pixels).permute(2, 0, 1)[None])[0].softmax(0).max(0)
    (row,) = run.predict(file)
    assert about["class_names"][best] == row["prediction"]
    assert confidence.item() == pytest.approx(row["confidence"])


@pytest.mark.parametrize(
    "folder", ["format_v1/runs/finished-seed0-2dd4f253", "format_v1_e0cc744/runs/adopted"]
)
def test_stored_runs_give_logits_and_a_program(folder):
    run = lit_alt.load_run(shutil.copytree(ROOT / "tests" / folder, "run"))
    found = run.logits("test")
    wrong = found["logits"].argmax(dim=1) != found["labels"]
    assert wrong.double().mean() == run.result["test/error"]
    images = Digits().read()[1].images[found["ids"]].permute(0, 3, 1, 2)
    model = torch.export.load(run.export() / "model.pt2").module()
    torch.testing.assert_close(model(images), found["logits"], rtol=0, atol=1e-4)


def test_only_an_earlier_export_is_replaced():
    run = lit_alt.load_run(ROOT / "tests/format_v1_e0cc744/runs/adopted")
    assert run.export("out") == run.export("out")
    Path("out/model.json").write_text("mine")
    with pytest.raises(InputError, match=r"model\.json"):
        run.export("out")
    with pytest.raises(InputError, match="Give a folder"):
        run.export("out/model.json")
    assert Path("out/model.json").read_text() == "mine"


def test_a_network_that_cannot_be_traced_is_refused_and_nothing_is_written():
    with pytest.raises(InputError, match="cannot trace"):
        one_step("run", {"model.backbone": Branches}).export("out")
    assert not Path("out").exists()


def test_a_run_on_a_foreign_datamodule_has_logits_but_no_export():
    own = {"data": "tests.own_parts.Plain", "model.backbone": "tests.own_parts.linear"}
    quick = {"trainer.max_steps": 1, "trainer.logger": False, "bounds.every_n_epochs": 0}
    run = lit_alt.fit(QUICKSTART, own | quick | {"model.regularizer": "Standard"}, run_dir="run")
    assert len(run.logits("train")["ids"].unique()) == run.result["sizes"]["train"]
    with pytest.raises(InputError, match="transforms of its own"):
        run.export()
