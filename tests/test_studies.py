"""The studies run, at a small size, and find what the theorems say."""

import runpy
import sys

from tests.data.files import sample, write_parquet
from tests.helpers import ROOT


def table_of(study, flags, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [study, "--out=out", *flags])
    runpy.run_path(str(ROOT / "studies" / f"{study}.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    return [line.strip("| ").split(" | ") for line in lines if line.startswith("| ")][1:]


def test_linear_regression(monkeypatch, capsys, tmp_path):
    rows = table_of("linear_regression", ["--doublings=2", "--trials=3"], monkeypatch, capsys)
    assert ["Structured, no noise", "2", "0", "0"] in [row[:4] for row in rows]
    assert all(0 < float(row[2]) <= float(row[3]) for row in rows if row[0] == "Random")
    assert (tmp_path / "out" / "linear_regression.png").exists()


def test_discrepancy_rates(monkeypatch, capsys):
    rows = table_of("discrepancy_rates", ["--doublings=6", "--trials=2"], monkeypatch, capsys)
    values = {(d, name): float(value) for d, name, _, value, _ in rows}
    assert all(values[d, "Sobol"] < values[d, "i.i.d."] < values[d, "Proposition 2"] for d in "123")


def test_random_labels(monkeypatch, capsys, tmp_path):
    write_parquet(
        tmp_path / "data",
        {"train": sample(50, 10, 0), "test": sample(80, 10, 1)},
        ("img", "label"),
    )
    flags = ["--images=20", "--epochs=1", "--seeds=1"]
    rows = table_of("random_labels", flags, monkeypatch, capsys)
    assert len(rows) == 10
    assert table_of("random_labels", flags, monkeypatch, capsys) == rows
