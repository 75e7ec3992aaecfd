"""The whole `fit` command of the short recipe, against the recipe as a plain PyTorch loop.

    python -m benchmarks.short_recipe --data.root FOLDER

Each is timed from the start of its process to its end, in turns, once for each seed. Other flags
go to `fit`. Both use a GPU if there is one.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import torch

from benchmarks.common import in_new_process, parts_of
from lit_alt import load_run

RECIPE = (
    "--config=experiments/cifar10_short.yaml",
    "--config=configs/fast.yaml",
    "--trainer.logger=false",
)


class Trial(NamedTuple):
    seconds: float
    peak_bytes: int
    error: float


def run_module(*arguments: str) -> tuple[float, int, str]:
    """Run `python -m`. Returns its seconds, its peak memory in bytes, and what it printed."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", *arguments], stdout=subprocess.PIPE)
    printed = process.stdout.read().decode() if process.stdout else ""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments[0]} failed.")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit, printed


def save_images(flags: list[str], file: Path) -> None:
    data = parts_of([*RECIPE, *flags]).data
    data.prepare_data()
    train, test = data.splits.train, data.splits.test
    torch.save([train.images, train.labels, test.images, test.labels], file)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--seeds", type=int, default=3)
    options, flags = parser.parse_known_args()

    plain, ours = list[Trial](), list[Trial]()
    with tempfile.TemporaryDirectory() as folder:
        images = Path(folder, "images.pt")
        in_new_process(save_images, flags, images)
        for seed in map(str, range(options.seeds)):
            seconds, peak, printed = run_module("benchmarks.plain_short_recipe", str(images), seed)
            plain.append(Trial(seconds, peak, float(printed)))
            own = f"--seed_everything={seed}", f"--run_dir={folder}/{seed}"
            seconds, peak, _ = run_module("lit_alt", "fit", *RECIPE, *own, *flags)
            result = load_run(f"{folder}/{seed}").result or {}
            ours.append(Trial(seconds, peak, result["test/error"]))
            print(f"seed {seed}: plain {plain[-1]}, lit_alt {ours[-1]}", flush=True)

    print("\n{device}, {threads} threads, lit_alt in {precision}.\n".format(**result["hardware"]))
    print("| | Seconds | Times as quick | Test error with flip (each seed) | Peak memory, MB |")
    print("|---" * 5 + "|")
    reference = mean(trial.seconds for trial in plain)
    for title, trials in ("Plain loop", plain), ("lit_alt", ours):
        times, peaks, errors = zip(*trials, strict=True)
        each = ", ".join(f"{error:.2%}" for error in errors)
        print(
            f"| {title} | {mean(times):.1f} | {reference / mean(times):.2f} "
            f"| {mean(errors):.2%} ({each}) | {max(peaks) / 1e6:,.0f} |"
        )


if __name__ == "__main__":
    main()
