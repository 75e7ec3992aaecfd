import base64
import re

from lit_alt.reporting.report import CHARTS, render_report
from tests.helpers import result_of, rows_of

MEASURED = ("bound/", "variation/", "eq4/", "head/", "rademacher/")


def test_the_page_stands_alone_and_shows_the_result(finished_run):
    page = (finished_run / "report.html").read_text(encoding="utf-8")
    assert f"Test error {result_of(finished_run)['test/error']:.2%}" in page
    assert "Subset" in page
    addresses = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(addresses) == len(CHARTS)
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
