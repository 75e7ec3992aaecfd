"""The Python interface gives what the commands give, and leaves its caller's process alone."""

import logging
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import lit_alt
from lit_alt.analysis import analyze
from lit_alt.errors import InputError
from lit_alt.regularizers import VAT
from tests.data.files import coloured, write_folders
from tests.helpers import (
    QUICKSTART,
    ROOT,
    TINY_OVERRIDES,
    assert_same_run,
    fit,
    result_of,
    rows_of,
)

INTERRUPTIBLE = {"trainer.callbacks": "tests.plugins.Interrupt"}


def tiny_fit(overrides=(), run_dir="run"):
    return lit_alt.fit(QUICKSTART, TINY_OVERRIDES | dict(overrides), run_dir=run_dir)


def error_rate(run, split):
    network = run.network()
    wrong = torch.cat([network(x).argmax(dim=1) != y for x, y in run.loader(split)])
    return wrong.double().mean().item()


def test_fit_trains_what_the_command_trains():
    run = tiny_fit({"model.regularizer": VAT, "model.optimizer.lr": np.float64(0.05)})
    assert_same_run(run.path, fit("other", "--model.regularizer=VAT", "--model.optimizer.lr=0.05"))
    assert run == lit_alt.load_run("run")
    assert (run.result, run.metrics) == (result_of("run"), rows_of("run"))
    assert run.config == yaml.safe_load(Path("run/config.yaml").read_text())


def test_the_network_and_loaders_give_the_recorded_errors(finished_run):
    run = lit_alt.load_run(finished_run)
    keys = {"test": "test/error", "heldout": "heldout/error", "train": "bound/zero_one/train"}
    for split, key in keys.items():
        assert error_rate(run, split) == pytest.approx(run.result[key])
    assert not run.network().training
    found = analyze(run.network(), run.loader("train"), run.loader("heldout"), variation_images=0)
    assert found.terms["bound/ramp/product"] == pytest.approx(run.result["bound/ramp/product"])


def test_the_network_needs_no_data_and_keeps_its_precision(tmp_path):
    photos = write_folders(tmp_path / "photos", coloured(30))
    run = tiny_fit({"data": "Custom", "data.root": photos, "trainer.precision": "64-true"})
    assert error_rate(run, "test") == run.result["test/error"]
    assert {row["file"] for row in run.predict(photos)} == {
        file.relative_to(photos).as_posix() for file in photos.rglob("*.png")
    }
    shutil.rmtree(photos)
    assert run.network()(torch.zeros(2, 3, 32, 32, dtype=torch.float64)).shape == (2, 3)


def test_evaluation_repeats_the_result(finished_run):
    run = lit_alt.load_run(shutil.copytree(finished_run, "copy"))
    assert run.test()["test/loss"] == run.result["test/loss"]
    assert run.validate()["bound/ramp/direct"] == pytest.approx(run.result["bound/ramp/direct"])
    rows = run.predict()
    assert sum(row["label"] != row["prediction"] for row in rows) / 61 == run.result["test/error"]
    assert run.analyze({"bounds.variation_images": 0}).terms["bound/heldout_count"] == 51
    assert Path("copy/analysis.json").exists()


def test_the_summary_is_flat(finished_run):
    summary = lit_alt.load_run(finished_run).summary
    assert (summary["method"], summary["model.optimizer.lr"]) == ("Dual-cutout (code)", 0.1)
    assert summary["test/error"] == result_of(finished_run)["test/error"]
    assert not any(isinstance(value, dict) for value in summary.values())


def test_reading_runs_imports_no_torch(finished_run):
    code = "import sys, lit_alt; run, = lit_alt.load_runs(sys.argv[1]); run.summary, run.metrics"
    command = [sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules", finished_run]
    subprocess.run(command, cwd=ROOT, check=True)


def test_ctrl_c_raises_and_the_next_call_resumes(monkeypatch):
    def state():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        seeds = os.environ.get("PL_GLOBAL_SEED"), torch.get_rng_state().tolist()
        logs = [*logging.getLogger("lit_alt").handlers]
        return handlers, seeds, logs, [*sys.path], torch.are_deterministic_algorithms_enabled()

    settings = INTERRUPTIBLE | {"seed_everything": 3, "trainer.deterministic": True}
    before = state()
    with monkeypatch.context() as patch:
        patch.setenv("STOP_AT_STEP", "5")
        patch.setenv("STOP_SIGNAL", "SIGINT")
        with pytest.raises(KeyboardInterrupt):
            tiny_fit(settings)
    assert state() == before
    unfinished = lit_alt.load_run("run")
    assert (unfinished.result, len(unfinished.metrics)) == (None, 1)
    assert_same_run(tiny_fit(settings).path, tiny_fit(settings, "whole").path)
    assert state() == before


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: tiny_fit({"trainer.max_epoch": 3}), "Did you mean trainer.max_epochs?"),
        (lambda: tiny_fit({"model.regularizer": VAT()}), "Give its class"),
        (lambda: lit_alt.fit({"trainer.max_epochs": 3}), "second argument"),
        (lambda: lit_alt.fit(QUICKSTART, "runs/a"), "must be a dict"),
        (lambda: lit_alt.load_run("nowhere"), "no run in nowhere"),
        (lambda: lit_alt.load_runs("."), "no runs in"),
        (lambda: lit_alt.run_sweep(QUICKSTART), "Run it with fit"),
    ],
)
def test_bad_input_raises(call, complaint):
    with pytest.raises(InputError, match=re.escape(complaint)):
        call()


def test_a_notebook_is_told_that_several_devices_need_a_script(monkeypatch):
    monkeypatch.setattr(sys, "ps1", ">>> ", raising=False)
    with pytest.raises(InputError, match="from a script"):
        tiny_fit({"trainer.devices": 2})


def test_a_sweep_returns_its_runs():
    Path("grid.yaml").write_text(yaml.safe_dump({"experiments": [str(QUICKSTART)], "seeds": [0]}))
    assert lit_alt.run_sweep("grid.yaml", TINY_OVERRIDES, dry_run=True) == []
    runs = lit_alt.run_sweep("grid.yaml", TINY_OVERRIDES, seeds=[4])
    assert runs == lit_alt.load_runs("runs/grid")
    assert_same_run(runs[0].path, tiny_fit({"seed_everything": 4}).path)


def test_a_fault_in_the_report_leaves_a_finished_run(monkeypatch, said):
    monkeypatch.setattr("lit_alt.reporting.pages.run_page.run_page", lambda *_: 1 / 0)
    assert tiny_fit().result == result_of("run")
    assert "ZeroDivisionError" in said.text


def test_the_manuals_page(capsys):
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    small = TINY_OVERRIDES | {"trainer.max_epochs": 1}
    code = code.replace("Digits()", "Digits(train_size=130, test_size=61)")
    exec(code.replace('"trainer.max_epochs": 5', f"**{small}"), {})
    computed, recorded = re.search(r"(\S+) equals (\S+)", capsys.readouterr().out).groups()
    assert float(computed) == pytest.approx(float(recorded))
    assert Path("curves.png").exists()
