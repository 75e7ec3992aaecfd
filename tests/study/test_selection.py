"""Tuning by validation error, and the options that choose a table's rows, names and metric."""

import re
import shutil
import subprocess

import pytest

from lit_alt.cli import main
from lit_alt.config.settings import SETTINGS, Setting, is_optional
from lit_alt.reporting.pages import markup
from lit_alt.runs import identity
from lit_alt.study import paper
from tests.helpers import error_of
from tests.reporting.edited_runs import records_of, table_of

FORMS = "terminal", "markdown", "latex", "tabular", "csv"
NO_VALIDATION = {"sizes": {"train": 130, "labelled": 130, "val": 0, "test": 61}}


def add_tuning(runs, key, **values):
    """The second setting is the best on validation images, and the worst on test images."""
    for setting, validation, test in (0.1, 0.3, 0.1357), (0.2, 0.2, 0.4321), (0.3, 0.25, 0.2468):
        runs.add("vat", 0, test, {key: setting}, {"heldout/error": validation, **values})


@pytest.mark.parametrize("key", ["model.regularizer.weight", "model.optimizer.lr", "model.mixup"])
def test_only_the_chosen_setting_has_a_test_error(runs, monkeypatch, key):
    add_tuning(runs, key)
    assert runs.column("value", "heldout/error") == ["20.0", "25.0", "30.0"]
    assert runs.column("kind", "bound/zero_one/direct") == ["not certified"]
    monkeypatch.setattr(markup, "svg_url", lambda figure: "")
    assert main(["report", str(runs.root)]) == 0
    page = (runs.root / "report.html").read_text(encoding="utf-8")
    for text in page, *(table_of(runs.root, form) for form in FORMS):
        assert "43.21" in text
        assert not re.search(r"13\.57|24\.68", text)
    asked = runs.column("value", "test/error", "--metric=test/error")
    assert asked == ["13.57", "43.21", "24.68"]


def test_settings_are_ranked_on_the_seeds_that_they_share(runs):
    key = "model.regularizer.weight"
    add_tuning(runs, key)
    runs.add("vat", 1, 0.5679, {key: 0.2}, {"heldout/error": 0.9})
    runs.plan_run("vat", 0, "later", {key: 0.4})
    chosen = records_of(runs.root)[0]
    assert (chosen["method"], chosen["value"], chosen["n"]) == ("VAT, weight=0.2", "50.0", "2")
    assert "the choice may change" in chosen["note"]


def test_with_no_validation_split_nothing_is_chosen(runs):
    add_tuning(runs, "model.regularizer.weight", **NO_VALIDATION)
    assert runs.column("value") == ["13.57", "43.21", "24.68"]
    assert "set data.val_size" in runs.column("note")[0]


def test_each_optimizer_is_a_row_with_its_own_best_rate(runs):
    for name, rate, error in ("SGD", 0.1, 0.2), ("SGD", 0.3, 0.1), ("AdamW", 0.001, 0.3):
        config = runs.config("standard", 0, {"model.optimizer.lr": rate})
        if name == "AdamW":
            optimizer = {"class_path": "torch.optim.AdamW", "init_args": {"lr": rate, "eps": 1e-8}}
            config["model"]["optimizer"] = optimizer
        runs.add("standard", 0, error, values={"config": config, "heldout/error": error})
    assert len(set(runs.column("setting"))) == 2
    assert runs.column("method", "test/error", "--by=model.optimizer")[:2] == [
        "Standard, model.optimizer=SGD, model.optimizer.lr=0.3",
        "Standard, model.optimizer=AdamW",
    ]
    assert runs.column("value", "difference", "--by=model.optimizer.class_path") == ["20.0"]


@pytest.mark.parametrize(
    ("key", "cell"),
    [
        ("mine", "0.300 ± 0.141"),
        ("measure/x", "0.300 ± 0.141"),
        ("test/fog/error", "30.00 ± 14.14"),
    ],
)
def test_any_recorded_value_can_be_the_metric(runs, key, cell):
    for seed, values in enumerate([{key: 0.2}, {key: 0.4}, {}]):
        runs.add("standard", seed, values=values)
    runs.add("vat", 0)
    assert f"{cell} (n=2)" in table_of(runs.root, "terminal", f"--metric={key}")
    assert runs.column("n", key, f"--metric={key}") == ["2", "0"]
    assert (cell in table_of(runs.root)) == (key != "mine")


@pytest.mark.parametrize("key", ["bound/zero_one/direct", "certificate/bound"])
def test_a_bound_has_the_status_of_its_worst_run(runs, key):
    for method, seed, bound in ("standard", 0, 0.5), ("standard", 1, 1.1), ("vat", 0, 0.4):
        runs.add(method, seed, values={key: bound})
    assert runs.column("kind", key) == ["vacuous", "certified"]
    assert re.search(r"varies.*80.00 ± 42.43 v +40.00", table_of(runs.root))
    assert "(vacuous)" in table_of(runs.root, "tabular", f"--metric={key}")


def test_the_tabular_has_a_column_for_each_comparison_with_its_best_in_bold(runs):
    for depth, errors in (10, (0.2, 0.1)), (16, (0.3, 0.4)):
        for method, error in zip(("standard", "pi"), errors, strict=True):
            runs.add(method, 0, error, {"model.backbone.depth": depth})
    labels = "--label", "Π-model", "Ours (λ=1)", "--label", "Digits, model.backbone.depth=10", "A"
    text = table_of(runs.root, "tabular", *labels)
    assert [line for line in text.splitlines() if not line.startswith("%")] == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"Method & A & Digits, model.backbone.depth=16 \\",
        r"\midrule",
        r"Standard & 20.00 & \bfseries 30.00 \\",
        r"Ours ($\lambda$=1) & \bfseries 10.00 & 40.00 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert runs.column("value", "test/error", "--only=model.backbone.depth=16") == ["30.0", "40.0"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_unedited(runs, tmp_path):
    add_tuning(runs, "model.regularizer.weight")
    runs.add("pi", 0)
    label = "--label", "VAT", "[é] 50% of a_b & γ − Δ ≥ {x}"
    body = "".join(table_of(runs.root, form, *label) for form in ("latex", "tabular"))
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "a.tex").write_text(f"{start}\n{body}\\end{{document}}", encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout[-500:]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--metric=test/eror"], "Did you mean test/error?"),
        (["--metric=dataset"], "not a recorded key"),
        (["--by=lr"], "Did you mean model.optimizer.lr?"),
        (["--label", "Standrd", "Plain"], "Did you mean Standard?"),
        (["--label", "Standard", "VAT"], "the same name"),
        (["--only=SVHN"], "Digits"),
    ],
)
def test_bad_options_get_a_short_error(runs, capsys, flags, expected):
    runs.add("standard", 0)
    runs.add("vat", 0)
    assert expected in error_of(capsys, ["table", runs.root, *flags])


def test_an_added_key_departs_from_the_paper_only_when_it_is_set(runs, monkeypatch):
    monkeypatch.setitem(SETTINGS, "model.newer", Setting(default=True))

    def changes(settings):
        config = runs.config("standard", 0, settings)
        return set(paper.recipe_changes(identity.experiment_settings(config)))

    plain = changes({})
    assert not any(is_optional(change.partition("=")[0]) for change in plain)
    assert changes({"model.newer": True}) == plain
    assert changes({"model.newer": False}) - plain == {"model.newer=false"}


def test_a_recipe_is_tuned_unless_it_is_asked_for_as_rows(runs):
    for policy, validation, test in (None, 0.3, 0.1), ("rand", 0.2, 0.4):
        runs.add("vat", 0, test, {"data.policy": policy}, {"heldout/error": validation})
    assert runs.column("note")[-1] == "not chosen"
    assert runs.column("value") == ["40.0", ""]
    assert runs.column("value", "test/error", "--by=data.policy") == ["10.0", "40.0"]


def test_other_images_under_one_name_are_noted(runs):
    for seed in 0, 1:
        about = {"test/fog/error": 0.5, "test_set_fog": {"checksum": str(seed)}}
        runs.add("vat", seed, values=about)
    assert "differ in the images of the test set fog" in runs.column("note")[0]


def test_a_methods_argument_can_be_asked_for_as_rows(runs):
    add_tuning(runs, "model.regularizer.weight")
    found = records_of(runs.root, "test/error", "--by=model.regularizer.weight")
    assert [(r["method"], r["value"]) for r in found] == [
        ("VAT, weight=0.1", "13.57"),
        ("VAT, weight=0.2", "43.21"),
        ("VAT, weight=0.3", "24.68"),
    ]


@pytest.mark.parametrize(
    ("key", "values", "order"),
    [
        ("data.train_size", [1200, None, 300, 600], ["30.0", "40.0", "10.0", "20.0"]),
        ("model.mixup", [1.0, 0.0, 0.2], ["20.0", "30.0", "10.0"]),
    ],
)
def test_rows_are_in_the_order_of_their_numbers(runs, key, values, order):
    for index, value in enumerate(values, start=1):
        runs.add("vat", 0, index / 10, {key: value})
    assert runs.column("value", "test/error", f"--by={key}") == order


def test_validation_error_chooses_among_parameter_groups_of_any_form(runs):
    norms = {"norms": {"params": "norms", "weight_decay": 0}}
    for groups, validation in (norms, 0.2), (norms | {"head": {"lr": 0.1}}, 0.3), (None, 0.4):
        runs.add(
            "vat", 0, settings={"model.param_groups": groups}, values={"heldout/error": validation}
        )
    assert runs.column("note", "heldout/error") == ["chosen", "not chosen", "not chosen"]
