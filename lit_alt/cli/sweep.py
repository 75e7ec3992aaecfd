"""`sweep`: a grid of runs, on this machine, on SLURM, or through W&B agents."""

import os
import shlex
import signal
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NoReturn

import torch

from lit_alt.cli.console import set_up_console
from lit_alt.cli.fit import Fit
from lit_alt.cli.suggestions import did_you_mean
from lit_alt.cli.sweep_file import SweepFile
from lit_alt.cli.sweep_flags import parse_sweep_flags
from lit_alt.cli.sweep_plan import Plan
from lit_alt.errors import InputError, RunError
from lit_alt.sweep.local import make_slots, run_locally
from lit_alt.sweep.plan import SweepFolder
from lit_alt.sweep.progress import Progress
from lit_alt.sweep.slurm import check_for_slurm, run_on_slurm, slurm_parameters
from lit_alt.sweep.wandb_sweep import write_wandb_sweep

MOST_FAILURES_LISTED = 8


class Sweep:
    def __init__(self, arguments: Sequence[str]) -> None:
        set_up_console()
        self.flags = flags = parse_sweep_flags(arguments)
        self.name, self.out = flags.config.stem, SweepFolder(flags.out)
        self.plan = Plan(SweepFile(flags.config, flags.seeds, flags.for_fit), self.out)

    def run(self) -> None:
        flags, plan = self.flags, self.plan
        if flags.run and not flags.dry_run:
            self._train_one(flags.run)
            return
        if plan.unfinished or flags.dry_run:
            print(_describe(plan, plan.rehearse()), flush=True)
        if flags.dry_run:
            slurm_parameters(self.name, plan.runs, flags.slurm, flags.slots)
            print("Every configuration is valid. Nothing was written.")
            return
        failed_logs: list[Path] = []
        if not plan.unfinished:
            self.out.add(self.name, plan.as_recorded())
            print("Every run has already finished, so nothing was trained.")
        elif flags.launcher == "wandb":
            self._hand_to_wandb()
        else:
            failed_logs = self._train()
        self._print_next_steps()
        if failed_logs:
            raise _failure(failed_logs, len(plan.runs))

    def _train(self) -> list[Path]:
        launch = self._launcher()
        self.plan.prepare_data()
        self.out.add(self.name, self.plan.as_recorded())
        with _short_exit_on_signal(), Progress(self.out, self.plan.unfinished) as progress:
            launch(progress)
        self.plan.check_stored_runs()  # Another command may have finished one of them.
        return list(progress.failures.values())

    def _launcher(self) -> Callable[[Progress], None]:
        flags, plan = self.flags, self.plan
        if flags.launcher == "slurm":
            parameters = slurm_parameters(self.name, plan.unfinished, flags.slurm, flags.slots)
            check_for_slurm()
            return partial(run_on_slurm, self.out, plan.unfinished, parameters)
        slots = make_slots(plan.runs, flags.slots, _visible_gpus(), torch.get_num_threads())
        return partial(run_locally, self.out, plan.unfinished, slots)

    def _hand_to_wandb(self) -> None:
        self.out.add(self.name, self.plan.as_recorded())
        arguments = self.flags.for_the_same_plan()
        path = write_wandb_sweep(self.out, self.name, self.plan.unfinished, arguments)
        print(
            f"\nCreate the sweep:\n  wandb sweep {shlex.quote(str(path))}\n"
            "Then run the `wandb agent` command that it prints, here, once for each GPU."
        )

    def _train_one(self, name: str) -> None:
        """In this very process, so that an agent's variables and signals reach the run."""
        runs = {run.folder: run for run in self.plan.runs}
        if name not in runs:
            hint = did_you_mean(name, runs, otherwise=f"A run is named like {min(runs)}.")
            raise InputError(f"{self.flags.config} has no run {name}. {hint}")
        self.out.add(self.name, self.plan.as_recorded())
        arguments = self.out.fit_arguments(runs[name])
        sys.argv = [sys.argv[0], "fit", *arguments]  # DDP starts its other ranks from this.
        Fit(arguments).run()

    def _print_next_steps(self) -> None:
        folder = shlex.quote(str(self.out.path))
        print("\nTo see the results:")
        print(*(f"  python -m lit_alt {name} {folder}" for name in ("table", "report")), sep="\n")


def _describe(plan: Plan, operations: Mapping[str, float]) -> str:
    runs = Counter(run.experiment for run in plan.runs)
    left = Counter(run.experiment for run in plan.unfinished)
    width = max(len(name) for name in (*runs, "experiment"))
    lines = [f"{'experiment':<{width}}  runs  finished  FLOPs a run"] + [
        f"{name:<{width}}  {count:>4}  {count - left[name]:>8}  {operations[name]:>11.1e}"
        for name, count in runs.items()
    ]
    total, to_do = (sum(operations[name] for name in part.elements()) for part in (runs, left))
    count = "1 run" if runs.total() == 1 else f"{runs.total()} runs"
    summary = f"{count}, {total:.1e} floating-point operations of training"
    remaining = f"; {left.total()} to go, at most {to_do:.1e}" if left != runs else ""
    return "\n".join([*lines, f"{summary}{remaining}."])


def _failure(logs: Sequence[Path], runs: int) -> RunError:
    shown = [*map(str, logs[:MOST_FAILURES_LISTED]), *["..."] * (len(logs) > MOST_FAILURES_LISTED)]
    listing = "\n  ".join([f"{len(logs)} of {runs} runs failed. Their logs:", *shown])
    return RunError(f"{listing}\nRepeat the command to try them again.")


def _visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them, which is not how torch numbers them."""
    count, chosen = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return chosen.split(",")[:count] if chosen else [str(index) for index in range(count)]


@contextmanager
def _short_exit_on_signal() -> Iterator[None]:
    def stop(number: int, _: object) -> NoReturn:
        print("\nStopping. Repeat the command to go on.", file=sys.stderr, flush=True)
        raise SystemExit(128 + number)

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
