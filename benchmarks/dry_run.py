"""`sweep --dry_run` of 450 runs against one of 45, in processor time."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

METHODS = "standard", "single", "dual", "pi", "vat"
SMALL = {"model.backbone.depth": 16, "model.backbone.width": 1}
# Each sweep has five methods, and these numbers of learning rates and of seeds.
SIZES = (3, 3), (3, 30), (30, 3), (90, 1)


def seconds_for(rates: int, seeds: int) -> float:
    sweep = {
        "experiments": [f"experiments/cifar10_{method}.yaml" for method in METHODS],
        "seeds": list(range(seeds)),
        "overrides": SMALL,
        "grid": {"model.optimizer.lr": [step / 100 for step in range(1, rates + 1)]},
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sweep.yaml").write_text(json.dumps(sweep))
        command = sys.executable, "-m", "lit_alt", "sweep", "--config=sweep.yaml", "--dry_run"
        start = sum(os.times()[2:4])
        subprocess.run(command, cwd=folder, capture_output=True, check=True)
        return sum(os.times()[2:4]) - start


def main() -> None:
    times = [seconds_for(*size) for size in SIZES]
    print("| Runs | Learning rates | Seeds | Seconds | Ratio |\n|---|---|---|---|---|")
    for (rates, seeds), seconds in zip(SIZES, times, strict=True):
        runs = len(METHODS) * rates * seeds
        print(f"| {runs} | {rates} | {seeds} | {seconds:.1f} | {seconds / times[0]:.2f} |")
    print("The target is a ratio of at most 2.")


if __name__ == "__main__":
    main()
