"""Trains a sweep's unfinished runs: on this machine, on SLURM, or through W&B agents."""

import os
import shlex
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch

from lit_alt.errors import InputError, RunError, check_range, did_you_mean
from lit_alt.runs.identity import digest
from lit_alt.sweep.grid import as_text
from lit_alt.sweep.local import make_slots, run_locally
from lit_alt.sweep.planning import Sweep, check_stored_runs, record_sweep
from lit_alt.sweep.progress import Progress
from lit_alt.sweep.rehearsal import rehearse
from lit_alt.sweep.slurm import check_for_slurm, run_on_slurm, slurm_parameters
from lit_alt.sweep.wandb_sweep import write_wandb_sweep
from lit_alt.training.build import make_data, prepared
from lit_alt.training.process import contained
from lit_alt.utils.read_once import reading_once

LAUNCHERS = ("local", "slurm", "wandb")
MOST_FAILURES_LISTED = 8


def launch(
    sweep: Sweep, launcher: str, slots: int | None, slurm: Mapping[str, Any], dry_run: bool
) -> None:
    """Rehearse the sweep, and then train what is left of it. Raises RunError if a run fails."""
    if launcher not in LAUNCHERS:
        raise InputError(f"{launcher} is no launcher. {did_you_mean(launcher, LAUNCHERS)}")
    if slurm and launcher != "slurm":
        raise InputError(f"--slurm.{min(slurm)} is for a cluster. Add --launcher slurm.")
    if slots is not None:
        check_range("--slots", slots, 1)
    options = {key: as_text(value) for key, value in slurm.items()}
    # Jobs on other machines could not see what this one keeps.
    with reading_once() if launcher == "local" else nullcontext():
        _rehearse_and_train(sweep, launcher, slots, options, dry_run)


def _rehearse_and_train(
    sweep: Sweep, launcher: str, slots: int | None, options: Mapping[str, str], dry_run: bool
) -> None:
    left = sweep.unfinished()
    if left or dry_run:
        print(rehearse(sweep), flush=True)
    if dry_run:
        slurm_parameters(sweep.name, sweep.runs, options, slots)
        print("Every configuration is valid. Nothing was written.")
        return

    logs = []
    if not left:
        record_sweep(sweep)
        print("Every run has already finished, so nothing was trained.")
    elif launcher == "wandb":
        record_sweep(sweep)
        print(
            f"\nCreate the sweep:\n  wandb sweep {shlex.quote(str(write_wandb_sweep(sweep)))}\n"
            "Then run the `wandb agent` command that it prints, here, once for each GPU."
        )
    else:
        logs = _train(sweep, _choose_launcher(sweep, launcher, slots, options))
    folder = shlex.quote(str(sweep.out.path))
    print("\nTo see the results:")
    print(*(f"  python -m lit_alt {name} {folder}" for name in ("table", "report")), sep="\n")
    if logs:
        shown = logs[:MOST_FAILURES_LISTED]
        if len(logs) > MOST_FAILURES_LISTED:
            shown.append("...")
        listing = "\n  ".join(
            [f"{len(logs)} of {len(sweep.runs)} runs failed. Their logs:", *shown]
        )
        raise RunError(f"{listing}\nRepeat the command to try them again.")


def _train(sweep: Sweep, start: Callable[[Progress], None]) -> list[str]:
    """Train the unfinished runs, and return the log of each that failed."""
    left = sweep.unfinished()
    with contained():  # Download and decode each data set once, before the runs compete to do so.
        for run in {digest(run.settings["data"]): run for run in left}.values():
            prepared(make_data(run))
    record_sweep(sweep)
    with Progress(left) as progress:
        start(progress)
    check_stored_runs(sweep)  # Another command may have finished one of them.
    return list(map(str, progress.failures))


def _choose_launcher(
    sweep: Sweep, launcher: str, slots: int | None, options: Mapping[str, str]
) -> Callable[[Progress], None]:
    left = sweep.unfinished()
    if launcher == "slurm":
        parameters = slurm_parameters(sweep.name, left, options, slots)
        check_for_slurm()
        return partial(run_on_slurm, sweep.out, left, parameters)
    shares = make_slots(sweep.runs, slots, _visible_gpus(), torch.get_num_threads())
    return partial(run_locally, sweep.out, left, shares)


def _visible_gpus() -> list[str]:
    """The GPUs as CUDA_VISIBLE_DEVICES names them, which is not how torch numbers them."""
    count, chosen = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return chosen.split(",")[:count] if chosen else [str(index) for index in range(count)]
