import sys
from pathlib import Path

import pytest
import torch
import yaml
from lightning.pytorch import Trainer

from lit_alt.cli import main
from lit_alt.config.merging import compose
from lit_alt.errors import InputError
from lit_alt.models import WideResNet
from lit_alt.module import Classifier
from lit_alt.regularizers import Standard
from tests.helpers import (
    TINY,
    assert_same_run,
    error_of,
    fit,
    fit_arguments,
    parts_of,
    printed_metrics,
    result_of,
)
from tests.test_docs import DOCS, commands, save_files

OWN = "--model.backbone=tests.own_parts."
TORCHVISION = "--model.backbone=torchvision.models."
COLOUR = "--data=tests.own_parts.Colour --data.train_size=20 --data.test_size=10"


@pytest.fixture(autouse=True)
def own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


def test_a_function_goes_through_every_command(capsys, monkeypatch):
    flags = f"{OWN}swallowing", "--model.backbone.dropout=2e-1"
    flags += ("--trainer.callbacks=tests.plugins.Interrupt",)
    with monkeypatch.context() as patch:
        patch.setenv("STOP_AT_STEP", "4")
        with pytest.raises(InterruptedError):
            main(fit_arguments("resumed", *flags))
    fit("resumed", *flags)
    assert main(["fit", "--config=resumed/config.yaml", "--run_dir=repeated"]) == 0
    assert_same_run("resumed", "repeated")

    capsys.readouterr()
    assert main(["test", "--run_dir=resumed"]) == 0
    error = printed_metrics(capsys.readouterr().out)["test/error"]
    assert error == pytest.approx(result_of("resumed")["test/error"], abs=1e-5)
    with pytest.raises(SystemExit):
        main(fit_arguments("run", *flags, "--print_config"))
    assert yaml.safe_load(capsys.readouterr().out)["model"]["backbone"] == {
        "class_path": "tests.own_parts.swallowing",
        "init_args": {"dropout": 0.2},
    }


def test_a_torchvision_builder_gets_the_class_count_and_its_kwargs():
    flags = f"{TORCHVISION}mobilenet_v3_small", "--model.backbone.dict_kwargs.width_mult=0.25"
    parts = parts_of([*TINY, *COLOUR.split(), *flags, "--model.backbone.dropout=0.4"])
    *_, dropout, head = parts.model.backbone.classifier
    assert (dropout.p, head.in_features, head.out_features) == (0.4, 256, 10)


def test_timm_gets_the_class_and_channel_counts():
    pytest.importorskip("timm")
    flags = "--model.backbone=timm.create_model", "--model.backbone.model_name=test_resnet"
    network = parts_of([*TINY, *flags, "--model.backbone.drop_rate=0.25"]).model.backbone
    assert network(torch.zeros(2, 1, 8, 8)).shape == (2, 10)
    assert network.drop_rate == 0.25


def test_sizes_reach_a_builder_whose_kwargs_cannot_be_traced():
    network = parts_of([*TINY, f"{OWN}opaque"]).model.backbone
    assert (network[0].in_channels, network[-1].out_features) == (1, 10)


def test_an_untyped_class_with_view_and_odd_weights_trains():
    fit("run", f"{OWN}Untyped", "--model.backbone.width=3", "--model.regularizer=VAT")
    assert result_of("run")["config"]["model"]["backbone"]["init_args"] == {
        "width": 3,
        "outputs": 10,
    }


def test_the_seed_gives_the_weights_of_a_plain_call():
    built = parts_of([*TINY, "--seed_everything=5"]).model.backbone
    torch.manual_seed(5)
    expected = WideResNet(10, 1, 10, in_channels=1).state_dict()
    torch.testing.assert_close(built.state_dict(), expected, rtol=0, atol=0)


def test_help_describes_a_function(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["fit", "--model.backbone.help", "torchvision.models.resnet18"])
    assert not stop.value.code
    assert "--model.backbone.zero_init_residual" in capsys.readouterr().out


def test_a_final_softmax_is_refused_in_a_trainer_of_your_own():
    parts = parts_of([*TINY, f"{OWN}with_softmax"])
    model = Classifier(parts.model.backbone, Standard())
    with pytest.raises(InputError, match="Remove its final softmax"):
        Trainer(accelerator="cpu", fast_dev_run=True).fit(model, datamodule=parts.data)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (f"{TORCHVISION}squeezenet1_1", "cannot take the data's 1-channel images of 8 × 8"),
        (f"{TORCHVISION}resnet81", "Did you mean torchvision.models.resnet"),
        (f"{OWN}Untyped --model.backbone.outputs=12", "the data has 10 classes"),
        (f"{OWN}Untyped --model.backbone.widht=3", "Did you mean model.backbone.width?"),
        (f"{OWN}WithFeatures", "returns a tuple"),
        (f"{OWN}with_softmax", "Remove its final softmax"),
        (f"{OWN}forgetful", "returned a NoneType"),
        (f"{OWN}swallowing --model.backbone.dropuot=0.1", "dropuot would be ignored"),
        (f"{OWN}opaque --model.backbone.depth=3", "depth is not a key of opaque"),
        (f"{OWN}opaque --model.backbone.in_chans=3", "in_chans is 1 for this data"),
        (f"{OWN}with_batch_norm --data.train_size=65", "Change data.batch_size"),
        (f"{OWN}Plain", "is no network"),
        ("--model.backbone=os.getcwd", "is no network"),
        ("--model.backbone=torch.nn.Linear", "--model.backbone.in_features VALUE"),
        ("--model.backbone=WideResnet", "Did you mean WideResNet?"),
        ("--model.backbone=nets/mine.py", "not an import path"),
        ("--model.regularizer=tests.own_parts.Untyped", "is no Regularizer"),
        ("--data=tests.own_parts.Unreadable", "Two files are corrupt:\n  a.png\n  b.png"),
        ("--data=lit_alt.data.datamodule.ImageDataModule", "needs a method read"),
    ],
)
def test_refused_before_anything_is_written(tmp_path, capsys, flags, complaint):
    assert complaint in error_of(capsys, fit_arguments("run", *flags.split()))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("key", "code", "complaint"),
    [
        ("model.backbone", "import not_installed", "No module named 'not_installed'"),
        ("model.regularizer", "\nundefined", "my_module.py, line 2"),
        ("data", "def broken(:", "SyntaxError"),
    ],
)
def test_a_fault_in_the_users_module_is_named(capsys, key, code, complaint):
    Path("my_module.py").write_text(code)
    message = error_of(capsys, fit_arguments("run", f"--{key}=my_module.Part"))
    assert message.startswith(f"{key}: importing my_module failed")
    assert complaint in message


@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ("VAT", "my_methods.VAT", False),
        ("my_methods.VAT", "VAT", False),
        ("my_methods.VAT", "my_methods.v2.VAT", False),
        ("VAT", "lit_alt.regularizers.vat.VAT", True),
    ],
)
def test_a_namesake_is_another_class(monkeypatch, tmp_path, old, new, kept):
    Path("my_methods").mkdir()
    for name in "__init__", "v2":
        Path(f"my_methods/{name}.py").write_text("class VAT: ...")
    monkeypatch.syspath_prepend(tmp_path)
    layers = {"model.regularizer": {"class_path": old, "weight": 3}}, {"model.regularizer": new}
    merged = compose(layers)["model"]["regularizer"]
    assert merged["class_path"] == (old if kept else new)
    assert ("weight" in merged.get("init_args", {})) == kept


def test_the_page_on_own_parts():
    save_files(DOCS / "own-parts.md")
    torchvision, _, stripes, plain = commands(DOCS / "own-parts.md")
    assert parts_of(torchvision[1:]).model.backbone.fc.out_features == 10
    for name, arguments in ("Stripes", stripes), ("Plain", plain):
        assert main([*arguments, *TINY[-2:], f"--run_dir={name}"]) == 0
        assert result_of(name)["dataset"] == name
    assert result_of("Stripes")["test/error"] < 0.1
    assert not result_of("Stripes")["subset"]
