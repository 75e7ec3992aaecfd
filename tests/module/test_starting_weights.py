"""model.init_from, pretrained backbones, and networks that were trained elsewhere."""

import argparse
import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import lit_alt
from lit_alt.cli import main
from lit_alt.errors import InputError
from lit_alt.module.starting_weights import load_starting_weights
from lit_alt.runs.validity import broken_conditions, status_of
from tests.helpers import (
    EXPERIMENTS,
    TINY,
    assert_same_run,
    error_of,
    fit,
    fit_arguments,
    parts_of,
    result_of,
    weights_of,
)

QUICK = "--bounds.every_n_epochs=0", "--trainer.max_epochs=1"


def small(classes=3, hidden=4):
    return nn.Sequential(nn.Linear(2, hidden), nn.BatchNorm1d(hidden), nn.Linear(hidden, classes))


def prefixed(prefix, weights):
    return {prefix + key: value for key, value in weights.items()}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda weights: weights,
        lambda weights: {"state_dict": prefixed("module.", weights), "best": torch.ones(1)},
        lambda weights: {"model": prefixed("_orig_mod.", weights), "args": argparse.Namespace()},
        lambda weights: {"state_dict": prefixed("model.net.", weights) | {"loss.w": torch.ones(1)}},
        lambda weights: {k: v for k, v in weights.items() if "num_batches" not in k},
    ],
)
def test_the_usual_wrappers_are_opened(wrap):
    source, network = small(), small()
    torch.save(wrap(source.state_dict()), "weights.pt")
    load_starting_weights(network, "weights.pt")
    torch.testing.assert_close(network.state_dict(), source.state_dict(), rtol=0, atol=0)


def test_only_the_head_may_differ():
    source, network = small(classes=7), small()
    save_file(source.state_dict(), "model.safetensors")
    assert load_starting_weights(network, ".")["new_head"] == ["2.weight", "2.bias"]
    assert torch.equal(network[0].weight, source[0].weight)
    with pytest.raises(InputError, match=r"0.weight is \(4, 2\) for \(5, 2\)"):
        load_starting_weights(small(hidden=5), ".")
    longer = small(classes=7).append(nn.Linear(7, 3))
    assert load_starting_weights(longer, ".")["new_head"] == ["3.weight", "3.bias"]
    with pytest.raises(InputError, match=r"not in the network: 2.bias, 2.weight"):
        load_starting_weights(small()[:2], ".")


class LeavesAFile:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ({"state_dict": {}, "extra": LeavesAFile()}, "pickled code"),
        ([1, 2], "no state dict"),
        (prefixed("a.", small().state_dict()) | prefixed("b.", small().state_dict()), "several"),
    ],
)
def test_a_file_that_is_not_one_state_dict_is_refused(saved, message):
    torch.save(saved, "weights.pt")
    with pytest.raises(InputError, match=message):
        load_starting_weights(small(), "weights.pt")
    assert not Path("ran").exists()


def test_a_run_starts_from_another_and_resumes_without_it(finished_run, monkeypatch):
    shutil.copytree(finished_run, "source")
    flags = "--model.init_from=source", "--data.val_size=51", "--bounds.variation_images=0"
    start = parts_of([*TINY, *flags]).model.state_dict()
    torch.testing.assert_close(start, weights_of(finished_run), rtol=0, atol=0)
    fit("whole", *flags)

    def stop_in_second_epoch(model):
        if model.current_epoch == 1:
            raise InputError("Stopped.")

    with monkeypatch.context() as patch:
        patch.setattr("lit_alt.module.Classifier.on_validation_start", stop_in_second_epoch)
        assert main(fit_arguments("resumed", *flags)) == 2
    shutil.rmtree("source")
    assert_same_run(fit("resumed", *flags), "whole")
    result, key = result_of("resumed"), "rademacher/log10_spectral"
    assert result["init_from"] == result_of("whole")["init_from"]
    assert not broken_conditions(result)
    assert lit_alt.load_run("resumed").validate()[key] == pytest.approx(result[key], abs=0.01)


def test_a_network_trained_elsewhere_is_measured_like_its_own_run(finished_run, capsys):
    own = lit_alt.load_run(finished_run)
    torch.save(own.network().state_dict(), "weights.pt")
    flags = [*TINY, "--model.init_from=weights.pt", "--run_dir=new"]
    assert main(["test", *flags]) == 0
    assert main(["validate", *flags]) == 0
    run = lit_alt.load_run("new")
    assert run.result["trained_elsewhere"]
    assert run.result["test/loss"] == pytest.approx(own.result["test/loss"])
    assert run.result["bound/zero_one/heldout"] == own.result["test/error"]
    assert status_of("bound/clipped_ce/direct", run.result) == "certified"
    assert main(["table", "new"]) == main(["report", "new"]) == 0

    torch.save(parts_of(TINY).model.backbone.state_dict(), "weights.pt")
    assert "other weights" in error_of(capsys, ["test", *flags])
    Path("weights.pt").unlink()
    assert run.test()["test/loss"] == run.result["test/loss"]


def test_its_training_images_cannot_certify_a_network_trained_elsewhere(finished_run, capsys):
    torch.save(lit_alt.load_run(finished_run).network().state_dict(), "weights.pt")
    flags = "--model.init_from=weights.pt", "--data.val_size=20", "--bounds.variation_images=0"
    assert main(["analyze", *TINY, *flags, "--run_dir=new"]) == 0
    assert "distances from 0" in capsys.readouterr().out
    kinds = json.loads(Path("new/analysis.json").read_text())["kinds"]
    assert kinds["bound/zero_one/direct"] == "not certified"


def test_a_fresh_last_layer_is_never_evaluated(capsys):
    weights = parts_of(TINY).model.backbone.state_dict()
    torch.save({k: v[:3] if len(v.shape) and len(v) == 10 else v for k, v in weights.items()}, "w")
    assert "classes" in error_of(capsys, ["test", *TINY, "--model.init_from=w", "--run_dir=new"])
    assert not Path("new").exists()


def test_the_published_resnet20_has_its_error(shared):
    normalisation = "--data.mean=[123.675,116.28,103.53]", "--data.std=[58.395,57.12,57.375]"
    data = f"--config={EXPERIMENTS / 'cifar10_standard.yaml'}", *normalisation
    flags = (
        "--model.backbone=tests.training.resnet20.ResNet20",
        f"--model.init_from={shared / 'data/resnet20/resnet20-12fca82f.th'}",
        f"--data.root={shared / 'data/cifar10-subset'}",
        "--trainer.accelerator=cpu",
    )
    assert main(["test", *data, *flags, "--run_dir=resnet20"]) == 0
    assert result_of("resnet20")["test/error"] == pytest.approx(0.0852, abs=1e-9)


def test_a_pretrained_timm_network_is_fine_tuned_and_reloaded_without_its_source():
    timm = pytest.importorskip("timm")
    source = timm.create_model("test_resnet", in_chans=3)
    save_file(source.state_dict(), "pretrained.safetensors")
    flags = (
        "--model.backbone=timm.create_model",
        "--model.backbone.model_name=test_resnet",
        "--model.backbone.pretrained=true",
        "--model.backbone.pretrained_cfg_overlay={file: pretrained.safetensors}",
    )
    assert torch.equal(
        parts_of([*TINY, *flags]).model.backbone.layer1[0].conv1.weight,
        source.layer1[0].conv1.weight,
    )
    run = lit_alt.load_run(fit("run", *flags, *QUICK, "--data.resize=32"))
    Path("pretrained.safetensors").unlink()
    assert run.network()(torch.zeros(1, 1, 32, 32)).shape == (1, 10)
    assert run.test()["test/loss"] == pytest.approx(run.result["test/loss"])


def test_torchvisions_pretrained_weights_get_a_new_last_layer(monkeypatch):
    from torchvision.models import WeightsEnum, shufflenet_v2_x0_5

    weights = shufflenet_v2_x0_5().state_dict()
    monkeypatch.setattr(WeightsEnum, "get_state_dict", lambda *_, **__: weights)
    flags = (
        f"--config={EXPERIMENTS / 'cifar10_standard.yaml'}",
        "--model.backbone=torchvision.models.shufflenet_v2_x0_5",
        "--model.backbone.weights=IMAGENET1K_V1",
    )
    network = parts_of([*flags, "--trainer.logger=false"]).model.backbone
    assert torch.equal(network.conv1[0].weight, weights["conv1.0.weight"])
    assert network.fc.out_features == 10


def test_weights_come_from_the_hub_at_a_revision(monkeypatch):
    source, network = small(), small()
    save_file(source.state_dict(), "me-net-v1.safetensors")

    def download(repository, file, revision):
        return f"{repository.replace('/', '-')}-{revision}.safetensors" if revision else 1 / 0

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    load_starting_weights(network, "hf-hub:me/net@v1")
    assert torch.equal(network[0].weight, source[0].weight)
    with pytest.raises(InputError, match="cannot download"):
        load_starting_weights(network, "hf-hub:me/net")


def test_damaged_weights_are_refused():
    network = small(hidden=500)
    torch.save(network.state_dict(), "weights.pt")
    whole, tensor = Path("weights.pt").read_bytes(), network[0].weight.detach().numpy().tobytes()
    Path("weights.pt").write_bytes(whole.replace(tensor, bytes(len(tensor))))
    with pytest.raises(InputError, match="damaged"):
        load_starting_weights(network, "weights.pt")


def test_the_distance_from_loaded_weights_can_be_measured_again(finished_run):
    flags = f"--model.init_from={finished_run}", "--bounds.measures=distance_from_init"
    run = lit_alt.load_run(fit("run", *flags, "--trainer.max_epochs=1"))
    key = "measure/distance_from_init"
    assert run.measure()[key] == run.result[key] > 0
