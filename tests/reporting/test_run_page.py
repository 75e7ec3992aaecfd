import base64
import json
import re
import shutil

import pytest

from lit_alt.cli import main
from lit_alt.reporting.pages.run_answer import bound_sentence, tiles_of, vacuous_sentence
from lit_alt.reporting.pages.run_page import run_page
from lit_alt.runs.folder import RunFolder
from tests.helpers import ROOT, error_of, result_of, rows_of
from tests.reporting.edited_runs import CHARTS, page_of, text_of

MEASURED = ("bound/", "variation/", "eq4/", "head/", "rademacher/")


@pytest.fixture
def folder(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "run")


def test_the_page_stands_alone_and_has_every_chart(folder):
    page = page_of(folder)
    addresses = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert all(address.startswith("data:image/") for address in addresses)
    contents = [base64.b64decode(address.partition(",")[2]) for address in addresses]
    assert sum(b"<svg" in content for content in contents) == len(CHARTS)
    assert contents[-1] == (folder / "views.png").read_bytes()


def test_fit_writes_a_page_that_opens_with_what_was_run_and_found(finished_run):
    result = result_of(finished_run)
    page = (finished_run / "report.html").read_text(encoding="utf-8")
    opening = text_of(page.partition("<h2>")[0])
    expected = [
        "Finished Dual-cutout (code) on Digits, seed 0.",
        f"Test error {result['test/error']:.2%} on 61 images",
        "With 95% confidence",
        f"at most {result['bound/zero_one/direct']:.2%}",
        "means the validation split, 51 images",
        "Subset",
    ]
    assert [text for text in expected if text not in opening] == []


def test_bound_terms_are_optional(folder):
    def without_bounds(values):
        return {key: value for key, value in values.items() if not key.startswith(MEASURED)}

    rows = [without_bounds(row) for row in rows_of(folder)]
    page = run_page(RunFolder(folder), rows, without_bounds(result_of(folder)))
    assert "No bounds were measured." in page
    assert page.count("image/svg") == 2


@pytest.mark.usefixtures("few_charts")
@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("format_v1/runs/finished-*", ["Test error 76.67%", "no record of which images"]),
        ("format_v1/runs/unfinished-*", ["Unfinished", "Epochs so far: 2"]),
        ("format_v1_e0cc744/runs/method-*", ["highest test error", "The certificate, which"]),
        ("format_v1_e0cc744/runs/adopted", ["trained elsewhere"]),
    ],
)
def test_a_released_run_gets_a_page(tmp_path, pattern, expected):
    (stored,) = (ROOT / "tests").glob(pattern)
    words = text_of(page_of(shutil.copytree(stored, tmp_path / "run")))
    assert [text for text in expected if text not in words] == []
    assert ("SGD" in words.partition("Configuration")[0]) != ("adopted" in pattern)


def test_the_opening_names_only_a_valid_bound(finished_run):
    errors = {"train": 0.05, "heldout": 0.2, "direct": 0.31, "certified": 1.07}
    result = result_of(finished_run) | {f"bound/zero_one/{k}": v for k, v in errors.items()}
    result["config"]["bounds"]["delta"] = 0.001
    assert [tile.value for tile in tiles_of(result)[1:]] == ["15.00", "≤ 31.00%"]
    assert re.match(r"With 99.9% confidence.* at most 31.00%", bound_sentence(result))
    assert "through Theorem 1, 0-1 loss" in vacuous_sentence(result)
    assert "held-out images, 0-1 loss" not in vacuous_sentence(result)
    stopper = {"class_path": "a.EarlyStopping", "init_args": {"monitor": "heldout/error"}}
    result["config"]["trainer"]["callbacks"] = [stopper]
    assert bound_sentence(result) == "No bound on the true error is certified."
    assert len(tiles_of(result)) == 2


@pytest.mark.usefixtures("few_charts")
def test_the_page_has_a_users_own_keys_and_the_analysis_of_these_weights(runs):
    folder = runs.add("standard", 0, values={"my/odd key": 12.5, "weights": "abc"})
    rows = [json.dumps({"epoch": epoch, "my/odd key": 1, "note": "a"}) for epoch in (0, 1)]
    (folder / "metrics.jsonl").write_text("\n".join(rows))
    (folder / "analysis").mkdir()
    shutil.copy(folder / "views.png", folder / "analysis" / "margins.png")
    (folder / "analysis.json").write_text(json.dumps({"weights": "abc"}))
    page = page_of(folder)
    assert all(text in page for text in ('alt="my/odd key"', ">12.5<", 'alt="margins"'))
    (folder / "analysis.json").write_text(json.dumps({"weights": "earlier"}))
    assert 'alt="margins"' not in page_of(folder)


@pytest.mark.usefixtures("few_charts")
@pytest.mark.parametrize("change", [{}, {"weights": "earlier"}, {"mistakes": [{}]}])
def test_mistakes_come_from_the_folder_if_they_are_whole_and_of_these_weights(folder, change):
    stored = json.loads((folder / "mistakes.json").read_text())
    (folder / "mistakes.json").write_text(json.dumps(stored | change))
    shutil.rmtree(folder / "checkpoints")
    page = page_of(folder)
    assert (stored["mistakes"][0]["png"] in page) == (not change)
    assert ("no record of which images" in page) == bool(change)


@pytest.mark.usefixtures("few_charts")
def test_only_a_page_of_lit_alts_is_replaced_unasked(folder, capsys):
    (folder / "report.html").write_text("mine")
    assert "not written by lit_alt" in error_of(capsys, ["report", folder])
    assert (folder / "report.html").read_text() == "mine"
    assert main(["report", str(folder), f"--out={folder / 'report.html'}"]) == 0
    assert "Test error" in page_of(folder)


def test_a_figure_never_replaces_an_image_of_the_runs_data(runs, tmp_path, capsys):
    own = {"data.class_path": "lit_alt.data.Custom", "data.root": str(tmp_path / "birds")}
    runs.add("standard", 0, settings=own)
    (tmp_path / "birds").mkdir()
    (tmp_path / "birds" / "wren.png").write_text("mine")
    assert "data.root" in error_of(capsys, ["report", runs.root, "--out=birds/wren.png"])
