"""Which runs count as trials of one experiment."""

import json
import shutil
from itertools import product

import pytest

from tests.helpers import ROOT, config_of, error_of, result_of
from tests.reporting.edited_runs import records_of, table_of

RELEASED = ROOT / "tests" / "format_v1"
WHOLE_SPLITS = {"data.train_size": None, "data.test_size": None, "data.val_size": 0}


def checksums(train, test="t"):
    return {"checksums": {"train": train, "test": test}}


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("model.optimizer.lr", 0.2),
        ("model.regularizer.size", 5),
        ("data.label_noise", 0.1),
        ("bounds.gamma", 2.0),
        ("trainer.a_later_releases_key", None),
    ],
)
def test_unlike_settings_are_apart_and_labelled(runs, key, value):
    runs.add("code", 0)
    runs.add("code", 1, settings={key: value})
    first, second = (f"{r['setting']} {r['method']}" for r in records_of(runs.root))
    assert first != second
    assert f"{key.removeprefix('model.regularizer.')}={json.dumps(value)}" in second
    assert runs.column("n") == ["1", "1"]


def test_one_batch_is_not_all_batches(runs):
    for seed, limit in enumerate([1, 1.0]):
        runs.add("code", seed, settings={"trainer.limit_train_batches": limit})
    assert runs.column("n") == ["1", "1"]


def test_where_a_run_went_does_not_matter_but_is_noted(runs):
    runs.add("code", 0)
    moved = {"data.root": "/elsewhere", "trainer.devices": 2, "bounds.every_n_epochs": 5}
    folder = runs.add("code", 1, settings=moved, values={"hardware": {"precision": "bf16-mixed"}})
    assert "differ in data.root" not in records_of(runs.root)[0]["note"]
    as_released = {key: value for key, value in result_of(folder).items() if key != "source"}
    (folder / "result.json").write_text(json.dumps(as_released))
    (record,) = records_of(runs.root)
    assert record["n"] == "2"
    assert "precision (32-true, bf16-mixed)" in record["note"]
    assert "differ in data.root" in record["note"]


def test_a_run_cut_short_is_apart(runs):
    runs.add("code", 0)
    runs.add("code", 1, values={"stopped_early": True})
    assert runs.column("setting") == ["Digits", "Digits, stopped_early=true"]


def test_a_copied_folder_is_not_a_second_trial(runs):
    shutil.copytree(runs.add("code", 0, 0.1, name="a"), runs.root / "copy")
    (runs.root / "link").symlink_to(runs.root)
    runs.add("code", 1, 0.4)
    (record,) = records_of(runs.root)
    assert (record["value"], record["n"]) == ("25.0", "2")
    assert "copy (10.00%) is left out, as it repeats seed 0 of a" in record["note"]


@pytest.mark.parametrize(
    ("settings", "second_seed", "counts"),
    [(WHOLE_SPLITS, 1, ["1", "1"]), ({}, 1, ["2"]), ({}, 0, ["1", "1"])],
    ids=["other data", "another seed's subset", "the same seed's subset of other data"],
)
def test_other_images_are_apart(runs, settings, second_seed, counts):
    runs.add("code", 0, settings=settings, values=checksums("a"))
    runs.add("code", second_seed, settings=settings, values=checksums("b"))
    assert runs.column("n") == counts
    assert len(set(runs.column("setting"))) == len(counts)


def test_other_seeds_subsets_of_other_data_are_apart(runs):
    runs.add("code", 0)
    runs.add("code", 1, values={"source": "replaced in place"})
    assert runs.column("n") == ["1", "1"]


def test_own_images_keep_their_names_and_their_missing_runs(runs):
    def under(root):
        return {"data.class_path": "lit_alt.data.Custom", "data.root": root}

    for root, seed in product(("/cats", "/dogs", "/owls"), (0, 1)):
        runs.plan_run("code", seed, f"{root[1:]}{seed}", under(root))
    for root, seed in ("/cats", 0), ("/cats", 1), ("/dogs", 1):
        runs.add("code", seed, 0.1, under(root), {"source": root}, f"{root[1:]}{seed}")
    found = [(r["setting"].split("=")[1][:4], r["n"], r["missing"]) for r in records_of(runs.root)]
    assert found == [("cats", "2", "0"), ("dogs", "1", "1"), ("owls", "0", "2")]


def test_a_runs_caveats_reach_its_table(runs):
    cut_short = {"stopped_early": True, "bound/train_count": 100}
    runs.add("code", 0, settings={"data.label_noise": 0.5}, values=cut_short)
    for form in "markdown", "csv":
        for caveat in "Stopped early", "probability 0.5", "100 of the 130":
            assert caveat in table_of(runs.root, form)


@pytest.mark.parametrize(
    ("flags", "counts"), [([], ["2"]), (["--data.label_noise=0.1"], ["1", "1"])]
)
def test_a_released_run_pools_only_with_its_like(runs, flags, counts):
    (old,) = RELEASED.glob("runs/finished-*")
    shutil.copytree(old, runs.root / "old")
    today = config_of(
        [f"--config={RELEASED / 'finished.yaml'}", "--seed_everything=1", *flags]
    ).settings
    runs.add("text", 1, values={"config": today, "sizes": result_of(old)["sizes"]})
    assert runs.column("n") == counts


def test_released_folders_as_they_are():
    found = [(r["value"], r["n"], r["missing"]) for r in records_of(RELEASED)]
    assert found == [("76.67", "1", "0"), ("", "0", "1")]


def test_a_single_run(finished_run):
    (record,) = records_of(finished_run)
    assert float(record["value"]) == round(100 * result_of(finished_run)["test/error"], 2)


def test_what_a_sweep_planned_and_lacks_is_missing(runs):
    for seed in range(5):
        runs.plan_run("code", seed, f"seed{seed}")
    runs.plan_run("standard", 0, "standard")
    runs.add("code", 0, 0.25, name="seed0")
    (runs.add("code", 1, name="seed1") / "result.json").write_text('{"format_version": 1, "te')
    runs.add("code", 2, float("nan"), name="seed2")
    runs.add("vat", 3, name="seed3")
    standard, code, vat = records_of(runs.root)
    assert [(r["value"], r["n"], r["missing"]) for r in (standard, code, vat)] == [
        ("", "0", "1"),
        ("25.0", "1", "4"),
        ("10.0", "1", "0"),
    ]
    for fault in "seed1: result.json is damaged", "seed3: holds another", "seed4: not started":
        assert fault in code["note"]
    assert "1 of 5" in table_of(runs.root)


def test_a_damaged_run_outside_any_plan_is_listed(runs):
    (runs.add("code", 0, name="broken") / "result.json").write_text("[]")
    for form in "terminal", "markdown", "latex", "csv":
        assert "broken: result.json is damaged" in table_of(runs.root, form)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("{", "damaged"), ('{"format_version": 1}', "damaged"), ('{"format_version": 2}', "Upgrade")],
)
def test_an_unreadable_plan_is_an_error(runs, capsys, text, expected):
    (runs.root / "sweep.json").write_text(text)
    assert expected in error_of(capsys, ["table", runs.root])


@pytest.mark.parametrize("key", ["model.regularizer.code", "model.backbone.code"])
def test_two_programs_are_neither_averaged_nor_chosen_between(runs, key):
    for seed, (code, error) in enumerate([("aaa", 0.1), ("aaa", 0.3), ("bbb", 0.8)]):
        runs.add("vat", seed, error, values={"origins": {key: f"1:{code}"}, "heldout/error": error})
    first, second = records_of(runs.root)
    assert (first["value"], second["value"]) == ("20.0", "80.0")
    assert "code=bbb" in second["setting"] + second["method"]
