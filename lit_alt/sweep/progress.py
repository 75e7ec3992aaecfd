"""One bar over the epochs of a sweep, and a line for each run that ends."""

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


class Progress:
    """Follows the runs by their folders, which tell the same on this machine and on SLURM."""

    def __init__(self, runs: Sequence[Config]) -> None:
        self.failures: list[Path] = []  # The log of each run that left no result.
        self._count, self._ended = len(runs), 0
        self._epochs = {run: self._finished_epochs(run) for run in runs}
        self._interval = REDRAW_INTERVAL_S["terminal" if sys.stderr.isatty() else "file"]
        self._next_redraw = time.monotonic() + self._interval
        lengths = [max(run["trainer.max_epochs"] or 0, 0) for run in runs]
        self._bar = tqdm(
            desc="Sweep",
            total=sum(lengths) if all(lengths) else None,
            initial=sum(self._epochs.values()),
            unit="epoch",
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
            self._count_epochs(running)
            self._bar.set_postfix_str(f"{len(running)} running, {len(self.failures)} failed")

    def ended(self, run: Config, job_log: Path | None = None) -> None:
        """Report a run's end. submitit's `job_log` has the cause if `fit` never started."""
        self._ended += 1
        self._count_epochs([run])
        folder = run.folder
        if folder.is_finished():
            outcome = _error_to_show(folder.read_result())
        else:
            self.failures.append(job_log if job_log and not folder.log.exists() else folder.log)
            outcome = f"FAILED, see {self.failures[-1]}"
            if self._bar.total:
                self._bar.total -= run["trainer.max_epochs"] - self._epochs[run]
        self.say(f"[{self._ended}/{self._count}] {run.folder.path.name}: {outcome}")

    def _count_epochs(self, runs: Sequence[Config]) -> None:
        self._epochs |= {run: self._finished_epochs(run) for run in runs}
        self._bar.n = sum(self._epochs.values())

    def _finished_epochs(self, run: Config) -> int:
        with suppress(OSError):
            return run.folder.metrics.read_bytes().count(b"\n")
        return 0


def _error_to_show(result: dict[str, Any]) -> str:
    """Name the validation error if there is one, so that nobody tunes on the test error."""
    if result.get("sizes", {}).get("val") and "heldout/error" in result:
        return f"validation error {result['heldout/error']:.2%}"
    return f"test error {result['test/error']:.2%}"
