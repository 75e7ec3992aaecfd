"""Runs the method and the measure of docs/own-method.md, as they stand on the page."""

import runpy
import sys
from pathlib import Path

import pytest

from lit_alt.cli import main
from tests.helpers import TINY, config_of, result_of
from tests.test_docs import DOCS, commands, save_files

PAGE = DOCS / "own-method.md"


@pytest.fixture(autouse=True)
def saved_files(tmp_path, monkeypatch):
    save_files(PAGE)
    monkeypatch.syspath_prepend(tmp_path)  # As `python -m` does with the current folder.
    yield
    for name in "noise_consistency", "my_measures":
        sys.modules.pop(name, None)


def test_its_command_and_its_config_train_it_and_the_measure_is_recorded():
    (arguments,) = commands(PAGE, "console")
    shorter = [*TINY[1:], "--data.train_size=600", "--data.batch_size=32", "--trainer.max_epochs=4"]
    shorter += ["--config=measures.yaml", "--trainer.check_val_every_n_epoch=4"]
    assert main([*arguments, *shorter, "--run_dir=run"]) == 0
    result = result_of("run")
    assert result["test/error"] < 0.4
    assert result["train/consistency"] > 0
    assert result["measure/weight_norm"] > 0
    assert config_of([TINY[0], "--config=noise.yaml", *shorter]).settings == result["config"]


def test_its_check_passes_it_and_fails_a_careless_copy():
    runpy.run_path("check_noise.py")

    del sys.modules["noise_consistency"]
    method = Path("noise_consistency.py")
    careless = method.read_text().replace("step.randn_like", "torch.randn_like")
    method.write_text(f"import torch\n{careless}")
    with pytest.raises(AssertionError, match="from the Step"):
        runpy.run_path("check_noise.py")
