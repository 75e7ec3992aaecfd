"""Assembles result.json."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from lightning.pytorch import Trainer

from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.description import Description
from lit_alt.training.hardware import describe_hardware
from lit_alt.utils.version import __version__


def facts_about_splits(data: ImageDataModule) -> dict[str, Any]:
    """Return what `lit_alt.runs.validity` must know of the splits. Flags appear only if true."""
    splits = data.splits
    sizes = {name: len(getattr(splits, name)) for name in ("train", "labelled", "val", "test")}
    if splits.reference:
        sizes["reference"] = len(splits.reference)
    flags = {
        "test_is_rebalanced": splits.test_is_rebalanced,
        "copies_are_hidden": getattr(data.preprocessing, "is_random", False),
    }
    return {"sizes": sizes, "copies": data.copy_counts} | {k: v for k, v in flags.items() if v}


def build_result(
    trainer: Trainer,
    data: ImageDataModule,
    rows: Sequence[Mapping[str, float]],
    test: Mapping[str, float],
    planned_steps: float,
) -> dict[str, Any]:
    official_train, official_test = data.official_sizes
    # Limits on steps or batches shorten an epoch without changing the splits.
    longest_epoch, trained_on = max(row["train/count"] for row in rows), len(data.splits.labelled)
    if longest_epoch < data.epoch_size:
        trained_on = min(trained_on, longest_epoch)
    return {
        **rows[-1],
        **test,  # It may hold held-out values too, which are then the newer.
        "dataset": data.name,
        "data": Description.of(data).as_dict(),
        **facts_about_splits(data),
        "subset": trained_on < official_train or test["test/count"] < official_test,
        "checksums": data.checksums,
        "split_rule": data.split_rule,
        "source": data.splits.source,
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
