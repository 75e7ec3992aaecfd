"""Sweep files, sweeps in a process of their own, and a `fit` that starts without the imports."""

import json
import multiprocessing
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import yaml
from lightning.pytorch import Callback

from lit_alt.cli import main
from tests.helpers import TINY

QUICKSTART = TINY[0].removeprefix("--config=")
OVERRIDES = dict(flag.removeprefix("--").split("=") for flag in TINY[1:])
SWEEP = ["sweep", "--config=small.yaml", "--out=out"]
OUT = Path("out")
PATIENCE_S = 300


def write_sweep(**keys):
    contents = {"experiments": [QUICKSTART], "seeds": [0], "overrides": OVERRIDES} | keys
    Path("small.yaml").write_text(yaml.safe_dump(contents, sort_keys=False))


def listed_runs():
    return json.loads((OUT / "sweep.json").read_text())["runs"]


def starts(name):
    """What each start of the light `fit` in this run's folder saw."""
    path = OUT / name / "starts.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def sweeping(*flags):
    process = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(main([*SWEEP, *flags]))
    )
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


class Hold(Callback):
    """Waits in the second epoch for as long as the file `hold` exists."""

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == 4 and Path("hold").exists():
            Path("holding").touch()
            wait_until(lambda: not Path("hold").exists())
