"""Every number says what it is of, and is neither averaged nor compared across other meanings."""

import re
import shutil

import pytest

import lit_alt
from tests.helpers import ROOT, error_of, result_of
from tests.reporting.edited_runs import records_of, table_of

RELEASED = ROOT / "tests" / "format_v1_e0cc744" / "runs"
CERTIFICATE = "certificate/bound"


def certified(bound, delta=0.05, surrogate="dino"):
    return {CERTIFICATE: bound, "certificate": {"delta": delta, "surrogate": surrogate, "of": 1}}


@pytest.mark.parametrize("flags", [[], [f"--metric={CERTIFICATE}"]])
@pytest.mark.parametrize(
    ("other", "shown"),
    [({"delta": 0.9}, "δ=0.9, surrogate=dino"), ({"surrogate": "b"}, "δ=0.05, surrogate=b")],
)
def test_certificates_are_averaged_only_at_one_delta_and_surrogate(runs, flags, other, shown):
    for seed, values in enumerate([certified(0.3), certified(0.5), certified(0.2, **other), {}]):
        runs.add("standard", seed, values=values)
    found = records_of(runs.root, CERTIFICATE, *flags)
    assert [(r["value"], r["n"], r["note"].split(";")[0]) for r in found] == [
        ("40.0", "2", "δ=0.05, surrogate=dino"),
        ("20.0", "1", shown),
    ]
    text = table_of(runs.root, "markdown", *flags)
    assert shown in text
    assert "40.00 ± 14.14" in text
    assert "33.33" not in text


def test_rows_are_not_compared_by_certificates_of_other_deltas(runs):
    runs.add("standard", 0, values=certified(0.3))
    runs.add("vat", 0, values=certified(0.2, delta=0.9))
    for metrics in [CERTIFICATE], ["test/error", CERTIFICATE]:
        rows = lit_alt.table(runs.root, metrics)
        differences = [row["note"] for row in rows if row["quantity"] == "difference"]
        assert differences == (["of test/error"] if len(metrics) == 2 else [])


@pytest.mark.parametrize(
    ("key", "about"),
    [
        ("test/fog/error", lambda i: {"test_set_fog": {"checksum": f"c{i}"}}),
        (
            "measure/flat",
            lambda i: {"measured_by": {"measure/flat": {"class_path": "F", "init_args": {"a": i}}}},
        ),
    ],
)
def test_one_name_for_other_images_or_another_measure_is_not_averaged(runs, key, about):
    for seed, (value, version) in enumerate([(0.1, 0), (0.3, 0), (0.8, 1)]):
        runs.add("vat", seed, values={key: value, **about(version)})
    assert runs.column("n", key) == ["2", "1"]
    assert len(set(runs.column("note", key))) == 2


def test_rows_are_not_compared_across_a_setting_that_changes_the_meaning(runs):
    for index, delta in enumerate([0.05, 0.5, 0.9]):
        values = {"bound/zero_one/direct": 0.5 - delta / 10, "bound/zero_one/heldout": delta}
        runs.add("vat", 0, index / 10, {"bounds.delta": delta}, values)
    flags = "--by=bounds.delta", "--metric=bound/zero_one/direct"
    assert runs.column("value", "bound/zero_one/direct", *flags) == ["49.5", "45.0", "41.0"]
    assert runs.column("value", "difference", *flags) == []
    assert "bfseries" not in table_of(runs.root, "tabular", *flags)
    correlations = {r["against"]: r for r in records_of(runs.root, "rank_correlation", *flags)}
    assert correlations["bound/zero_one/direct"]["value"] == ""
    assert len(runs.column("value", "difference", "--by=bounds.delta")) == 3


def test_the_gap_under_label_noise_is_between_equally_noisy_labels(runs):
    memorised = {"bound/zero_one/train": 0.0, "bound/zero_one/heldout": 0.9}
    learnt = {"bound/zero_one/train": 0.365, "bound/zero_one/heldout": 0.2}
    measured = learnt | {"bound/zero_one/noisy_heldout": 0.5}
    for method, values in ("standard", memorised), ("pi", learnt), ("vat", measured):
        runs.add(method, 0, settings={"data.label_noise": 0.4}, values=values)
    # 0.6 × 0.2 + 0.4 × 0.9 − 0.365
    assert runs.column("value", "gap/zero_one") == ["90.0", "11.5", "13.5"]
    assert "labels as noisy" in " ".join(table_of(runs.root).split())
    assert all("gap/ramp" not in run.summary for run in lit_alt.load_runs(runs.root))


def test_an_adopted_network_has_no_training_settings(runs):
    adopted = {"trained_elsewhere": True, "init_from": {"file": "weights.pt"}}
    for seed, rate in enumerate([0.001, 0.002]):
        settings = {"model.optimizer.lr": rate, "data.class_path": "lit_alt.data.CIFAR10"}
        runs.add("code", seed, settings=settings, values=adopted)
    shutil.copytree(RELEASED / "adopted", runs.root / "released")
    for form in "terminal", "csv":
        assert not re.search(r"lr=|optimizer|Dual|max_epochs", table_of(runs.root, form))
    assert [(r["setting"], r["method"], r["n"]) for r in records_of(runs.root)] == [
        ("CIFAR-10, trained elsewhere", "Adopted network", "2"),
        ("Digits, trained elsewhere", "Adopted network", "1"),
    ]


def test_averaged_views_show_even_where_every_run_has_them(runs):
    runs.add("vat", 0, settings={"model.test_views": "flip"})
    for form in "terminal", "tabular", "csv":
        assert "model.test_views=flip" in table_of(runs.root, form)


def test_a_class_may_be_named(runs, capsys):
    for seed, names in enumerate([["cat", "dog/wolf"], ["dog/wolf", "cat"]]):
        data = result_of(runs.real)["data"] | {"class_names": names}
        errors = {"test/class_error/0": 0.1, "test/class_error/1": 0.4}
        runs.add("vat", seed, values={"data": data, **errors})
    named, numbered = "test/class_error/dog/wolf", "test/class_error/1"
    assert runs.column("value", named, f"--metric={named}") == ["25.0"]
    notes = runs.column("note", numbered, f"--metric={numbered}")
    assert [note.split(";")[0] for note in notes] == ["class=dog/wolf", "class=cat"]
    message = error_of(capsys, ["table", runs.root, "--metric=test/class_error/ship"])
    assert "Choose from: cat, dog/wolf" in message


@pytest.mark.parametrize(("second", "counts"), [("a", ["2"]), ("b", ["1", "1"])])
def test_with_one_split_seed_every_seed_must_have_the_same_images(runs, second, counts):
    for seed, train in enumerate(["a", second]):
        checksums = {"checksums": {"train": train, "test": "t"}}
        runs.add("vat", seed, settings={"data.split_seed": 0}, values=checksums)
    assert runs.column("n") == counts
    assert "luck of that draw" in runs.column("note")[0]
