"""The grid as a native W&B sweep, whose agents each ask for one run at a time."""

import os
from collections.abc import Sequence
from pathlib import Path

import yaml

from lit_alt.files import write_text
from lit_alt.reporting.wandb_client import PROJECT
from lit_alt.sweep.plan import Run, SweepFolder


def write_wandb_sweep(
    out: SweepFolder, name: str, runs: Sequence[Run], arguments: Sequence[str]
) -> Path:
    """An agent calls `sweep` with `arguments` and `--run=NAME`.

    Only the name goes through W&B, because an agent mangles values: null becomes "None".
    """
    sweep = {
        "name": name,
        "project": os.environ.get("WANDB_PROJECT") or PROJECT,
        "method": "grid",
        "metric": {"name": "test/error", "goal": "minimize"},
        "parameters": {"run": {"values": [run.folder for run in runs]}},
        "program": "lit_alt",
        "command": ["${env}", "${interpreter}", "-m", "${program}", "sweep", *arguments, "${args}"],
    }
    path = out.path / "wandb_sweep.yaml"
    write_text(path, yaml.safe_dump(sweep, sort_keys=False))
    return path
