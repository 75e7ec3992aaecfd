"""Assembles result.json."""

import platform
import subprocess
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import torch
from lightning.pytorch import Trainer
from torch import Tensor

from lit_alt.data.datamodule import ImageDataModule
from lit_alt.data.description import Description
from lit_alt.module import Classifier
from lit_alt.runs.checkpoint import weights_checksum
from lit_alt.runs.folder import FORMAT_VERSION
from lit_alt.runs.origins import libraries_of
from lit_alt.runs.validity import verdict
from lit_alt.training.hardware import describe_hardware
from lit_alt.utils.version import __version__

OTHER_SHARES_P_VALUE = 0.01
# The official splits of public sets, such as SVHN's, differ a little in their classes' shares.
UNLIKE_SHARES = 0.1
# What `facts_about_splits` reports only if it is true, or not 0.
SPLIT_FLAGS = (
    "test_is_rebalanced",
    "copies_are_hidden",
    "heldout_is_grouped",
    "test_has_other_shares",
    "shares_are_unknown",  # Only of a stored result.
    "heldout_is_unlike_training",
    "test_met_by_ancestors",
)


def facts_about_splits(data: ImageDataModule) -> dict[str, Any]:
    """Return what `lit_alt.runs.validity` must know of the splits. Flags appear only if true."""
    splits = data.splits
    sizes = {name: len(getattr(splits, name)) for name in ("train", "labelled", "val", "test")}
    if splits.reference:
        sizes["reference"] = len(splits.reference)
    flags = {
        "test_is_rebalanced": splits.test_is_rebalanced,
        "copies_are_hidden": getattr(data.preprocessing, "is_random", False),
        "heldout_is_grouped": splits.heldout.groups is not None,
        "test_has_other_shares": _shares_differ(splits.val.labels, splits.test.labels),
        "heldout_is_unlike_training": _shares_differ(
            splits.labelled.clean_labels, splits.heldout.labels, by=UNLIKE_SHARES
        ),
        "test_met_by_ancestors": data.met_images.count_inherited_in_test(),
    }
    raised = {name: flag for name, flag in flags.items() if flag}
    return {"sizes": sizes, "copies": data.met_images.counts} | raised


def build_result(
    trainer: Trainer,
    data: ImageDataModule,
    rows: Sequence[Mapping[str, float]],
    test: Mapping[str, float],
    planned_steps: float,
) -> dict[str, Any]:
    official_train, official_test = data.official_sizes
    # Limits on steps or batches shorten an epoch without changing the splits.
    longest_epoch = int(max(row["train/count"] for row in rows))
    trained_on = len(data.splits.labelled)
    if longest_epoch < data.epoch_size:
        trained_on = min(trained_on, int(longest_epoch))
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
        "split_seed": data.split_seed,
        "versions": {
            "lit_alt": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in ("torch", "lightning", "numpy")},
        },
        "hardware": describe_hardware(trainer),
    }


def with_provenance(
    result: Mapping[str, Any], model: Classifier, state_dict: Mapping[str, Any]
) -> dict[str, Any]:
    """Complete a result with its settings, where its weights came from, and the verdict on it."""
    assert model.run_config is not None
    whole = {"format_version": FORMAT_VERSION, **result, "config": model.run_config}
    whole["versions"] = libraries_of(model.run_config) | result["versions"]
    whole["weights"] = weights_checksum(state_dict)
    optional = {name: model.provenance[name] for name in ("origins", "corrections", "lineage")}
    optional |= {"init_from": model.starting_weights, "git_commit": _git_commit()}
    whole |= {name: value for name, value in optional.items() if value}
    return whole | {"validity": verdict(whole)}


def _git_commit() -> str | None:
    """Return the commit that is checked out in the working folder, if that is in a repository."""
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        found = subprocess.run(command, capture_output=True, text=True, timeout=10, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return found.stdout.strip() or None


def _shares_differ(first: Tensor, second: Tensor, by: float = 0.0) -> bool:
    """Whether a χ² test rejects that two sets of labels have the same shares of the classes.

    The shares must also be more than `by` apart, in total variation.
    """
    classes, labels = torch.cat([first, second]).cpu().unique(return_inverse=True)
    if not len(first) or len(classes) < 2:
        return False
    parts = labels.split([len(first), len(second)])
    counts = torch.stack([part.bincount(minlength=len(classes)) for part in parts]).double()
    expected = counts.sum(dim=1, keepdim=True) * counts.sum(dim=0) / counts.sum()
    statistic = ((counts - expected).square() / expected).sum()
    p_value = torch.special.gammaincc(counts.new_tensor((len(classes) - 1) / 2), statistic / 2)
    distance = (counts[0] / len(first) - counts[1] / len(second)).abs().sum() / 2
    return bool(p_value < OTHER_SHARES_P_VALUE and distance > by)
