"""Splits the command line of `sweep` into its own flags and those for every run."""

import argparse
import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lit_alt.cli.default_folder import RUNS
from lit_alt.cli.help_text import SUMMARIES
from lit_alt.cli.suggestions import did_you_mean
from lit_alt.errors import InputError, check_range
from lit_alt.files import expand_home

LAUNCHERS = ("local", "slurm", "wandb")
HELP = f"""\
{SUMMARIES["sweep"]}

example: python -m lit_alt sweep --config experiments/table1.yaml --data.root data

common keys:
  --config FILE               A sweep file: experiments, seeds, overrides and grid
  --out DIR                   By default runs/ and the file's name. Repeated there, a sweep resumes
  --dry_run                   Check every run, print the count and the compute, and write nothing
  --seeds 3,4                 In place of the file's. Runs that DIR already holds are kept
  --launcher local|slurm|wandb
  --slots N                   Runs at a time. By default one for each GPU, or one on the CPU
  --slurm.partition NAME      Or any other option of sbatch. --slurm.time is in minutes
  --run NAME                  Train only this run, in the foreground, as a W&B agent does
  --data.root DIR             Or any other key of fit, for all runs"""


@dataclass(frozen=True)
class SweepFlags:
    config: Path
    out: Path
    dry_run: bool
    seeds: list[int] | None
    launcher: str
    slots: int | None
    run: str | None
    slurm: dict[str, str]
    for_fit: list[str]

    def for_the_same_plan(self) -> list[str]:
        seeds = [f"--seeds={','.join(map(str, self.seeds))}"] if self.seeds else []
        return [f"--config={self.config}", f"--out={self.out}", *seeds, *self.for_fit]


def parse_sweep_flags(arguments: Sequence[str]) -> SweepFlags:
    if {"-h", "--help"} & set(arguments):
        print(HELP)
        raise SystemExit(0)
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-c", "--config", type=expand_home, action="append", default=[])
    parser.add_argument("--out", type=Path)
    parser.add_argument("--dry_run", "--dry-run", action="store_true")
    parser.add_argument("--seeds", nargs="+")
    parser.add_argument("--launcher", default="local")
    parser.add_argument("--slots", type=int)
    parser.add_argument("--run")
    for flag in {word.partition("=")[0] for word in arguments if word.startswith("--slurm.")}:
        parser.add_argument(flag, dest=flag)
    try:
        own, for_fit = parser.parse_known_args(arguments)
    except argparse.ArgumentError as error:
        raise InputError(f"{error}. See sweep --help.") from error

    _check_spelling(for_fit, [key for key in vars(own) if "." not in key])
    given = vars(own)
    slurm = {key.removeprefix("--slurm."): given.pop(key) for key in list(given) if "." in key}
    if len(own.config) != 1:
        raise InputError("sweep takes one sweep file, such as --config experiments/table1.yaml.")
    if own.launcher not in LAUNCHERS:
        raise InputError(f"{own.launcher} is no launcher. {did_you_mean(own.launcher, LAUNCHERS)}")
    if slurm and own.launcher != "slurm":
        raise InputError(f"--slurm.{min(slurm)} is for a cluster. Add --launcher slurm.")
    if own.run and own.launcher != "local":
        raise InputError("--run trains here, in the foreground. Leave out --launcher.")
    if own.slots is not None:
        check_range("--slots", own.slots, 1)
    (own.config,) = own.config
    own.out = own.out or RUNS / own.config.stem
    own.seeds = own.seeds and _seeds(" ".join(own.seeds))
    return SweepFlags(**given, slurm=slurm, for_fit=for_fit)


def _check_spelling(for_fit: Sequence[str], own_keys: Sequence[str]) -> None:
    for key in (word[2:].partition("=")[0] for word in for_fit if word.startswith("--")):
        if key.endswith(".help"):
            raise InputError(f"--{key} describes a run's class. Give it to fit.")
        if nearest := difflib.get_close_matches(key, own_keys, n=1, cutoff=0.8):
            raise InputError(f"--{key} is not a flag of sweep. Did you mean --{nearest[0]}?")


def _seeds(text: str) -> list[int]:
    words = re.split(r"[\s,]+", text.strip("[], "))
    if not all(word.isdecimal() for word in words):
        raise InputError(f"--seeds takes whole numbers, such as 3,4, not {text!r}.")
    return [int(word) for word in words]
