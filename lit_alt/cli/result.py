"""Assembles result.json."""

import platform
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from lightning.pytorch import Trainer

from lit_alt import __version__
from lit_alt.cli.hardware import describe_hardware
from lit_alt.data.datamodule import ImageDataModule


def build_result(
    trainer: Trainer, data: ImageDataModule, metrics: Mapping[str, float], planned_steps: float
) -> dict[str, Any]:
    """`metrics` are the test split's and the final row's."""
    sizes = {name: len(getattr(data.splits, name)) for name in ("train", "labelled", "val", "test")}
    official_train, official_test = data.official_sizes
    return {
        **metrics,
        "dataset": data.name,
        "sizes": sizes,
        "subset": sizes["labelled"] < official_train or metrics["test/count"] < official_test,
        "checksums": data.checksums,
        "steps": trainer.global_step,
        "stopped_early": trainer.global_step < planned_steps,
        "seed": data.seed,
        "versions": {
            "lit_alt": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in ("torch", "lightning", "numpy")},
        },
        "hardware": describe_hardware(trainer),
    }
