import base64
import html
import re
import shutil

import pytest
from PIL import Image

from lit_alt.cli import main
from lit_alt.reporting.figures import methods_figure, overview_figure
from lit_alt.reporting.panels import Chart
from lit_alt.reporting.report import render_report
from lit_alt.runs.groups import read_study
from tests.helpers import ROOT, result_of, rows_of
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
    page = render_report("<b>run</b>", "root: <i>", rows, without_bounds(result_of(finished_run)))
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


def test_a_curve_is_the_mean_of_the_same_seeds_at_every_epoch():
    first = [{"epoch": 0, "heldout/loss": 9}, {"epoch": 1}, {"epoch": 2, "heldout/loss": 1}]
    second = [{"epoch": 0}, {"epoch": 1}, {"epoch": 2, "heldout/loss": 3}]
    figure = methods_figure(Chart("Loss", ("heldout/loss",)), [[first, second]])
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
