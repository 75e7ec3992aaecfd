"""The `sweep` command, which tells its own options from the flags for every run."""

import difflib
import re
import signal
import sys
from argparse import Namespace
from typing import NoReturn

from lit_alt import api
from lit_alt.cli.flags import OptionParser, parse_flags
from lit_alt.errors import InputError, did_you_mean
from lit_alt.sweep.job import fit_command
from lit_alt.sweep.planning import plan_sweep, record_sweep
from lit_alt.training.fit import fit_config

Pairs = list[tuple[str, str]]


def sweep(arguments: list[str]) -> None:
    own, overrides, slurm = _parse(arguments)
    if own.run and not own.dry_run:
        _train_one(own, overrides)
        return
    before = signal.signal(signal.SIGTERM, _stop)
    try:
        options = {key: vars(own)[key] for key in ("out", "seeds", "launcher", "slots", "dry_run")}
        api.run_sweep(own.config[0], overrides, slurm=slurm, **options)
    finally:
        signal.signal(signal.SIGTERM, before)


def _train_one(own: Namespace, overrides: Pairs) -> None:
    """Train one run in this very process, so that a W&B agent's variables and signals reach it."""
    planned = plan_sweep(own.config[0], overrides, own.out, own.seeds)
    runs = {run.folder.path.name: run for run in planned.runs}
    if own.run not in runs:
        hint = did_you_mean(own.run, runs, otherwise=f"A run is named like {min(runs)}.")
        raise InputError(f"{own.config[0]} has no run {own.run}. {hint}")
    record_sweep(planned)
    # DDP starts its other ranks from this.
    sys.argv[1:] = fit_command(planned.out, runs[own.run])[1:]
    fit_config(runs[own.run])


def _parse(arguments: list[str]) -> tuple[Namespace, Pairs, dict[str, str]]:
    """Return the sweep's own options, the overrides for every run, and the options for SLURM."""
    parser = OptionParser("sweep")
    parser.add_argument("-c", "--config", action="append", default=[])
    parser.add_argument("--out")
    parser.add_argument("--dry_run", "--dry-run", action="store_true")
    parser.add_argument("--seeds", nargs="+")
    parser.add_argument("--launcher", default="local")
    parser.add_argument("--slots", type=int)
    parser.add_argument("--run")
    own, others = parser.parse_known_args(arguments)
    for key in (word[2:].partition("=")[0] for word in others if word.startswith("--")):
        if key.endswith(".help"):
            raise InputError(f"--{key} describes a run's class. Give it to fit.")
        if nearest := difflib.get_close_matches(key, vars(own), n=1, cutoff=0.8):
            raise InputError(f"--{key} is not a flag of sweep. Did you mean --{nearest[0]}?")
    if len(own.config) != 1:
        raise InputError("sweep takes one sweep file, such as --config experiments/table1.yaml.")
    if own.run and own.launcher != "local":
        raise InputError("--run trains here, in the foreground. Leave out --launcher.")
    own.seeds = own.seeds and _seeds(" ".join(own.seeds))
    flags = parse_flags(others)
    pairs = list(flags.overrides)
    if flags.print_config:
        pairs.append(("print_config", ""))  # Refused with the other keys that a sweep sets itself.
    slurm = {key.removeprefix("slurm."): value for key, value in pairs if key.startswith("slurm.")}
    return own, [(key, value) for key, value in pairs if not key.startswith("slurm.")], slurm


def _seeds(text: str) -> list[int]:
    words = re.split(r"[\s,]+", text.strip("[], "))
    if not all(word.isdecimal() and len(word) < 20 for word in words):
        raise InputError(f"--seeds takes whole numbers, such as 3,4, not {text!r:.60}.")
    return [int(word) for word in words]


def _stop(number: int, _: object) -> NoReturn:
    print("\nStopping. Repeat the command to go on.", file=sys.stderr, flush=True)
    raise SystemExit(128 + number)
