"""When a bound may be called certified."""

import numpy as np
import pytest
import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import EarlyStopping
from scipy.stats import beta, chisquare

import lit_alt
from lit_alt.callbacks.adapters import early_stopping_warnings
from lit_alt.cli import main
from lit_alt.data import Split
from lit_alt.data.loaders import EvaluationLoader, batch_size_for
from lit_alt.data.splits import is_unbalanced
from lit_alt.reporting.summary import bound_table, caveats
from lit_alt.runs.migrations import upgraded_result
from lit_alt.runs.validity import broken_conditions, selected_on_test, status_of
from tests.helpers import EXPERIMENTS, ROOT, fit, result_of

DIRECT = "bound/zero_one/direct"
LIGHTNING = "lightning.pytorch.callbacks"


@pytest.fixture
def old():
    return result_of(ROOT / "tests/format_v1_sweep/runs/grid/method,regularizer=Standard-seed0")


def noise(count):
    return np.random.default_rng(0).integers(256, size=(count, 8, 8, 3), dtype=np.uint8)


def fit_arrays(x_train, y_train, x_test, y_test, more=None):
    np.savez("noise.npz", x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)
    settings = {"data.root": "noise.npz", "data.image_size": 8, "trainer.logger": False}
    tiny = {"model.backbone.depth": 10, "model.backbone.width": 1, "trainer.max_epochs": 1}
    settings |= tiny | {"bounds.variation_images": 0} | (more or {})
    return lit_alt.fit(EXPERIMENTS / "custom.yaml", settings)


def test_a_bound_above_its_range_is_vacuous(old):
    old |= {"bound/ramp/direct": 1.0695, "bound/clipped_ce/direct": 1.0695}
    assert status_of("bound/ramp/direct", old) == "vacuous"
    assert status_of("bound/clipped_ce/direct", old) == "certified"
    assert bound_table(old)[2][-1] == "106.95% (vacuous)"
    assert [status_of(key, old) for key in ("eq4/proxy", "test/a/ece", "x")] == [
        "proxy",
        "exact",
        "",
    ]


@pytest.mark.parametrize(
    ("path", "monitor", "changes", "selects"),
    [
        (f"{LIGHTNING}.EarlyStopping", "heldout/loss", {}, True),
        (f"{LIGHTNING}.EarlyStopping", "bound/ramp/product", {}, True),
        (f"{LIGHTNING}.EarlyStopping", "train/loss", {"stopped_early": True}, False),
        (f"{LIGHTNING}.ModelCheckpoint", "heldout/error", {}, False),
        (f"{LIGHTNING}.ModelCheckpoint", "heldout/error", {"kept_checkpoint": True}, True),
        (f"{LIGHTNING}.ModelCheckpoint", None, {"kept_checkpoint": True}, False),
        (f"{LIGHTNING}.Timer", None, {"stopped_early": True}, False),
        ("mine.Stopper", None, {"stopped_early": True}, True),
        ("mine.Stopper", None, {}, False),
        ("mine.Best", None, {"kept_checkpoint": True}, True),
    ],
)
def test_a_split_that_chose_the_weights_certifies_nothing(old, path, monitor, changes, selects):
    old["config"]["trainer"]["callbacks"] = [
        {"class_path": path, "init_args": {"monitor": monitor}}
    ]
    old |= changes
    assert (status_of(DIRECT, old) == "not certified") == bool(selected_on_test(old)) == selects
    old["sizes"]["val"] = old["heldout/count"]
    assert (bool(broken_conditions(old)), selected_on_test(old)) == (selects, [])


def test_an_old_runs_partial_evaluation_and_copied_test_set_certify_nothing(old):
    def broken(changes):
        return broken_conditions(upgraded_result(old | changes))

    assert "first 10 " in broken({"heldout/count": 10})[0]
    assert not broken({"heldout/count": 10, "validity": {}})
    assert "copy" in broken({"checksums": {"train": "a", "test": "a"}})[0]


def test_selection_reaches_the_terminal_and_the_result(capsys):
    impatient = "{monitor: heldout/loss, min_delta: 9, patience: 1}"
    callbacks = f"[{{class_path: EarlyStopping, init_args: {impatient}}}]"
    fit("run", f"--trainer.callbacks={callbacks}", "--trainer.max_epochs=4")
    assert "(not certified)" in capsys.readouterr().out
    validity = result_of("run")["validity"]
    assert (validity["bounds"][DIRECT], validity["test_selected_on"]) == ("not certified", True)


def test_a_monitored_checkpoint_is_selected_and_the_last_is_not(capsys):
    best = "{monitor: heldout/loss, dirpath: run/checkpoints, filename: best}"
    fit("run", f"--trainer.callbacks=[{{class_path: ModelCheckpoint, init_args: {best}}}]")
    for command, warning in ("validate", "Not certified"), ("test", "selected on"):
        for name in "best", "last":
            capsys.readouterr()
            assert main([command, f"--ckpt_path=run/checkpoints/{name}.ckpt"]) == 0
            assert (warning in "".join(capsys.readouterr())) == (name == "best")


@pytest.mark.parametrize("copies", [30, 40])
def test_copies_of_training_images_are_left_out_of_the_bounds(copies):
    images = noise(80)
    images[40 : 40 + copies], labels = images[:copies], np.arange(40) % 2
    run = fit_arrays(images[:40], labels, images[40:], labels, {"data.keep_copies": True})
    ((inputs, labels),) = run.loader("test")
    wrong = int((run.network()(inputs).argmax(dim=1) != labels)[copies:].sum())
    expected = beta.ppf(0.95, wrong + 1, 10 - wrong) if copies < 40 else 1
    assert run.result["test/count"] == 40
    assert run.result[DIRECT] == run.analyze().terms[DIRECT] == pytest.approx(expected)
    assert status_of(DIRECT, run.result) == ("certified" if copies < 40 else "not certified")
    assert any("of training images: 30" in line for line in caveats(run.result)) == (copies < 40)


@pytest.mark.parametrize(("limit", "ranks"), [(1, 1), (0.34, 1), (1, 2)])
def test_a_limited_evaluation_samples_every_class(limit, ranks):
    split = Split(torch.zeros(750, 1, 1, 1), torch.arange(750) // 250)
    loaders = [EvaluationLoader(split, rank, ranks, limit=limit) for rank in range(ranks)]
    counts = torch.cat([next(iter(loader))[1] for loader in loaders]).bincount()
    assert counts.tolist() == pytest.approx([250 * ranks / 3] * 3, abs=1)
    assert loaders[0].rows.sort().values.tolist() == list(range(750))
    for whole in 1.0, 3:
        assert EvaluationLoader(split, 0, 1, limit=whole).rows.tolist() == list(range(750))


def test_evaluation_batches_are_sized_by_pixels():
    sizes = [batch_size_for(250, (3, side, side)) for side in (8, 32, 64, 224, 1024)]
    assert sizes == [250, 250, 62, 5, 1]


def test_a_trainer_of_ones_own_is_warned_of_early_stopping():
    callbacks = [EarlyStopping("val_loss"), EarlyStopping("train_loss")]
    (warning,) = early_stopping_warnings(
        Trainer(callbacks=callbacks, accelerator="cpu", logger=False)
    )
    assert warning.startswith("Not certified: EarlyStopping watched val_loss")


def test_a_repeated_heldout_image_is_one_draw():
    images, labels = noise(24), np.arange(24) % 2
    run = fit_arrays(images[:20], labels[:20], images[20:].repeat(50, 0), labels[20:].repeat(50))
    wrong = round(4 * run.result["test/error"])
    assert (run.result["test/count"], run.result["bound/heldout_count"]) == (200, 4)
    assert run.result[DIRECT] == pytest.approx(beta.ppf(0.95, wrong + 1, 4 - wrong + 1e-9))


@pytest.mark.parametrize(("rare", "status"), [(10, "not certified"), (48, "certified")])
def test_a_balanced_subset_stands_only_for_a_balanced_test_set(said, rare, status):
    images, labels = noise(120), (np.arange(100) < rare).astype(int)
    run = fit_arrays(images[:20], np.arange(20) % 2, images[20:], labels, {"data.test_size": 20})
    assert status_of(DIRECT, run.result) == status
    said.clear()
    run.validate({"data.test_size": None})
    assert "Not certified" not in said.text


@pytest.mark.parametrize("counts", [(50, 50), (67, 33), (66, 34), (30, 30, 9), (5, 1, 1), (9,)])
def test_the_test_of_balance_is_scipys(counts):
    labels = torch.repeat_interleave(torch.tensor(counts))
    assert is_unbalanced(labels) == (chisquare(counts).pvalue < 0.001)


def test_random_transforms_hide_copies_and_the_summary_says_so(old):
    assert not any("would hide" in line for line in caveats(old))
    assert any("would hide" in line for line in caveats(old | {"copies_are_hidden": True}))
