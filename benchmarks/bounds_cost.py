"""The cost of the bound terms, as a share of a standard epoch's training time.

Flags go to `fit`, after the defaults below. Run it on a quiet machine, from the project's root:

    python -m benchmarks.bounds_cost --data.root data
"""

import json
import sys
import tempfile
from pathlib import Path

from lit_alt import cli

DEFAULTS = (
    "--config=experiments/cifar100_standard.yaml",
    "--model.backbone.depth=16",
    "--model.backbone.width=1",
    "--trainer.max_epochs=3",
    "--trainer.logger=false",
)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        if status := cli.main(["fit", *DEFAULTS, *sys.argv[1:], f"--run_dir={folder}"]):
            sys.exit(status)
        rows = map(json.loads, Path(folder, "metrics.jsonl").read_text().splitlines())
    print(
        "\n| Epoch | S | Variation images | Training, s | Bounds, s | Share |\n" + "|---" * 6 + "|"
    )
    for row in rows:
        training, bounds = row["time/train_s"], row["time/bounds_s"]
        print(
            f"| {row['epoch']} | {row['bound/train_count']:,} | {row['variation/count']:,} "
            f"| {training:.1f} | {bounds:.1f} | {bounds / training:.1%} |"
        )
    print("The target is 8%, the last epoch aside.")


if __name__ == "__main__":
    main()
