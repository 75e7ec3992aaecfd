import html
import re

import pytest

from lit_alt.reporting.pages import markup, study_page
from lit_alt.reporting.pages.study_answers import about_all, about_comparison
from lit_alt.study.selection import select
from tests.reporting.edited_runs import CHARTS, page_of, text_of

WEIGHT = "model.regularizer.weight"


@pytest.fixture
def undrawn(few_charts, monkeypatch):
    monkeypatch.setattr(markup, "svg_url", lambda figure: "")


def opening_of(page):
    return text_of(re.split("<h2>|<h3>", page)[0])


def answer_of(runs, **view):
    return about_comparison(*select(runs.root, **view).comparisons)


def test_a_sweeps_page_has_every_chart_and_table_and_names_stay_text(runs):
    runs.add("standard", 0, 0.1)
    (runs.add("standard", 1, 0.2, name="<i>") / "metrics.jsonl").write_text("{")
    runs.add("code", 0, settings={"model.regularizer.class_path": r"<b>$\oops$"})
    runs.plan_run("vat", 0, "<script>")
    page = page_of(runs.root)
    titles = html.unescape(page)
    assert all(f'alt="{chart.title}"' in titles for chart in CHARTS)
    assert page.count('alt="Sample views"') == 2
    for text in "15.00 ± 7.07", "rademacher/head", "The curves leave out &lt;i&gt;", "&lt;script":
        assert text in page
    assert "Unfinished: 3 of 4 runs done" in page
    assert not re.search("<i>|<b>|<script", page)
    assert all(address.startswith("data:") for address in re.findall('src="([^"]*)"', page))


@pytest.mark.usefixtures("undrawn")
def test_a_comparison_opens_with_what_the_experiment_was(runs):
    sizes = {"sizes": {"train": 130, "labelled": 50, "val": 51, "test": 61}}
    runs.add("standard", 0, 0.2, values=sizes)
    runs.add("vat", 0, 0.1, {WEIGHT: 0.7}, sizes)
    opening = opening_of(page_of(runs.root))
    expected = [
        "Finished: 2 runs Standard and VAT on Digits",
        "VAT has the best mean test error: 10.00% over 1 seed. Chance unknown",
        "130 training images, 50 labels",
        "means the validation split",
        "VAT weight=0.7",
    ]
    assert [text for text in expected if text not in opening] == []


@pytest.mark.parametrize(("last", "chance"), [(0.31, "Beyond chance"), (0.39, "May be chance")])
def test_the_answer_says_whether_the_best_is_clear(runs, last, chance):
    for seed, errors in enumerate([(0.2, 0.1), (0.3, 0.2), (0.4, last)]):
        for method, error in zip(("standard", "vat"), errors, strict=True):
            runs.add(method, seed, error, values={"my/accuracy": 1 - error})
    for metric in None, "my/accuracy":
        answer = answer_of(runs, metric=metric)
        assert answer.finding.startswith("VAT has the best mean")
        assert answer.chance == chance


def test_a_lead_that_the_shared_seeds_contradict_is_not_beyond_chance(runs):
    for seed, error in enumerate([0.30, 0.31, 0.32]):
        runs.add("standard", seed, error)
    for seed, error in enumerate([0.35, 0.361, 0.372, 0.0]):
        runs.add("vat", seed, error)
    answer = answer_of(runs)
    assert answer.finding.startswith("VAT")
    assert answer.chance == "May be chance"


@pytest.mark.parametrize(
    ("weights", "best", "edge"),
    [
        ((0.1, 0.2, 0.3), 0.3, "weight=0.3 is the highest tried"),
        ((0.1, 0.2, 0.3), 0.1, "weight=0.1 is the lowest tried"),
        ((0.1, 0.2, 0.3), 0.2, None),
        ((0.0, 0.2, 0.3), 0.0, None),
    ],
)
def test_tuning_says_when_the_winner_lies_at_the_edge(runs, weights, best, edge):
    for weight in weights:
        runs.add("vat", 0, 0.5, {WEIGHT: weight}, {"heldout/error": 0.1 + abs(weight - best)})
    cautions = answer_of(runs).cautions
    assert [edge in caution for caution in cautions] == ([True] if edge else [])


@pytest.mark.usefixtures("undrawn")
def test_a_tuning_page_names_the_winner_first_and_has_no_chart_of_one_point(runs):
    for weight in 0.1, 0.2, 0.3:
        runs.add("vat", 0, 0.4321, {WEIGHT: weight}, {"heldout/error": weight})
    page = page_of(runs.root)
    assert re.search(r"chose VAT, weight=0.1.* 10.00%.* 43.21%", opening_of(page))
    assert page.index("<table") < page.index("<img")
    assert not re.search('alt="(Each seed|The gap against the)', page)


@pytest.mark.usefixtures("undrawn")
def test_a_grid_opens_with_its_best_measure_and_gets_one_chart_a_comparison(runs):
    depths = range(study_page.MOST_WITH_ALL_CHARTS + 4)
    for depth in depths:
        values = {"bound/zero_one/train": 0, "bound/zero_one/heldout": depth / 10}
        values |= {"measure/good": depth, "measure/poor": depth % 2}
        runs.add("standard", 0, depth / 10, {"model.backbone.depth": depth}, values)
    page = page_of(runs.root)
    assert "labels, good ranks the gap best of 2: τ = +1.00 over 7 runs" in opening_of(page)
    assert page.count('alt="Error"') == len(re.findall(r"depth=\d: test error", page)) == 7
    assert 'alt="Loss"' not in page


def test_a_best_setting_by_test_error_comes_with_a_caution(runs):
    for weight in 0.1, 0.2:
        runs.add("vat", 0, weight, {WEIGHT: weight})
    (caution,) = answer_of(runs, metric="test/error").cautions
    assert "tune on the test set" in caution


@pytest.mark.usefixtures("undrawn")
def test_a_sweep_that_has_not_started_gets_a_page(runs):
    runs.plan_run("vat", 0, "first")
    assert re.search("0 of 1 run done.*No run has finished", opening_of(page_of(runs.root)))


def test_many_comparisons_are_summed_up(runs):
    for depth, gain in enumerate([0.1, 0.1, -0.1]):
        for seed in 0, 1, 2:
            settings = {"model.backbone.depth": depth}
            runs.add("standard", seed, 0.5, settings)
            runs.add("vat", seed, 0.5 - gain + seed * depth / 25 + seed / 1000, settings)
    answer = about_all(select(runs.root).comparisons)
    assert answer.finding == "VAT is best in 2 of 3 comparisons, Standard in 1."
    assert answer.chance == "Beyond chance in 1"
