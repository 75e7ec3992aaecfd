import os
import shutil

import pytest
import torch
from torch.utils.data import DataLoader

import lit_alt
from lit_alt.callbacks import GeneralizationBounds
from lit_alt.cli import main
from lit_alt.errors import InputError
from lit_alt.measures.frozen import FrozenNetwork
from lit_alt.runs.identity import differences
from tests.callbacks.own_modules import OwnModule, blobs, own_trainer, small_network
from tests.helpers import (
    QUICKSTART,
    TINY_OVERRIDES,
    error_of,
    fit,
    fit_arguments,
    printed_metrics,
    rows_of,
    untimed,
    weights_of,
)
from tests.measures.own_measures import Faulty, Vandal, WeightNorm
from tests.plugins import NoBatchNorm

OWN = "tests.measures.own_measures"
LISTED = [
    f"{OWN}.Vandal",
    {"class_path": f"{OWN}.WeightNorm", "init_args": {"power": 1}},
    "distance_from_init",
    "mixup_variation",
]


@pytest.fixture(scope="module")
def measured(offline, tmp_path_factory):
    """The same training as `finished_run`, with measures."""
    own = {"trainer.max_epochs": 3, "data.val_size": 51, "bounds.measures": LISTED}
    return lit_alt.fit(QUICKSTART, TINY_OVERRIDES | own, run_dir=tmp_path_factory.mktemp("run"))


@pytest.fixture
def stored(finished_run, tmp_path):
    return lit_alt.load_run(shutil.copytree(finished_run, tmp_path / "runs" / "stored"))


def test_values_reach_the_rows_and_costly_ones_only_the_last(measured):
    first, _, last = ({k for k in row if k.startswith("measure/")} for row in measured.metrics)
    assert first == {"measure/drawn", "measure/weight_norm", "measure/distance_from_init"}
    assert last - first == {"measure/mixup_variation"}
    expected = sum(p.abs().sum().item() for p in measured.network().parameters())
    assert measured.summary["measure/weight_norm"] == pytest.approx(expected)


def test_a_measure_changes_neither_training_nor_the_experiment(measured, finished_run):
    torch.testing.assert_close(weights_of(measured.path), weights_of(finished_run), rtol=0, atol=0)
    rows = [{k: row[k] for k in row if not k.startswith("measure/")} for row in measured.metrics]
    assert untimed(rows) == untimed(rows_of(finished_run))
    for purpose in "resume", "pool", "evaluate":
        assert not differences(measured.config, lit_alt.load_run(finished_run).config, purpose)


def test_measuring_afterwards_gives_what_training_would_have(measured, stored):
    values = stored.measure(LISTED[1:])
    assert len(values) == 3
    assert values == pytest.approx({key: measured.result[key] for key in values})
    assert values.items() <= stored.summary.items()
    assert values.items() <= lit_alt.load_run(stored.path).summary.items()


def test_the_command_measures_a_folder_of_runs_that_recorded_no_gap(capsys, tmp_path):
    fit(tmp_path / "runs/a", "--bounds.every_n_epochs=0", "--trainer.max_epochs=1")
    capsys.readouterr()
    assert main(["measure", "runs", "--bounds.measures", f"[path_norm,{OWN}.WeightNorm]"]) == 0
    assert list(printed_metrics(capsys.readouterr().out)) == [
        "measure/path_norm",
        "measure/weight_norm",
    ]
    run = lit_alt.load_run("runs/a")
    terms = run.validate({"bounds.every_n_epochs": 1})
    assert run.summary["gap/zero_one"] == terms["heldout/error"] - terms["bound/zero_one/train"]


def test_the_callback_measures_a_users_own_module():
    module, bounds = OwnModule(), GeneralizationBounds(measures=[Vandal(), "distance_from_init"])
    own_trainer(bounds).fit(module, DataLoader(blobs(30, 0), 16), DataLoader(blobs(12, 1), 16))
    start, end = small_network(), module.network
    expected = sum((start[i].weight - end[i].weight).square().sum().item() for i in (0, 5)) / 30
    assert bounds.terms["measure/distance_from_init"] == pytest.approx(expected)


def test_a_faulty_measure_stops_a_run_early_and_never_at_its_end(capsys, stored):
    flag = f"--bounds.measures=[{OWN}.Faulty]"
    assert "Faulty failed. It returned 1.5" in error_of(capsys, fit_arguments("early", flag))
    assert lit_alt.load_run(fit("late", flag, "--trainer.max_epochs=1")).result
    assert "Faulty failed" in capsys.readouterr().err
    with pytest.raises(InputError, match="must return a dict"):
        stored.measure([Faulty])
    with pytest.raises(InputError, match="already given measure/weight_norm"):
        stored.measure([WeightNorm, WeightNorm])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--bounds.measures=[path_nrom]"], "Did you mean path_norm?"),
        (["--bounds.measures=[absent.Measure]"], "No module named 'absent'"),
        (["--bounds.measures=[torch.nn.ReLU]"], "lit_alt.measures.Measure"),
        (["--bounds.measures=[{class_path: Flatness, init_args: {draws: 0}}]"], "at least 1"),
        (["--bounds.measures=[{class_path: Flatness, init_args: {drws: 2}}]"], "drws"),
        (["--bounds.measures=[path_norm]", "--bounds.every_n_epochs=0"], "never be measured"),
    ],
)
def test_a_wrong_list_is_refused_before_training(capsys, flags, cause):
    assert cause in error_of(capsys, fit_arguments("run", *flags))


class FailsWhenAsked(WeightNorm):
    def __call__(self, network, samples):
        return {"ratio": 1 / ("MEASURE_FAILS" not in os.environ)}


def test_a_measure_that_fails_in_a_later_epoch_does_not_stop_a_resumed_run(monkeypatch):
    own = {
        "trainer.max_epochs": 3,
        "trainer.limit_train_batches": 1,
        "trainer.callbacks": "tests.plugins.Interrupt",
        "bounds.measures": [FailsWhenAsked],
        "bounds.variation_images": 0,
    }
    monkeypatch.setenv("STOP_AT_STEP", "2")
    with pytest.raises(InterruptedError):
        lit_alt.fit(QUICKSTART, TINY_OVERRIDES | own, run_dir="run")
    monkeypatch.delenv("STOP_AT_STEP")
    monkeypatch.setenv("MEASURE_FAILS", "1")
    run = lit_alt.fit(QUICKSTART, TINY_OVERRIDES | own, run_dir="run")
    assert ["measure/ratio" in row for row in run.metrics] == [True, False, False]


class FromData(NoBatchNorm):
    def initialize_from(self, images):
        self[0].weight.data.fill_(0.01)


def test_the_distance_is_from_weights_that_were_initialised_from_the_data():
    own = {key: value for key, value in TINY_OVERRIDES.items() if "backbone" not in key}
    own |= {"model.backbone": FromData, "model.optimizer.lr": 1e-4, "bounds.every_n_epochs": 0}
    run = lit_alt.fit(QUICKSTART, own, run_dir="run")
    assert 0 < run.measure(["distance_from_init"])["measure/distance_from_init"] < 1e-6


def test_measuring_turns_tensor_float_32_off():
    cudnn = torch.backends.cudnn
    with FrozenNetwork(small_network(), torch.device("cpu")).measuring():
        if hasattr(cudnn, "conv"):
            assert cudnn.conv.fp32_precision == "ieee"
        else:
            assert not cudnn.allow_tf32
