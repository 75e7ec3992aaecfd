import itertools
import re

import matplotlib
import numpy as np
import pytest
from PIL import Image

from lit_alt.cli import main
from lit_alt.reporting.chart_list import Chart
from lit_alt.reporting.figures.choice import chosen_figure
from lit_alt.reporting.figures.curves import method_curves, run_curves
from lit_alt.reporting.figures.method_looks import looks_of
from lit_alt.runs.gaps import with_gaps
from lit_alt.study.groups import read_study
from tests.helpers import error_of, result_of, rows_of
from tests.reporting.edited_runs import CHARTS

SIZE, WEIGHT = "data.train_size", "model.regularizer.weight"


def figure_of(runs, name=None, x=None, **view):
    return chosen_figure(runs.root, name, "head/variation", x, view)


def with_gap(term, gap):
    return {"head/variation": term, "bound/zero_one/train": 0, "bound/zero_one/heldout": gap}


def test_a_curve_is_the_mean_of_the_same_seeds_at_every_epoch(finished_run):
    (comparison,) = read_study(finished_run).comparisons
    first = [{"epoch": 0, "heldout/loss": 9}, {"epoch": 1}, {"epoch": 2, "heldout/loss": 1}]
    second = [{"epoch": 0}, {"epoch": 1}, {"epoch": 2, "heldout/loss": 3}]
    methods = [(comparison.groups[0], [first, second])]
    figure = method_curves(Chart("Loss", ("heldout/loss",)), methods, looks_of([comparison]))
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[2, 2]]


def test_under_label_noise_the_gap_is_drawn_with_its_own_bound():
    terms = {"train": 0.0, "noisy_heldout": 0.1, "product": 0.05, "noisy_product": 0.2}
    row = with_gaps({"epoch": 0} | {f"bound/ramp/{name}": value for name, value in terms.items()})
    chart = next(chart for chart in CHARTS if "gap/ramp" in chart.keys)
    (axes,) = run_curves(chart, [row], {}).axes
    assert [line.get_ydata().tolist() for line in axes.lines] == [[0.1], [0.2]]


def test_the_figure_has_a_point_for_each_seed(runs, tmp_path):
    for seed, error in enumerate([0.25, 0.5]):
        runs.add("code", seed, error, values=with_gap(seed, error))
    errors, gaps = figure_of(runs).axes
    assert errors.lines[0].get_xdata().tolist() == [0.25, 0.5]
    assert gaps.lines[0].get_xydata().tolist() == [[0, 0.25], [1, 0.5]]
    assert main(["report", str(runs.root), "--out=figure.png"]) == 0
    with Image.open(tmp_path / "figure.png") as picture:
        assert picture.format == "PNG"


def test_equal_seeds_do_not_hide_each_other(runs):
    for seed, error in enumerate([0.1, 0.1, 0.1, 0.1, 0.101, 0.1, 0.1, 0.3]):
        runs.add("code", seed, error, values=with_gap(1, error))
    figure = figure_of(runs)
    figure.draw_without_rendering()
    errors, gaps = figure.axes
    (dots,) = errors.lines
    points = errors.transData.transform(dots.get_xydata()) * 72 / figure.dpi
    nearest = min(np.hypot(*(a - b)) for a, b in itertools.combinations(points, 2))
    assert nearest >= dots.get_markersize()
    assert [text.get_text() for text in gaps.texts] == ["×6"]


def test_panels_of_one_kind_share_their_ranges(runs):
    for depth, error in (10, 0.1), (16, 0.5):
        runs.add("code", 0, error, {"model.backbone.depth": depth}, with_gap(depth, error))
    errors, gaps, other_errors, other_gaps = figure_of(runs).axes
    assert errors.get_xlim() == other_errors.get_xlim() == pytest.approx((0.08, 0.52))
    assert gaps.get_xlim() == other_gaps.get_xlim() == pytest.approx((9.7, 16.3))
    assert gaps.get_ylim() == other_gaps.get_ylim() == pytest.approx((0.08, 0.52))


def test_a_metric_against_a_setting_has_a_line_and_a_band_for_each_method(runs):
    for method, size, seed in itertools.product(["standard", "vat"], [1200, 300, 600], [0, 1]):
        value = 60 / size + 0.02 * seed + (0.5 if method == "vat" else 0)
        runs.add(method, seed, settings={SIZE: size}, values={"test/ece": value})
    (axes,) = figure_of(runs, "setting", SIZE, metric="test/ece").axes
    standard, vat = axes.lines
    assert (standard.get_label(), vat.get_label()) == ("Standard", "VAT")
    assert standard.get_xdata().tolist() == [300, 600, 1200]
    assert standard.get_ydata() == pytest.approx([0.21, 0.11, 0.06])
    assert vat.get_ydata() == pytest.approx([0.71, 0.61, 0.56])
    band = axes.collections[0].get_paths()[0].vertices
    assert band[:, 1].max() == pytest.approx(0.21 + np.std([0, 0.02], ddof=1))
    assert axes.get_xscale() == "log"


def test_a_method_without_the_setting_is_a_level(runs):
    runs.add("standard", 0, 0.4)
    for weight in 0.1, 0.2, 0.3:
        runs.add("vat", 0, weight, {WEIGHT: weight})
    level, line = figure_of(runs, "setting", WEIGHT).axes[0].lines
    assert level.get_xydata().tolist() == [[0.1, 0.4], [0.2, 0.4], [0.3, 0.4]]
    assert line.get_xydata().tolist() == [[0.1, 0.1], [0.2, 0.2], [0.3, 0.3]]


@pytest.mark.parametrize(
    ("key", "values", "ticks"),
    [
        (SIZE, [None, 100], ["100", "null"]),
        ("model.lr_schedule", ["step", "cosine"], ["step", "cosine"]),
        ("model.mixup", [0.2, 0.0], ["0.0", "0.2"]),
    ],
)
def test_a_setting_need_not_be_a_number_or_differ_from_its_default(runs, key, values, ticks):
    for value in values:
        runs.add("standard", 0, settings={key: value})
    (axes,) = figure_of(runs, "setting", key).axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ticks
    assert [len(line.get_xdata()) for line in axes.lines] == [2]


def test_the_setting_must_be_given_and_must_vary(runs, capsys):
    def refusal(*flags):
        return error_of(capsys, ["report", runs.root, "--out=a.pdf", *flags])

    runs.add("standard", 0)
    assert "differ in no setting" in refusal("--figure=setting", f"--x={SIZE}")
    runs.add("standard", 0, settings={SIZE: 7})
    assert "needs --x" in refusal("--figure=setting")
    assert "--figure setting" in refusal("--figure=seeds", f"--x={SIZE}")
    assert f"Did you mean {SIZE}?" in refusal("--figure=setting", "--x=train_size")
    assert "one --metric" in refusal("--metric=test/ece", "--metric=test/loss")
    assert main(["report", str(runs.root), "--out=a.pdf", "--figure=setting", f"--x={SIZE}"]) == 0


def test_a_pdf_is_one_column_wide_with_truetype_fonts(runs, tmp_path, capsys):
    runs.add("pi", 0)
    for name in "seeds", "gap", "curves":
        assert main(["report", str(runs.root), "--out=figure.pdf", f"--figure={name}"]) == 0
        pdf = (tmp_path / "figure.pdf").read_bytes()
        assert b"/FontFile2" in pdf
        assert b"/Type3" not in pdf
        assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(3.3 * 72)
    assert "nothing" in error_of(capsys, ["report", runs.root, "--out=a.pdf", "--figure=tuning"])


@pytest.mark.parametrize("name", ["_ours", r"$\oops$"])
def test_a_name_stays_text_in_a_legend(runs, tmp_path, name):
    runs.add("standard", 0)
    flags = "--figure=curves", "--out=figure.svg", "--label", "Standard", name
    with matplotlib.rc_context({"svg.fonttype": "none", "text.usetex": True}):
        assert main(["report", str(runs.root), *flags]) == 0
    assert f"{name}</text>" in (tmp_path / "figure.svg").read_text(encoding="utf-8")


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
