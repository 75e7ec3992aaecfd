"""The cost of the bound terms, as a share of a standard epoch.

Flags go to `fit`, after the defaults below. Run it on a quiet machine, from the project's root:

    python -m benchmarks.bounds_cost --data.root data
"""

import argparse
import tempfile
from contextlib import suppress
from typing import Any

from lightning.pytorch import Callback, Trainer

from benchmarks.common import now, parts_of
from lit_alt.cli.process_setup import set_up_process
from lit_alt.training.fit import fit
from lit_alt.training.process import contained

DEFAULTS = (
    "--config=experiments/cifar100_standard.yaml",
    "--model.backbone.depth=16",
    "--model.backbone.width=1",
    "--trainer.max_epochs=3",
    "--trainer.logger=false",
)


class EnoughEpochs(Exception):
    """Ends the run without the last epoch's measurement of all training images."""


class EvaluationClock(Callback):
    """Times each epoch's evaluation, which is the held-out pass and the bound terms."""

    def __init__(self, stop_after: int | None) -> None:
        self.stop_after, self.seconds = stop_after, list[float]()

    def on_train_epoch_start(self, trainer: Trainer, *_: Any) -> None:
        if trainer.current_epoch == self.stop_after:
            raise EnoughEpochs

    def on_validation_start(self, *_: Any) -> None:
        self.start = now()

    def on_validation_end(self, *_: Any) -> None:
        self.seconds.append(now() - self.start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--stop_after", type=int, help="measure only this many ordinary epochs")
    options, flags = parser.parse_known_args()
    set_up_process()
    clock = EvaluationClock(options.stop_after)
    with tempfile.TemporaryDirectory() as folder, contained(), suppress(EnoughEpochs):
        parts = parts_of([*DEFAULTS, *flags, f"--run_dir={folder}"])
        parts.trainer.callbacks.append(clock)  # type: ignore[attr-defined]
        fit(parts)
    print(
        "\n| Epoch | S | Variation images | Training, s | Held-out pass, s | Bounds, s "
        "| Of training | Of training and the held-out pass |\n" + "|---" * 8 + "|"
    )
    for row, evaluation in zip(parts.recorder.rows, clock.seconds, strict=True):
        training, bounds = row["time/train_s"], row["time/bounds_s"]
        heldout = evaluation - bounds
        print(
            f"| {row['epoch']} | {row['bound/train_count']:,} | {row['variation/count']:,} "
            f"| {training:.1f} | {heldout:.1f} | {bounds:.1f} | {bounds / training:.1%} "
            f"| {bounds / (training + heldout):.1%} |"
        )
    print("The target is 8%, except in a run's last epoch.")


if __name__ == "__main__":
    main()
