"""model.param_groups and a function as model.optimizer, from files, flags and Python."""

import copy
from pathlib import Path

import pytest
import torch
import yaml

from lit_alt.cli import main
from lit_alt.config.loading import changes_from, load_config
from lit_alt.errors import InputError
from tests.helpers import QUICKSTART, TINY, config_of, parts_of

GROUPS = """
model:
  param_groups:
    stem: {lr: 1e-3, params: "*.stem.*"}
    norms: {params: norms, weight_decay: 0.1}
"""
STEM, NORMS = {"params": "*.stem.*", "lr": 0.001}, {"params": "norms", "weight_decay": 0.1}
OWN = f"--model.optimizer={__name__}."


def adam(parameters, lr=0.01, beta=0.8, **others):
    return torch.optim.Adam(parameters, lr=lr, betas=(beta, 0.99), **others)


def swallowing(parameters, **others):
    return torch.optim.SGD(parameters, lr=others.get("rate", 0.1))


def forgetful(parameters):
    torch.optim.SGD(parameters)


def with_groups(*flags):
    Path("groups.yaml").write_text(GROUPS)
    return config_of([*TINY, "--config=groups.yaml", *flags])


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", {"stem": STEM, "norms": NORMS}),
        ("stem.lr=0", {"stem": STEM | {"lr": 0.0}, "norms": NORMS}),
        ("norms.weight_decay=0", {"stem": STEM, "norms": NORMS | {"weight_decay": 0.0}}),
        ("stem.lr=5e-4", {"stem": STEM | {"lr": 0.0005}, "norms": NORMS}),
        ("stem.params=*.0", {"stem": STEM | {"params": "*.0"}, "norms": NORMS}),
        ("stem.lr=null", {"stem": {"params": "*.stem.*"}, "norms": NORMS}),
        ("stem=null", {"norms": NORMS}),
        ("stem=null stem.params=head", {"norms": NORMS, "stem": {"params": "head"}}),
        (
            "stem=null 1.nesterov=false 1.params=head",
            {"norms": NORMS, "1": {"params": "head", "nesterov": False}},
        ),
        ("stem=null norms=null", None),
    ],
)
def test_flags_merge_into_the_groups(capsys, flags, expected):
    config = with_groups(*(f"--model.param_groups.{flag}" for flag in flags.split()))
    assert repr(config.settings["model"]["param_groups"]) == repr(expected)  # With order and types.
    assert "warning" not in capsys.readouterr().err


def test_the_order_of_the_groups_is_part_of_the_experiment():
    first = load_config(QUICKSTART, {"model.param_groups": {"stem": STEM, "norms": NORMS}})
    second = load_config(QUICKSTART, {"model.param_groups": {"norms": NORMS, "stem": STEM}})
    Path("config.yaml").write_text(second.as_yaml())
    assert load_config("config.yaml").as_json == second.as_json != first.as_json
    assert "model.param_groups" in changes_from(first.settings, second, "resume")


def test_another_optimizer_drops_the_groups(capsys):
    assert with_groups("--model.optimizer=SGD").as_json == with_groups().as_json
    dropped = with_groups("--model.param_groups.stem.lr=1", "--model.optimizer=AdamW")
    assert dropped.settings["model"]["param_groups"] is None
    assert "--model.param_groups.stem.lr has no effect" in capsys.readouterr().err
    both = "--model={param_groups: {head: {params: head}}, optimizer: AdamW}"
    assert with_groups(both).settings["model"]["param_groups"] == {"head": {"params": "head"}}


def test_a_function_builds_the_optimizer(capsys):
    flags = *TINY, f"{OWN}adam", "--model.optimizer.lr=2e-3", "--model.optimizer.eps=1e-5"
    parts = parts_of(flags)
    optimizer = copy.deepcopy(parts.model).build_optimizer([torch.zeros(1)])
    assert type(optimizer) is torch.optim.Adam
    assert [optimizer.defaults[key] for key in ("lr", "betas", "eps")] == [2e-3, (0.8, 0.99), 1e-5]

    section = {
        "class_path": f"{__name__}.adam",
        "init_args": {"lr": 2e-3, "beta": 0.8, "eps": 1e-5},
    }
    assert parts.config.settings["model"]["optimizer"] == section
    with pytest.raises(SystemExit):
        main(["fit", *flags, "--print_config"])
    assert yaml.safe_load(capsys.readouterr().out)["model"]["optimizer"] == section
    assert load_config([], base=parts.config.settings).settings == parts.config.settings
    with pytest.raises(SystemExit):
        main(["fit", "--model.optimizer.help", f"{__name__}.adam"])
    assert "--model.optimizer.beta " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--model.optimizer.params=norms", "use model.param_groups"),
        ("--model.optimizer.param=norms", r"not a key of SGD\. (?!.*params)"),
        ("--model.optimizer=Adamw", "Did you mean AdamW?"),
        ("--model.param_groups=[norms]", "must give each group a label"),
        ("--model.param_groups.norms=0", "model.param_groups.norms is a section"),
        (f"{OWN}adam --model.optimizer.parameters=1", "use model.param_groups"),
        (f"{OWN}adam --model.optimizer.bta=1", "Did you mean model.optimizer.beta?"),
        (f"{OWN}adam --model.optimizer.lr=-1", "Invalid learning rate"),
        (f"{OWN}swallowing --model.optimizer.rat=1", "rat would be ignored"),
        (f"{OWN}forgetful", "returned a NoneType"),
        ("--model.optimizer=builtins.len", "is no optimizer"),
    ],
)
def test_refused(flags, complaint):
    with pytest.raises(InputError, match=complaint):
        parts_of([*TINY, *flags.split()])


@pytest.mark.parametrize(
    ("key", "name", "home"),
    [
        ("optimizer", "MuonSGD", "lit_alt.optimizers"),
        ("backbone", "AirbenchNet", "lit_alt.models"),
        ("backbone", "cifar_resnet18", "lit_alt.models"),
        ("backbone", "resnet18", "torchvision.models"),
        pytest.param(
            *("optimizer", "Muon", "torch.optim"),
            marks=pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="an older PyTorch"),
        ),
    ],
)
def test_short_names(key, name, home):
    config = load_config(QUICKSTART, {f"model.{key}": name})
    assert config[f"model.{key}.class_path"] == f"{home}.{name}"
