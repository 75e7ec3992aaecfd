"""The grid as a native W&B sweep, whose agents each ask for one run at a time."""

import os
from pathlib import Path

import yaml
from omegaconf import OmegaConf

from lit_alt.reporting.wandb_client import PROJECT
from lit_alt.runs.identity import digest
from lit_alt.sweep.grid import as_text
from lit_alt.sweep.planning import Sweep
from lit_alt.utils.files import check_is_ours, write_text


def write_wandb_sweep(sweep: Sweep) -> Path:
    """Write the file for `wandb sweep`. An agent repeats the `sweep` command, with `--run=NAME`.

    Only the name goes through W&B, because an agent mangles values: null becomes "None".
    """
    arguments = [
        f"--config={sweep.file.path or _write_as_file(sweep)}",
        f"--out={sweep.out.path}",
        f"--seeds={','.join(map(str, sweep.file.seeds))}",
        *(f"--{key}={as_text(value)}" for key, value in sweep.file.given),
    ]
    contents = {
        "name": sweep.name,
        "project": os.environ.get("WANDB_PROJECT") or PROJECT,
        "method": "grid",
        # This is the validation error where there is a validation split, and else the test error.
        "metric": {"name": "heldout/error", "goal": "minimize"},
        "parameters": {"run": {"values": [run.folder.path.name for run in sweep.unfinished()]}},
        "program": "lit_alt",
        "command": ["${env}", "${interpreter}", "-m", "${program}", "sweep", *arguments, "${args}"],
    }
    path = sweep.out.path / "wandb_sweep.yaml"
    check_is_ours(path, b"program: lit_alt")
    write_text(path, yaml.safe_dump(contents, sort_keys=False))
    return path


def _write_as_file(sweep: Sweep) -> Path:
    """Write a sweep that was given as a dict, for the agents to read. Its name is its content's."""
    text = OmegaConf.to_yaml(sweep.file.contents())
    path = sweep.out.launches / digest(text)[:12] / f"{sweep.name}.yaml"
    path.parent.mkdir(exist_ok=True)
    write_text(path, text)
    return path
