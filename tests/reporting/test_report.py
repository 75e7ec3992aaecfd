import base64
import html
import json
import re
import shutil

import pytest
from PIL import Image

from lit_alt.cli import main
from lit_alt.reporting.chart_list import Chart
from lit_alt.reporting.figures.curves import method_curves, run_curves
from lit_alt.reporting.figures.method_looks import looks_of
from lit_alt.reporting.figures.results import overview_figure
from lit_alt.reporting.pages import study_page
from lit_alt.reporting.pages.run_page import run_page
from lit_alt.reporting.pages.sentences import about_comparison, about_run
from lit_alt.study.groups import read_study
from tests.helpers import ROOT, error_of, result_of, rows_of
from tests.reporting.edited_runs import CHARTS

MEASURED = ("bound/", "variation/", "eq4/", "head/", "rademacher/")


def test_the_page_stands_alone_and_shows_the_result(finished_run):
    page = (finished_run / "report.html").read_text(encoding="utf-8")
    assert f"Test error {result_of(finished_run)['test/error']:.2%}" in page
    assert "Subset" in page
    *addresses, views = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(addresses) == len(CHARTS)
    assert base64.b64decode(views.partition(",")[2]) == (finished_run / "views.png").read_bytes()
    charts = (address.removeprefix("data:image/svg+xml;base64,") for address in addresses)
    assert all(b"<svg" in base64.b64decode(chart) for chart in charts)


def test_names_stay_text_and_bound_terms_are_optional(finished_run):
    def without_bounds(values):
        return {key: value for key, value in values.items() if not key.startswith(MEASURED)}

    rows = [without_bounds(row) for row in rows_of(finished_run)]
    page = run_page("<b>run</b>", "root: <i>", rows, without_bounds(result_of(finished_run)))
    assert "&lt;b&gt;run" in page
    assert "root: &lt;i&gt;" in page
    assert page.count("<img") == 2


def page_of(folder):
    assert main(["report", str(folder)]) == 0
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "expected"), [("finished", "Test error 76.67%"), ("unfinished", "Epochs so far: 2")]
)
def test_a_released_run_gets_a_page_finished_or_not(tmp_path, name, expected):
    (stored,) = (ROOT / "tests" / "format_v1" / "runs").glob(f"{name}-*")
    page = page_of(shutil.copytree(stored, tmp_path / "run"))
    assert expected in page
    assert 'alt="Error"' in page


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
    assert not re.search("<i>|<b>|<script", page)
    assert all(address.startswith("data:") for address in re.findall('src="([^"]*)"', page))


def test_a_curve_is_the_mean_of_the_same_seeds_at_every_epoch(finished_run):
    (comparison,) = read_study(finished_run).comparisons
    first = [{"epoch": 0, "heldout/loss": 9}, {"epoch": 1}, {"epoch": 2, "heldout/loss": 1}]
    second = [{"epoch": 0}, {"epoch": 1}, {"epoch": 2, "heldout/loss": 3}]
    methods = [(comparison.groups[0], [first, second])]
    figure = method_curves(Chart("Loss", ("heldout/loss",)), methods, looks_of([comparison]))
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[2, 2]]


def test_the_figure_has_a_point_for_each_seed(runs, tmp_path):
    for seed, error in enumerate([0.25, 0.5]):
        values = {
            "head/variation": seed,
            "bound/zero_one/train": 0,
            "bound/zero_one/heldout": error,
        }
        runs.add("code", seed, error, values=values)
    errors, gaps = overview_figure(read_study(runs.root).comparisons, "head/variation").axes
    assert errors.lines[0].get_xdata().tolist() == [0.25, 0.5]
    assert gaps.lines[0].get_xydata().tolist() == [[0, 0.25], [1, 0.5]]
    assert main(["report", str(runs.root), "--out=figure.png"]) == 0
    with Image.open(tmp_path / "figure.png") as picture:
        assert picture.format == "PNG"


def test_a_pdf_is_one_column_wide_with_truetype_fonts(runs, tmp_path, capsys):
    runs.add("pi", 0)
    for name in "seeds", "gap", "curves":
        assert main(["report", str(runs.root), "--out=figure.pdf", f"--figure={name}"]) == 0
        pdf = (tmp_path / "figure.pdf").read_bytes()
        assert b"/FontFile2" in pdf
        assert b"/Type3" not in pdf
        assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(3.3 * 72)
    assert "nothing" in error_of(capsys, ["report", runs.root, "--out=a.pdf", "--figure=tuning"])


def test_a_method_keeps_its_colour_whatever_else_is_there(runs):
    runs.add("vat", 0)
    alone = looks_of(read_study(runs.root).comparisons)
    runs.add("standard", 0)
    runs.add("code", 0, settings={"model.regularizer.class_path": "mine.Own"})
    looks = looks_of(read_study(runs.root).comparisons)
    assert looks["VAT"] == alone["VAT"]
    assert len({look["color"] for look in looks.values()}) == 3


def test_legends_are_words_below_the_axes_and_classes_have_names(finished_run):
    rows = rows_of(finished_run)
    result = result_of(finished_run) | {"bound/ramp/direct": 1.2, "bound/ramp/certified": 0.9}
    figure = run_curves(next(c for c in CHARTS if "true ramp" in c.title), rows, result)
    figure.draw_without_rendering()
    (axes,), legend = figure.axes, figure.axes[0].get_legend()
    labels = [text.get_text() for text in legend.texts]
    assert labels[:2] == ["bound from held-out images (vacuous)", "bound through Theorem 1"]
    assert legend.get_window_extent().y0 >= 0
    assert legend.get_window_extent().y1 <= axes.xaxis.label.get_window_extent().y0

    rows = [{"epoch": 0, "variation/cutout/class_1": 3, "variation/cutout/class_2": 4}]
    chart = next(chart for chart in CHARTS if chart.is_by_class)
    (axes,) = run_curves(chart, rows, {"data": {"class_names": ["ant", "bee", "cat"]}}).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["bee", "cat"]


def test_a_runs_opening_names_only_a_valid_bound(finished_run):
    errors = {"train": 0.05, "heldout": 0.2, "direct": 0.31, "certified": 1.07}
    result = result_of(finished_run) | {f"bound/zero_one/{k}": v for k, v in errors.items()}
    gap, tightest, vacuous = about_run(result)
    assert "15.00 percentage points" in gap
    assert "31.00%" in tightest
    assert "0-1 loss through Theorem 1" in vacuous
    assert "0-1 loss from" not in vacuous
    stopper = {"class_path": "a.EarlyStopping", "init_args": {"monitor": "heldout/error"}}
    result["config"]["trainer"]["callbacks"] = [stopper]
    assert about_run(result)[1] == "No bound on the true error is certified."


@pytest.mark.parametrize(("last", "verdict"), [(0.31, "excludes 0"), (0.39, "includes 0")])
def test_a_sweeps_opening_says_whether_the_best_is_clear(runs, last, verdict):
    for seed, errors in enumerate([(0.2, 0.1), (0.3, 0.2), (0.4, last)]):
        for method, error in zip(("standard", "vat"), errors, strict=True):
            runs.add(method, seed, error)
    best, against = about_comparison(*read_study(runs.root).comparisons)
    assert best.startswith("VAT has the best mean test error")
    assert verdict in against


def test_a_runs_page_has_its_own_keys_its_analysis_and_its_certificate(runs, monkeypatch):
    monkeypatch.setattr("lit_alt.reporting.pages.run_page.chart_sections", lambda draw: {})
    folder = runs.add("standard", 0, values={"my/odd key": 12.5})
    (folder / "metrics.jsonl").write_text(json.dumps({"epoch": 0, "my/odd key": 1, "note": "a"}))
    (folder / "analysis").mkdir()
    shutil.copy(folder / "views.png", folder / "analysis" / "margins.png")
    numbers = dict.fromkeys(["errors", "n", "disagreements", "u"], 5)
    numbers |= dict.fromkeys(["surrogate_term", "disagreement_term", "delta"], 0.05)
    words = {"surrogate": "<g>", "images": "new", "assumptions": ["It is so."]}
    (folder / "certificate.json").write_text(json.dumps({"bound": 0.1234} | numbers | words))
    page = page_of(folder)
    for text in 'alt="my/odd key"', ">12.5<", 'alt="margins"', "12.34%", "&lt;g&gt;", "It is so.":
        assert text in page


def test_many_comparisons_get_their_tables_and_one_chart_each(runs):
    for depth in range(study_page.MOST_WITH_ALL_CHARTS + 1):
        runs.add("standard", 0, depth / 10, {"model.backbone.depth": depth})
    page = page_of(runs.root)
    assert page.count('alt="Error"') == len(re.findall(r"depth=\d: test error", page)) == depth + 1
    assert 'alt="Loss"' not in page
