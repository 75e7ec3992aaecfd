"""The manual's tables are those of the CSV files in results/, which are those of the runs."""

import csv
import shutil
from itertools import product

import numpy as np
import pytest
import yaml
from scipy import stats

from studies.results.__main__ import main
from studies.results.kept_runs import read_runs
from studies.results.manual import PAGE, PLAN, filled, read_blocks
from tests.helpers import ROOT, rows_of
from tests.reporting.edited_runs import table_of

CONTROL, DUAL = [0.31, 0.335, 0.3], [0.281, 0.29, 0.262]
WEIGHT = "model.regularizer.weight"


@pytest.fixture
def published(runs, tmp_path):
    """Keeps the runs, publishes one entry, and returns the page."""

    def publish(**entry):
        for path in PAGE, PLAN:
            (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / PLAN).write_text(yaml.safe_dump({"study": entry}, sort_keys=False))
        (tmp_path / PAGE).write_text(
            "A\n<!-- results: study -->\nstale\n<!-- end of results -->\nB"
        )
        main([f"--root={tmp_path}", "keep", "study", str(runs.root), "--commit=1234e56"])
        main([f"--root={tmp_path}", "publish"])
        return (tmp_path / PAGE).read_text(encoding="utf-8")

    return publish


def add_arms(runs):
    for weight, errors in (0.0, CONTROL), (0.1, DUAL):
        for seed, error in enumerate(errors):
            runs.add("code", seed, error, {WEIGHT: weight}, {"git_commit": None})


def test_the_manual_agrees_with_the_kept_results():
    page, blocks = (ROOT / PAGE).read_text(encoding="utf-8"), read_blocks(ROOT)
    assert page == filled(page, blocks), "Run: python -m studies.results publish"
    figures = [block.figure_path for block in blocks.values() if block.figure_text]
    assert all((ROOT / PAGE.parent / figure).exists() for figure in figures)


def test_arms_have_their_means_cost_and_paired_interval(runs, published, tmp_path):
    add_arms(runs)
    rows = {"Control": {WEIGHT: 0}, "Dual": {WEIGHT: 0.1}}
    page = published(rows=rows, pairs=[["Dual", "Control"]], figure="Errors")
    assert f"| Dual | 3 | {100 * np.mean(DUAL):.2f} ± {100 * np.std(DUAL, ddof=1):.2f} |" in page
    low, high = stats.ttest_rel(DUAL, CONTROL).confidence_interval()
    assert f"| Dual minus Control | -3.73 ({100 * low:.2f} to {100 * high:.2f}) |" in page
    assert "commit 1234e56" in page
    assert (page[:2], page[-2:], "stale" in page) == ("A\n", "\nB", False)
    assert (tmp_path / "docs" / "figures" / "study.png").exists()
    with (tmp_path / "results" / "study.csv").open(encoding="utf-8") as file:
        kept = list(csv.DictReader(file))
    assert sorted(float(row["test/error"]) for row in kept) == sorted(CONTROL + DUAL)
    seconds = sum(row["time/train_s"] for row in rows_of(runs.real))
    assert float(kept[0]["time/train_minutes"]) == pytest.approx(seconds / 60, abs=1e-3)


def test_runs_can_be_added_after_the_kept_ones_are_gone(runs, tmp_path):
    (tmp_path / "results").mkdir()
    keep = [f"--root={tmp_path}", "keep", "study", str(runs.root), "--commit=1234e56"]
    gone = runs.add("code", 0, 0.3, name="gone")
    runs.add("code", 1, 0.2, name="still_here")
    main(keep)
    shutil.rmtree(gone)
    runs.add("code", 2, 0.1, name="new")
    main([*keep, "--add"])
    kept = read_runs(tmp_path / "results" / "study.csv")
    assert sorted((run.seed, run.result["test/error"]) for run in kept) == [
        (0, 0.3),
        (1, 0.2),
        (2, 0.1),
    ]


def test_a_row_of_two_experiments_is_refused(runs, published):
    add_arms(runs)
    with pytest.raises(SystemExit, match="not the seeds of one experiment"):
        published(rows={"Both": {"data": "Digits"}})


def test_a_grid_gets_the_scores_that_its_runs_get(runs, published):
    gaps = iter(np.random.default_rng(0).random(4))
    for size, lr in product([100, 200], [0.1, 0.2]):
        values = {"bound/zero_one/heldout": next(gaps), "measure/a": size * lr**2}
        settings = {"data.train_size": size, "model.optimizer.lr": lr, "data.label_noise": 0.2}
        runs.add("standard", 0, settings=settings, values=values)
    lines = published(kind="measures").splitlines()
    expected = table_of(runs.root, "markdown", "--rank")
    for name in "measure/a", "best single setting", "random within equal m: mean":
        (line,) = (line for line in lines if line.startswith(f"| {name}"))
        assert line.split(" | ")[2] in next(row for row in expected.splitlines() if name in row)
