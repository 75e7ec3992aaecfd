"""The size and the time of the report of 450 runs, for three shapes of sweep.

The runs are copies of one stored run, with noisy curves in place of training. The targets are 5 MB,
and a fifth of the 95 s that version 0.1 took for a page of 63 MB.
"""

import argparse
import copy
import json
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

STORED = Path(__file__).parents[1] / "tests/format_v1_sweep/runs/grid"
METHODS = "Standard", "SingleCutout", "VAT", "PiModel", "MeanTeacher", "FixMatch"
# Comparisons, rows of each, and seeds. The second is the hardest for size: it gets every chart.
SHAPES = (50, 3, 3), (3, 15, 10), (450, 1, 1)
NOISY = ("bound/", "variation/", "eq4/", "head/", "rademacher/", "heldout/", "train/")


def write_sweep(folder: Path, comparisons: int, rows: int, seeds: int, epochs: int) -> None:
    stored = json.loads(next(STORED.glob("*Standard-seed0/result.json")).read_text())
    keys = [key for key in stored if key.startswith(NOISY) and not key.endswith("count")]
    random, decay = np.random.default_rng(0), 0.3 + 0.4 * np.exp(-np.linspace(0, 4, epochs))
    views = Image.fromarray(random.integers(256, size=(64, 64, 3), dtype=np.uint8))
    for comparison, row, seed in product(range(comparisons), range(rows), range(seeds)):
        run = folder / f"{comparison}-{row}-seed{seed}"
        run.mkdir(parents=True)
        noise = random.normal(1, 0.05, (epochs, len(keys)))
        values = decay[:, None] * noise * [stored[key] for key in keys]
        lines = [{"epoch": i, **dict(zip(keys, v, strict=True))} for i, v in enumerate(values)]
        config = copy.deepcopy(stored["config"]) | {"seed_everything": seed}
        config["model"]["optimizer"]["init_args"]["lr"] = (comparison + 1) / 1000
        config["model"]["regularizer"] = {
            "class_path": f"lit_alt.regularizers.{METHODS[row % len(METHODS)]}",
            "init_args": {"weight": 1 + row // len(METHODS)},
        }
        own = {"test/error": lines[-1]["heldout/error"], "seed": seed, "config": config}
        (run / "result.json").write_text(json.dumps(stored | lines[-1] | own))
        (run / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        views.save(run / "views.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=60)
    epochs = parser.parse_args().epochs
    print("| Comparisons × rows × seeds | Seconds | MB |\n|---|---|---|")
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as name:
            write_sweep(Path(name), *shape, epochs)
            command, start = [sys.executable, "-m", "lit_alt", "report", name], time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            seconds, size = time.perf_counter() - start, Path(name, "report.html").stat().st_size
        print(f"| {' × '.join(map(str, shape))} | {seconds:.1f} | {size / 1e6:.2f} |", flush=True)


if __name__ == "__main__":
    main()
