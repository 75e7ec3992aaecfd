"""Runs the code of docs/own-method.md, as it stands on the page."""

import re
import runpy
import sys

import pytest

from lit_alt.cli import main
from tests.helpers import ROOT, TINY, parts_of, result_of

PAGE = (ROOT / "docs" / "own-method.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(autouse=True)
def saved_module(tmp_path, monkeypatch):
    (tmp_path / "noise_consistency.py").write_text(blocks("python")[0])
    monkeypatch.syspath_prepend(tmp_path)  # As `python -m` does with the current folder.
    yield
    sys.modules.pop("noise_consistency", None)


def test_its_command_and_its_config_train_it(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    arguments = blocks("console")[0].replace("\\\n", " ").removeprefix("python -m lit_alt").split()
    shorter = [*TINY[1:], "--data.train_size=600", "--data.batch_size=32", "--trainer.max_epochs=4"]
    assert main([*arguments, *shorter, f"--run_dir={tmp_path / 'run'}"]) == 0
    result = result_of(tmp_path / "run")
    assert result["test/error"] < 0.4
    assert result["train/consistency"] > 0

    (tmp_path / "mine.yaml").write_text(blocks("yaml")[0])
    from_file = parts_of([TINY[0], f"--config={tmp_path / 'mine.yaml'}", *shorter])
    assert from_file.config.settings == result["config"]
    assert from_file.model.regularizer.weight == 0.5


def test_its_check_passes_it_and_fails_a_careless_copy(tmp_path):
    method, check = blocks("python")
    (tmp_path / "check.py").write_text(check)
    runpy.run_path("check.py")

    del sys.modules["noise_consistency"]
    careless = "import torch\n" + method.replace("step.randn_like", "torch.randn_like")
    (tmp_path / "noise_consistency.py").write_text(careless)
    with pytest.raises(AssertionError, match="from the Step"):
        runpy.run_path("check.py")
