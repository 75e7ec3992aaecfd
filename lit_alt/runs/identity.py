"""The one answer to "is this the same experiment?", and the keys that it depends on."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any, Literal

Settings = dict[str, Any]
# Why two configs are compared, which decides the keys in which they may differ.
Purpose = Literal["exact", "resume", "pool", "evaluate"]

METHOD, OPTIMIZER = "model.regularizer", "model.optimizer"
MOST_DIFFERENCES_SHOWN = 6
# Where and how fast a run goes, and what it shows on the way.
FREE_ON_RESUME = (
    "checkpoint_minutes",
    "bounds.measures",
    "data.root",
    "model.compile",
    "trainer.accelerator",
    "trainer.benchmark",
    "trainer.default_root_dir",
    "trainer.detect_anomaly",
    "trainer.devices",
    "trainer.enable_model_summary",
    "trainer.enable_progress_bar",
    "trainer.log_every_n_steps",
    "trainer.logger",
    "trainer.num_nodes",
    "trainer.num_sanity_val_steps",
    "trainer.profiler",
    "trainer.strategy",
)
# These change the earlier rows or the files, and at most the rounding of the last.
FREE_ON_POOLING = (
    *FREE_ON_RESUME,
    "seed_everything",
    "bounds.every_n_epochs",
    "trainer.enable_checkpointing",
)
# What the weights mean, and which images they were trained on.
FIXED_ON_EVALUATION = (
    "seed_everything",
    "model.backbone",
    "data.class_path",
    "data.train_size",
    "data.val_size",
    "data.labelled_size",
    "data.label_noise",
    "data.reference_size",
    "data.resize",
    "data.mean",
    "data.std",
    "model.init_from",
)
# Keys that the earliest runs lack, each with the value that those runs behaved as if they had.
EARLY_KEYS = {
    "data.label_noise": 0.0,
    "data.reference_size": 0,
    "bounds.clip": None,
    "bounds.cutout_size": None,
    "bounds.sample_share": 0.1,
    "bounds.variation_images": None,
}
# Every key that has been added since version 0.1, with its default. At that value a key counts as
# absent, so that it changes no default folder and splits no table.
ADDED_KEYS: Settings = {
    "checkpoint_minutes": 0.0,
    "model.fast_math": False,
    "data.label_column": None,
    "bounds.measures": None,
    "data.policy": None,
    "data.unlabelled_ratio": 1,
    "data.resize": None,
    "data.mean": None,
    "data.std": None,
    "model.init_from": None,
    "model.lr_schedule": "step",
    "model.lr_warmup": 0.0,
    "model.label_smoothing": 0.0,
    "model.mixup": 0.0,
    "model.cutmix": 0.0,
    "model.backbone.uniform_norm_scale": False,
    "model.regularizer.shared_flip": False,
}


def flatten(config: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value with its key as the command line spells it."""
    for name, value in config.items():
        if isinstance(value, dict):
            yield from flatten(value, prefix if name == "init_args" else f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def is_under(key: str, sections: tuple[str, ...]) -> bool:
    return any(key == section or key.startswith(f"{section}.") for section in sections)


def without_added_defaults(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """The config without those of `ADDED_KEYS` that have their default."""
    kept = {}
    for name, value in config.items():
        key = prefix + name
        if isinstance(value, dict):
            inner = without_added_defaults(value, prefix if name == "init_args" else f"{key}.")
            if inner or not value:
                kept[name] = inner
        elif key not in ADDED_KEYS or value != ADDED_KEYS[key]:
            kept[name] = value
    return kept


def experiment_settings(config: dict[str, Any], purpose: Purpose = "pool") -> Settings:
    """The flat settings that two runs must share to be the same experiment, for a purpose."""
    flat = EARLY_KEYS | dict(flatten(without_added_defaults(config)))
    if purpose == "evaluate":
        return {key: value for key, value in flat.items() if is_under(key, FIXED_ON_EVALUATION)}
    # A callback may act on what validation finds, and then its frequency matters.
    if purpose == "pool" and not flat.get("trainer.callbacks"):
        flat.pop("trainer.check_val_every_n_epoch", None)
    free = {"exact": (), "resume": FREE_ON_RESUME, "pool": FREE_ON_POOLING}[purpose]
    return {key: value for key, value in flat.items() if not is_under(key, free)}


def differences(
    first: dict[str, Any], second: dict[str, Any], purpose: Purpose
) -> dict[str, tuple[Any, Any]]:
    """Both values of each key that makes two configs different experiments, for a purpose."""
    before, after = (experiment_settings(config, purpose) for config in (first, second))
    return {
        key: (before.get(key, ADDED_KEYS.get(key)), after.get(key, ADDED_KEYS.get(key)))
        for key in before | after
        if digest(before.get(key)) != digest(after.get(key))
    }


def describe_differences(stored: dict[str, Any], given: dict[str, Any], purpose: Purpose) -> str:
    """The first few differences, a line each, or "" if there are none."""
    found = differences(stored, given, purpose).items()
    lines = [f"  {key}: {then} in the run, {now} now" for key, (then, now) in found]
    more = len(lines) - MOST_DIFFERENCES_SHOWN
    return "\n".join(lines[:MOST_DIFFERENCES_SHOWN] + [f"  and {more} more"] * (more > 0))


def method_part(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if is_under(key, (METHOD,))}


def shared_part(settings: Settings) -> Settings:
    """All but the method: what a fair comparison of methods holds fixed."""
    return {key: value for key, value in settings.items() if not is_under(key, (METHOD,))}


def digest(value: Any) -> str:
    """A short hash of plain data. It tells 1 from 1.0: as a limit, 1 is one batch and 1.0 all."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def is_config(config: Any) -> bool:
    """Whether stored data has the least that a run's settings must have."""
    flat = dict(flatten(config)) if isinstance(config, dict) else {}
    classes = flat.get("data.class_path"), flat.get("model.regularizer.class_path")
    return isinstance(flat.get("seed_everything"), int) and all(isinstance(c, str) for c in classes)
