"""The table's notion of the paper's recipe, against the shipped experiment files."""

import copy
import re
from functools import cache

import pytest
import torch

from tests.helpers import EXPERIMENTS, ROOT, config_of
from tests.reporting.edited_runs import change, records_of, table_of

DATA_SETS = ("cifar10", "cifar100", "svhn")
TABLE_1 = {
    "standard": ("3.79 ± 0.07", "19.85 ± 0.14", "2.47 ± 0.04"),
    "single": ("3.19 ± 0.09", "18.13 ± 0.28", "2.23 ± 0.03"),
    "dual": ("2.61 ± 0.04", "17.54 ± 0.09", "2.06 ± 0.06"),
}


@cache
def settings_of(experiment, *flags):
    with torch.device("meta"):
        return config_of([f"--config={EXPERIMENTS / experiment}.yaml", *flags]).settings


def add_full_run(runs, config, **values):
    runs.add("standard", 0, values={"config": config, "subset": False, **values})
    (record,) = records_of(runs.root)
    return record


@pytest.mark.parametrize("method", TABLE_1)
@pytest.mark.parametrize("data", DATA_SETS)
def test_the_shipped_experiments_are_the_papers(runs, data, method):
    record = add_full_run(runs, settings_of(f"{data}_{method}"))
    assert (record["comparable"], record["note"]) == ("True", "")
    assert re.search(f"{TABLE_1[method][DATA_SETS.index(data)]} +yes", table_of(runs.root))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("model.backbone.depth", 16),
        ("model.backbone.dropout", 0.3),
        ("model.optimizer.class_path", "torch.optim.Adam"),
        ("model.optimizer.weight_decay", 0.0),
        ("model.regularizer.weight", 1.0),
        ("model.regularizer.distance", "softmax_l2"),
        ("data.val_size", 5000),
        ("data.label_noise", 0.2),
        ("trainer.max_epochs", 30),
        ("trainer.limit_train_batches", 1),
        ("trainer.gradient_clip_val", 1.0),
        ("trainer.precision", "bf16-true"),
    ],
)
def test_a_changed_recipe_is_marked_with_the_reason(runs, key, value):
    config = copy.deepcopy(settings_of("cifar10_dual"))
    change(config, key, value)
    record = add_full_run(runs, config)
    assert (record["comparable"], record["published"]) == ("False", "2.61")
    assert f"{key.removeprefix('model.regularizer.')}={value}" in record["note"]


@pytest.mark.parametrize(("flag", "reason"), [("subset", "official"), ("stopped_early", "early")])
def test_so_is_what_only_the_result_shows(runs, flag, reason):
    record = add_full_run(runs, settings_of("cifar10_dual"), **{flag: True})
    assert record["comparable"] == "False"
    assert reason in record["note"]


def test_the_papers_text_is_not_what_it_ran(runs):
    config = settings_of("cifar100_dual", f"--config={ROOT / 'configs' / 'paper_text.yaml'}")
    record = add_full_run(runs, config)
    assert (record["method"], record["comparable"]) == ("Dual-cutout (text)", "False")
    assert "size=8 (paper: 16)" in record["note"]


def test_the_control_has_no_published_figure(runs):
    config = settings_of("cifar100_dual", f"--config={ROOT / 'configs' / 'no_consistency.yaml'}")
    assert add_full_run(runs, config)["published"] == ""


def test_other_methods_have_no_published_figure(runs):
    record = add_full_run(runs, settings_of("svhn_vat"))
    assert (record["published"], record["comparable"]) == ("", "")
