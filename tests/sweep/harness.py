"""Sweep files, sweeps in a process of their own, and a `fit` that starts without the imports."""

import json
import os
from contextlib import contextmanager
from pathlib import Path

import yaml
from lightning.pytorch import Callback

from lit_alt.sweep import job, slurm, worker
from lit_alt.utils.files import write_text
from tests.forked import Python, wait_until
from tests.helpers import TINY

QUICKSTART = TINY[0].removeprefix("--config=")
OVERRIDES = dict(flag.removeprefix("--").split("=") for flag in TINY[1:])
SWEEP = ["sweep", "--config=small.yaml", "--out=out"]
OUT = Path("out")


def write_sweep(**keys):
    contents = {"experiments": [QUICKSTART], "seeds": [0], "overrides": OVERRIDES} | keys
    Path("small.yaml").write_text(yaml.safe_dump(contents, sort_keys=False))


def listed_runs():
    return json.loads((OUT / "sweep.json").read_text())["runs"]


def starts(name):
    """What each start of the light `fit` in this run's folder saw."""
    path = OUT / name / "starts.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


@contextmanager
def sweeping(*flags):
    """The sweep in a process of its own, with whatever the test has set of these values."""
    patches = {
        "lit_alt.sweep.job.FIT": job.FIT,
        "lit_alt.sweep.slurm.POLL_S": slurm.POLL_S,
        "lit_alt.sweep.worker.PRELOADED": worker.PRELOADED,
    }
    sweep = Python(["-m", "lit_alt", *SWEEP, *flags], patches=patches)
    try:
        yield sweep
    finally:
        sweep.kill()


class Hold(Callback):
    """Waits in the second epoch for as long as the file `hold` exists."""

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == 4 and Path("hold").exists():
            write_text(Path("holding"), str(os.getpid()))
            wait_until(lambda: not Path("hold").exists())
