"""The shipped experiment files, against the paper's recipe."""

import pytest
import torch

from lit_alt.config.loading import load_config
from lit_alt.runs.identity import flatten
from lit_alt.sweep.planning import plan_sweep
from lit_alt.sweep.sweep_file import SweepFile
from tests.helpers import EXPERIMENTS, ROOT, fit, parts_of, result_of, run_process

METHODS = {
    "standard": "Standard",
    "single": "SingleCutout",
    "dual": "DualCutout",
    "pi": "PiModel",
    "vat": "VAT",
}
RECIPE = {
    "data.batch_size": 64,
    "data.train_size": None,
    "data.val_size": 0,
    "model.backbone.depth": 28,
    "model.backbone.width": 10,
    "model.backbone.dropout": 0,
    "model.optimizer.class_path": "torch.optim.SGD",
    "model.optimizer.lr": 0.1,
    "model.optimizer.momentum": 0.9,
    "model.optimizer.nesterov": True,
    "model.optimizer.weight_decay": 5e-4,
    "model.lr_milestones": [150 / 300, 225 / 300],
    "model.lr_decay": 0.1,
    "trainer.max_epochs": 300,
}


@pytest.mark.parametrize("source", ["code", "text"])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("data", "classes", "sizes"),
    [("cifar10", 10, (16, 16)), ("cifar100", 100, (16, 8)), ("svhn", 10, (20, 20))],
)
def test_benchmark_experiments(data, classes, sizes, method, source):
    text = source == "text"
    files = [EXPERIMENTS / f"{data}_{method}.yaml"]
    if text:
        files.append(ROOT / "configs" / "paper_text.yaml")
    with torch.device("meta"):
        parts = parts_of([f"--config={file}" for file in files])
    expected = RECIPE | {
        "model.backbone.variant": "original" if text else "released",
        "model.regularizer.class_path": f"lit_alt.regularizers.{METHODS[method]}",
    }
    if method in ("single", "dual"):
        expected["model.regularizer.size"] = sizes[text]
        expected["model.regularizer.masks"] = "per_image" if text else "per_batch"
    if method == "dual":
        expected["model.regularizer.distance"] = "softmax_l2" if text else "logit_mse"
        expected["model.regularizer.weight"] = 0.1
    settings = dict(flatten(parts.config.settings))
    assert {key: settings[key] for key in expected} == expected
    assert (parts.data.name, parts.model.backbone.head.out_features) == (data, classes)


@pytest.mark.parametrize(
    ("name", "methods"),
    [("table1", ["standard", "single", "dual"]), ("table1_consistency", ["pi", "vat"])],
)
def test_table1_is_the_benchmark_experiments_unchanged(name, methods):
    sweep = SweepFile(EXPERIMENTS / f"{name}.yaml", None, [])
    assert sweep.seeds == [0, 1, 2, 3, 4]
    assert [(each.files, sweep.overrides(each, 4)) for each in sweep.experiments] == [
        ([EXPERIMENTS / f"{data}_{method}.yaml"], [("seed_everything", 4)])
        for data in ("cifar10", "cifar100", "svhn")
        for method in methods
    ]


def test_the_small_table_varies_only_the_regularizer():
    runs = [run.settings for run in plan_sweep(EXPERIMENTS / "table1_small.yaml", seeds=[0]).runs]
    methods = [dict(flatten(run["model"].pop("regularizer"))) for run in runs]
    assert all(run == runs[0] for run in runs)
    assert {method["class_path"].split(".")[-1] for method in methods} == set(METHODS.values())
    assert [(dual["distance"], dual["masks"]) for dual in methods if "distance" in dual] == [
        ("logit_mse", "per_batch"),
        ("softmax_l2", "per_image"),
    ]


@pytest.mark.parametrize("regularizer", METHODS.values())
def test_every_method_learns_the_digits(tmp_path, regularizer):
    flags = "--data.train_size=600", "--data.batch_size=32", "--trainer.max_epochs=5"
    folder = fit(tmp_path, *flags, f"--model.regularizer={regularizer}")
    assert result_of(folder)["test/error"] < 0.3


def test_quickstart_as_a_user_runs_it(tmp_path):
    output = run_process(
        ["fit", "--config", EXPERIMENTS / "quickstart.yaml", "--trainer.max_epochs=8"]
    )
    (folder,) = (tmp_path / "runs").iterdir()
    result = result_of(folder)
    assert result["test/error"] <= 0.05
    assert not result["subset"]
    assert f"Results are in runs/{folder.name}" in output
    assert "wandb sync" in output
    assert "Training:   0%" in output
    assert "warn" not in output.lower()
    assert [path.name for path in tmp_path.iterdir()] == ["runs"]


def test_the_cutout_study_varies_only_the_regularizer():
    sweep = SweepFile(EXPERIMENTS / "cutout_cifar10.yaml", None, [])
    runs = [load_config(arm.files, sweep.overrides(arm, 0)).settings for arm in sweep.experiments]
    _, single, control, dual = (run["model"].pop("regularizer").get("init_args") for run in runs)
    assert all(run == runs[0] for run in runs)
    assert control == dual | {"weight": 0}
    assert dual == single | {"weight": 0.5, "distance": "logit_mse"}
    assert single["masks"] == "per_batch"


@pytest.mark.parametrize(
    ("study", "tuning"),
    [
        ("cutout_cifar10", "cutout_size"),
        ("cutout_cifar10", "cutout_weight"),
        ("few_labels_cifar10", "few_labels_cifar10"),
    ],
)
def test_a_study_is_tuned_on_validation_images_with_another_seed(study, tuning):
    trials = SweepFile(EXPERIMENTS / "tuning" / f"{tuning}.yaml", None, [])
    last = trials.experiments[-1]
    assert load_config(last.files, trials.overrides(last, 0))["data.val_size"] >= 5000
    assert not set(trials.seeds) & set(SweepFile(EXPERIMENTS / f"{study}.yaml", None, []).seeds)


def test_the_short_table_adds_a_control_and_varies_only_the_regularizer():
    runs = [run.settings for run in plan_sweep(EXPERIMENTS / "table1_short.yaml", seeds=[0]).runs]
    methods = [dict(flatten(run["model"].pop("regularizer"))) for run in runs]
    data_sets = [run["data"].pop("class_path").split(".")[-1] for run in runs]
    assert all(run == runs[0] for run in runs)
    assert runs[0]["model"]["backbone"]["init_args"]["widths"] == [128, 384, 512]
    arms = ("Standard", None), ("SingleCutout", None), ("DualCutout", 0.1), ("DualCutout", 0)
    assert [
        (data, method["class_path"].split(".")[-1], method.get("weight"))
        for data, method in zip(data_sets, methods, strict=True)
    ] == [(data, *arm) for data in ("CIFAR10", "CIFAR100", "SVHN") for arm in arms]
