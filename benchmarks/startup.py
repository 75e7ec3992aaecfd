"""From the command to its first step, against `import lightning`. Flags go to `fit`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any

from lightning.pytorch import Callback

from benchmarks.common import SETTING

ROUNDS = 5
MARK = "now at"
PRINT_MARK = f"import time; print({MARK!r}, time.time(), flush=True)"


class LeaveAtFirstStep(Callback):
    def on_train_batch_start(self, *_: Any, **__: Any) -> None:
        print(MARK, time.time(), flush=True)
        sys.exit()


def seconds_to_mark(*arguments: str) -> float:
    """Not to the process's end: closing an interpreter takes time too."""
    start, offline = time.time(), os.environ | {"WANDB_MODE": "offline"}
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=offline)
    if MARK not in done.stdout:
        sys.exit(done.stderr)
    return float(done.stdout.partition(MARK)[2].split()[0]) - start


def main() -> None:
    fit = "-m", "lit_alt", "fit", *SETTING, *sys.argv[1:]
    leave = "--trainer.callbacks=benchmarks.startup.LeaveAtFirstStep"
    times: dict[str, list[float]] = {}
    for _ in range(1 + ROUNDS):  # The first fills the caches.
        with tempfile.TemporaryDirectory() as folder:
            commands = {
                "`import lightning`": ("-c", f"import lightning; {PRINT_MARK}"),
                "`fit`, with W&B offline": (*fit, leave, f"--run_dir={folder}/a"),
                "`fit`, with no logger": (
                    *fit,
                    leave,
                    f"--run_dir={folder}/b",
                    "--trainer.logger=false",
                ),
            }
            for name, command in commands.items():
                times.setdefault(name, []).append(seconds_to_mark(*command))
    medians = [statistics.median(seconds[1:]) for seconds in times.values()]
    print("| | Seconds | Ratio |\n|---|---|---|")
    for name, seconds in zip(times, medians, strict=True):
        print(f"| {name} | {seconds:.2f} | {seconds / medians[0]:.2f} |")
    print("The target is a ratio of 2.")


if __name__ == "__main__":
    main()
