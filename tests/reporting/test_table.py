"""The numbers that `table` prints, and its four formats."""

import csv
import io
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import lit_alt
from lit_alt.errors import InputError
from lit_alt.reporting.formats import as_markdown
from lit_alt.reporting.latex_text import latex_text
from lit_alt.reporting.tables import Table
from lit_alt.utils.statistics import (
    difference,
    rank_correlation,
    rank_correlation_interval,
    summarize,
    welch_interval,
)
from tests.helpers import ROOT, error_of
from tests.reporting.edited_runs import METHODS, records_of, table_of

STANDARD, DUAL = [0.31, 0.335, 0.3, 0.323], [0.281, 0.29, 0.262]


def add_two_methods(runs):
    for method, errors in ("standard", STANDARD), ("code", DUAL):
        for seed, error in enumerate(errors):
            runs.add(method, seed, error)


@pytest.mark.parametrize("sizes", [(2, 2), (3, 5), (30, 2)])
def test_the_interval_is_scipys(sizes):
    random = np.random.default_rng(0)
    first, second = random.normal(0, 1, sizes[0]), random.normal(1, 3, sizes[1])
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    found = welch_interval(summarize(first.tolist()), summarize(second.tolist()))
    assert found == pytest.approx(tuple(expected))


@pytest.mark.parametrize("first", [[0.1], [0.1, 0.1, 0.1]])
def test_there_is_no_interval_without_a_spread(first):
    assert welch_interval(summarize(first), summarize([0.2, 0.2])) is None


@pytest.mark.parametrize(
    ("seeds", "pairs"), [((3, 2, 1, 0), 4), ((1, 2, 9), 2), ((2, 3, 8, 9), 0), ((3, 9), 0)]
)
def test_runs_are_paired_by_seed_where_most_seeds_are_shared(seeds, pairs):
    random = np.random.default_rng(0)
    first, second = ({seed: random.normal() for seed in own} for own in (seeds, range(4)))
    if pairs:
        expected = stats.ttest_rel(
            *zip(*((first[s], second[s]) for s in seeds if s < 4), strict=True)
        )
    else:
        expected = stats.ttest_ind([*first.values()], [*second.values()], equal_var=False)
    found = difference(first, second)
    assert found.pairs == pairs
    assert found.interval == pytest.approx(tuple(expected.confidence_interval()))
    assert found.value == pytest.approx(np.mean(found.interval))


def test_equal_differences_give_no_interval_of_zero_width():
    found = difference({0: 0.3, 1: 0.4}, {0: 0.1, 1: 0.2})
    assert found.pairs == 0
    assert found.interval[0] < 0.19


def test_a_correlations_interval_covers_the_true_one():
    random, covered = np.random.default_rng(0), []
    for sample in random.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], (500, 18)):
        low, high = rank_correlation_interval(rank_correlation(*sample.T), 18)
        covered.append(low <= 6 / np.pi * np.arcsin(0.3) <= high)
    assert 0.93 <= np.mean(covered) <= 0.98
    assert rank_correlation_interval(1.0, 18) is None


def test_gaps_that_differ_by_rounding_alone_tie():
    assert rank_correlation([1, 2, 3], [0.3 - 0.1, 0.4 - 0.2, 0.9 - 0.7]) is None


@pytest.mark.parametrize("form", ["terminal", "markdown", "latex"])
def test_every_layout_has_the_same_numbers(runs, form):
    add_two_methods(runs)
    text = table_of(runs.root, form).replace(r"$\pm$", "±").replace("$-$", "-")
    for errors in 100 * np.array(STANDARD), 100 * np.array(DUAL):
        cell = f"{errors.mean():.2f} ± {errors.std(ddof=1):.2f}"
        assert re.search(rf"{cell}[ |&]+{len(errors)}\b", text)
    low, high = stats.ttest_rel(DUAL, STANDARD[:3]).confidence_interval()
    row = rf"Dual-cutout \(code\)[ |&]+Standard[ |&]+-3.73[ |&]+{100 * low:.2f} to {100 * high:.2f}"
    assert re.search(f"{row}[ |&]+paired, n=3", text)


def test_csv_has_them_in_columns(runs):
    add_two_methods(runs)
    _, dual = records_of(runs.root)
    assert [dual[name] for name in ("value", "sd", "n", "unit")] == [
        "27.77",
        "1.43",
        "3",
        "per cent",
    ]
    (found,) = records_of(runs.root, "difference")
    assert (found["kind"], found["n"]) == ("paired", "3")
    interval = stats.ttest_rel(DUAL, STANDARD[:3]).confidence_interval()
    ends = [float(found[end]) / 100 for end in ("low", "high")]
    assert ends == pytest.approx(tuple(interval), abs=5e-5)


def test_terms_are_ranked_against_the_gap_within_one_setting(runs):
    gaps, variations = [0.1, 0.2, 0.3, 0.4], [1.0, 3.0, 2.0, 9.0]
    for index, (gap, variation) in enumerate(zip(gaps, variations, strict=True)):
        values = {"bound/zero_one/train": 0.05, "bound/zero_one/heldout": 0.05 + gap}
        values |= {"variation/cutout/total": variation, "bound/zero_one/product": gap}
        runs.add(["standard", "code"][index // 2], index % 2, values=values)
    runs.add("standard", 2, settings={"model.optimizer.lr": 1.0}, name="z")
    ranked = [r for r in records_of(runs.root, "rank_correlation") if r["n"] == "4"]
    rho = {record["against"]: (record["value"], record["note"]) for record in ranked}
    assert rho["variation/cutout/total"] == ("0.8", "")  # 1 − 6 · 2 / (4 · 15)
    assert rho["bound/zero_one/product"] == ("1.0", "tied to the gap by construction")
    assert rho["head/variation"] == ("", "")
    assert runs.column("value", "gap/zero_one")[:2] == ["15.0", "35.0"]
    text = table_of(runs.root)
    assert re.search(r"variation/cutout/total +estimate +\+0.80 +2.00 ± 1.41 +5.50 ± 4.95", text)
    assert re.search(r"bound/zero_one/product \(%\) +exact +† \+1.00", text)
    assert "nan" not in text.lower()


def test_six_methods_fit_a_terminal(runs):
    for method in reversed(METHODS):
        for seed in range(2):
            runs.add(method, seed, 0.3 + seed / 100)
    names = "Standard, Single-cutout, Dual-cutout (code), Dual-cutout (text), Π-model, VAT"
    assert runs.column("method") == names.split(", ")
    assert len(runs.column("value", "difference")) == 15
    assert max(map(len, table_of(runs.root).splitlines())) <= 100


def test_names_stay_text(runs):
    runs.add(
        "standard", 0, settings={"model.regularizer.class_path": "=1+1|<b>*a*\n50%_$x$\\input"}
    )
    assert runs.column("method") == [r"'=1+1|<b>*a*\n50%_$x$\input"]
    assert r"| =1+1\|\<b\>\*a\*\\n50%\_\$x\$\\input |" in table_of(runs.root, "markdown")
    latex = r"a{*}\textbackslash{}n50\%\_\$x\$\textbackslash{}input & 10.00"
    assert latex in table_of(runs.root, "latex")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["table"], "DIR"),
        (["table", "nowhere"], "nowhere is not a folder"),
        (["table", "."], "no runs"),
        (["table", ".", "--format=word"], "markdown"),
        (["report", ".", "--out=page.doc"], ".png"),
        (["report", ".", "--term=head/variaton"], "Did you mean head/variation?"),
    ],
)
def test_bad_input_gets_a_short_error(capsys, arguments, expected):
    assert expected in error_of(capsys, arguments)


@pytest.mark.parametrize("argument", ["sweep", "--help"])
def test_table_imports_no_torch(runs, argument):
    for seed in range(3):
        values = {"head/variation": seed, "bound/zero_one/train": seed / 10}
        runs.add("standard", seed, seed / 10, values=values)
        runs.add("code", seed, seed / 20)
    command = [sys.executable, "-X", "importtime", "-m", "lit_alt", "table", argument]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    imported = {line.split()[-1].partition(".")[0] for line in done.stderr.splitlines()}
    assert "lit_alt" in imported
    assert not imported & {"torch", "lightning", "wandb", "matplotlib"}
    assert ("example: " if argument == "--help" else "10.00 ± 10.00") in done.stdout


def test_python_gets_the_csvs_rows_unrounded(runs):
    add_two_methods(runs)
    rows = lit_alt.table(str(runs.root))
    printed = list(csv.DictReader(io.StringIO(table_of(runs.root, "csv"))))
    assert [list(row) for row in rows] == [list(row) for row in printed]
    assert [row["quantity"] for row in rows] == [row["quantity"] for row in printed]
    assert rows[1]["value"] == pytest.approx(100 * np.mean(DUAL), abs=1e-12)
    assert (rows[1]["n"], rows[1]["low"]) == (3, None)
    with pytest.raises(InputError, match="a key or a list of keys"):
        lit_alt.table(runs.root, metric=3)


def test_python_ranks_measures_and_writes_nothing(runs):
    for seed in range(3):
        runs.add("vat", seed, values={"bound/zero_one/heldout": seed / 10, "measure/a": seed})
    first = lit_alt.table(runs.root, rank=True)[0]
    assert (first["against"], first["quantity"], first["value"]) == ("measure/a", "kendall_tau", 1)
    assert not (runs.root / "ranking.png").exists()


def test_a_ranking_replaces_its_own_figure_and_no_other(runs, said):
    for seed in range(3):
        runs.add("vat", seed, values={"bound/zero_one/heldout": seed / 10})
    figure = runs.root / "ranking.png"
    for _ in range(2):
        table_of(runs.root, "csv", "--rank")
    assert "left out" not in said.text
    figure.write_text("mine")
    assert "kendall_tau" in table_of(runs.root, "csv", "--rank")
    assert figure.read_text() == "mine"


@pytest.mark.parametrize("form", ["terminal", "markdown", "latex", "tabular", "csv"])
def test_each_metric_has_its_column(runs, form):
    runs.add("standard", 0, 0.1234, values={"test/ece": 0.5678})
    text = table_of(runs.root, form, "--metric=test/error", "--metric=test/ece")
    assert re.search(r"12\.34[ |&]+56\.78" if form != "csv" else r"12\.34.*\n.*ece.*56\.78", text)


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("λόγος", r"$\lambda$$\acute{o}$$\gamma$$o$$\varsigma$"),
        ("ΑΥ µ", r"$\mathrm{A}$$\Upsilon$ $\mu$"),  # noqa: RUF001
        ("--a ?`", "-{}-a ?{`}"),
    ],
)
def test_latex_has_every_greek_letter_and_no_ligature(text, latex):
    assert latex_text(text) == latex


def test_a_name_begins_no_list_in_markdown():
    notes = ["1. a", "- b", "+c"]
    assert as_markdown(Table("", notes=notes)).endswith("- 1\\. a\n- \\- b\n- +c")
