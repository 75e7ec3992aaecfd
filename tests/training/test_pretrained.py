"""Starting weights get the pixels and the class order that they expect."""

import json
import re
import shutil
from pathlib import Path

import pytest
import torch
import torchvision
from PIL import Image
from torch import nn

import lit_alt
from lit_alt.cli import main
from lit_alt.errors import InputError
from tests.helpers import TINY, fit, parts_of

QUICK = "--bounds.every_n_epochs=0", "--trainer.max_epochs=1", "--data.train_size=20"
COLOUR = "--data=tests.own_parts.Colour", "--data.train_size=20", "--data.test_size=10"
TIMM = "--model.backbone=timm.create_model", "--model.backbone.model_name=local-dir:net"
PRETRAINED = "--model.backbone.pretrained=true"
IMAGENET = pytest.approx((123.675, 116.28, 103.53, 58.395, 57.12, 57.375))


def statistics(*flags):
    transform = parts_of([*TINY, *flags]).data.applied_preprocessing
    return (*transform.mean, *transform.std)


def small(num_classes):
    return nn.Sequential(
        nn.Conv2d(3, 2, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2, num_classes)
    )


def around_timm(num_classes, pretrained=False):
    import timm

    return nn.Sequential(timm.create_model("local-dir:net", pretrained, num_classes=num_classes))


@pytest.fixture
def timm_folder():
    """A tiny network as timm saves it, which declares a mean of 0.2 and a deviation of 0.4."""
    timm = pytest.importorskip("timm")
    network = timm.create_model("test_resnet")
    network.pretrained_cfg |= {"mean": [0.2] * 3, "std": [0.4] * 3}
    timm.models._hub.save_for_hf(network, "net", safe_serialization=True)


def test_timms_normalisation_is_used_unless_one_is_set(timm_folder):
    assert statistics(*TIMM, PRETRAINED) == pytest.approx((51, 102))
    assert statistics(*TIMM, "--model.init_from=net") == pytest.approx((51, 102))
    assert statistics(*TIMM, PRETRAINED, "--data.mean=7") == pytest.approx((7, 102))
    assert statistics(*TIMM) == statistics()


def test_own_code_around_timm_must_state_its_normalisation(timm_folder):
    flags = *COLOUR, f"--model.backbone={__name__}.around_timm", PRETRAINED
    with pytest.raises(InputError, match=r"--data.mean \[51,51,51\] --data.std \[102,"):
        statistics(*flags)
    assert statistics(*flags, "--data.mean=1", "--data.std=2") == (1, 1, 1, 2, 2, 2)


def test_a_run_keeps_the_declared_normalisation_and_passes_it_on():
    Path("net").mkdir()
    torch.save(parts_of(TINY).model.backbone.state_dict(), "net/pytorch_model.bin")
    plain_folder = parts_of([*TINY, "--model.init_from=net"]).folder.path
    declared = {"image_mean": [0.2] * 3, "image_std": [0.4] * 3}
    Path("net/preprocessor_config.json").write_text(json.dumps(declared))
    assert parts_of([*TINY, "--model.init_from=net"]).folder.path != plain_folder

    run = lit_alt.load_run(fit("run", *QUICK, "--model.init_from=net"))
    shutil.rmtree("net")
    assert run.result["data"]["mean"] == pytest.approx([51])
    assert run.test()["test/loss"] == pytest.approx(run.result["test/loss"])
    assert statistics("--model.init_from=run") == pytest.approx((51, 102))
    Path("run/result.json").unlink()
    assert statistics(*QUICK, "--model.init_from=net", "--run_dir=run") == pytest.approx((51, 102))


def published(monkeypatch, weights):
    """Stand in for torchvision's download."""
    monkeypatch.setattr(torchvision.models.WeightsEnum, "get_state_dict", lambda *_, **__: weights)


def torchvision_flags(name):
    return f"--model.backbone={name}", "--model.backbone.weights=IMAGENET1K_V1"


def test_torchvision_renames_its_own_old_keys(monkeypatch):
    own = torchvision.models.densenet121().state_dict()
    old = {re.sub(r"(layer\d+\.(?:norm|conv))(\d)", r"\1.\2", key): own[key] for key in own}
    published(monkeypatch, {key: old[key] for key in old if "num_batches" not in key})
    parts = parts_of([*TINY, *COLOUR, *torchvision_flags("densenet121")])
    key = "features.denseblock1.denselayer1.conv1.weight"
    assert torch.equal(parts.model.backbone.get_parameter(key), own[key])
    assert (
        *parts.data.applied_preprocessing.mean,
        *parts.data.applied_preprocessing.std,
    ) == IMAGENET


def test_torchvisions_colour_weights_take_grey_images(monkeypatch):
    source = torchvision.models.mnasnet0_5()  # It loads nothing without its version.
    published(monkeypatch, source.state_dict())
    network, grey = (
        parts_of([*TINY, *torchvision_flags("mnasnet0_5")]).model.backbone,
        torch.rand(1, 1, 8, 8),
    )
    torch.testing.assert_close(
        network.layers[0](grey), source.layers[0](grey.expand(-1, 3, -1, -1))
    )
    assert network.classifier[1].out_features == 10


def test_googlenet_is_built_as_for_its_weights(monkeypatch):
    published(monkeypatch, torchvision.models.googlenet(init_weights=False).state_dict())
    network = parts_of([*TINY, *COLOUR, *torchvision_flags("googlenet")]).model.backbone
    assert (network.transform_input, network.aux1, network.fc.out_features) == (True, None, 10)


def test_a_kept_head_needs_the_order_of_numbered_classes():
    for split in "train", "test":
        for number in range(11):
            Path(f"images/{split}/{number}").mkdir(parents=True)
            colour = 20 * number, len(split), 0
            Image.new("RGB", (8, 8), colour).save(f"images/{split}/{number}/0.png")
    flags = [*TINY, "--data=Custom", "--data.root=images", "--data.image_size=8"]
    flags += [f"--model.backbone={__name__}.small"]
    order = f"--data.classes={json.dumps(sorted(map(str, range(11))))}"
    torch.save(small(11).state_dict(), "kept.pt")
    torch.save(small(5).state_dict(), "other.pt")
    parts_of([*flags, "--model.init_from=other.pt"])
    with pytest.raises(InputError, match=r"data\.classes"):
        parts_of([*flags, "--model.init_from=kept.pt"])

    assert main(["test", *flags, order, "--model.init_from=kept.pt", "--run_dir=run"]) == 0
    parts_of([*flags, order, "--model.init_from=run"])
    with pytest.raises(InputError, match="another order: 0, 1, 10, 2"):
        parts_of([*flags, "--model.init_from=run"])
