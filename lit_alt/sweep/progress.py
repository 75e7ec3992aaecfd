"""One bar over the runs of a sweep, and a line for each run that ends."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from tqdm import tqdm

from lit_alt.config.resolved import Config

# A log file keeps every redraw, so it gets few.
REDRAW_INTERVAL_S = {"terminal": 2.0, "file": 60.0}
BAR_FORMAT = "{l_bar}{bar}| {n:.1f}/{total} runs [{elapsed}<{remaining}{postfix}]"


class Progress:
    """Follows the runs by their folders, which tell the same on this machine and on SLURM."""

    def __init__(self, runs: Sequence[Config]) -> None:
        self.failures: list[Path] = []  # The log of each run that left no result.
        self._count, self._ended = len(runs), 0
        self._shares_done = {run: _share_done(run) for run in runs}
        self._interval = REDRAW_INTERVAL_S["terminal" if sys.stderr.isatty() else "file"]
        self._next_redraw = time.monotonic() + self._interval
        self._bar = tqdm(
            desc="Sweep",
            total=len(runs),
            initial=sum(self._shares_done.values()),
            bar_format=BAR_FORMAT,
            leave=False,
            dynamic_ncols=True,
            smoothing=0,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def say(self, line: str) -> None:
        tqdm.write(line, file=sys.stdout)
        sys.stdout.flush()

    def update(self, running: Sequence[Config]) -> None:
        if time.monotonic() >= self._next_redraw:
            self._next_redraw = time.monotonic() + self._interval
            self._advance({run: _share_done(run) for run in running})
            self._bar.set_postfix_str(f"{len(running)} running, {len(self.failures)} failed")

    def ended(self, run: Config, job_log: Path | None = None) -> None:
        """Report a run's end. submitit's `job_log` has the cause if `fit` never started."""
        self._ended += 1
        self._advance({run: 1})
        folder = run.folder
        if folder.is_finished():
            outcome = _error_to_show(folder.read_result())
        else:
            self.failures.append(job_log if job_log and not folder.log.exists() else folder.log)
            outcome = f"FAILED, see {self.failures[-1]}"
        self.say(f"[{self._ended}/{self._count}] {run.folder.path.name}: {outcome}")

    def _advance(self, shares_done: dict[Config, float]) -> None:
        self._shares_done |= shares_done
        self._bar.n = sum(self._shares_done.values())


def _share_done(run: Config) -> float:
    """The share of its epochs that a run has recorded, or 0 if only steps limit it."""
    if (epochs := run["trainer.max_epochs"] or 0) > 0:
        with suppress(OSError):
            return min(run.folder.metrics.read_bytes().count(b"\n") / epochs, 1)
    return 0


def _error_to_show(result: dict[str, Any]) -> str:
    """Name the validation error if there is one, so that nobody tunes on the test error."""
    if result.get("sizes", {}).get("val") and "heldout/error" in result:
        return f"validation error {result['heldout/error']:.2%}"
    return f"test error {result['test/error']:.2%}"
