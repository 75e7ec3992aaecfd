"""Which keys of a resolved configuration say what an experiment is, and which do not."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Settings = dict[str, Any]

METHOD = "model.regularizer"
# Where and how fast a run goes, and what it shows on the way.
FREE_ON_RESUME = (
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
# The values that give the final results of releases before each key.
# Any other absent key differs from every value.
ADDED_KEYS = {
    "data.label_noise": 0.0,
    "data.reference_size": 0,
    "bounds.clip": None,
    "bounds.cutout_size": None,
    "bounds.sample_share": 0.1,
    "bounds.variation_images": None,
}


def flatten(config: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value with its key as the command line spells it."""
    for name, value in config.items():
        if isinstance(value, dict):
            yield from flatten(value, prefix if name == "init_args" else f"{prefix}{name}.")
        else:
            yield prefix + name, value


def is_under(key: str, sections: tuple[str, ...]) -> bool:
    return any(key == section or key.startswith(f"{section}.") for section in sections)


def experiment_settings(config: dict[str, Any]) -> Settings:
    """What two runs must share to be trials of one experiment."""
    flat = ADDED_KEYS | dict(flatten(config))
    if not flat.get("trainer.callbacks"):  # A callback may act on what validation finds.
        flat.pop("trainer.check_val_every_n_epoch", None)
    return {key: value for key, value in flat.items() if not is_under(key, FREE_ON_POOLING)}


def method_part(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if is_under(key, (METHOD,))}


def shared_part(settings: Settings) -> Settings:
    """All but the method: what a fair comparison of methods holds fixed."""
    return {key: value for key, value in settings.items() if not is_under(key, (METHOD,))}


def digest(value: Any) -> str:
    """Through JSON, because to Lightning a limit of 1 is one batch, and 1.0 is all of them."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def differing(own: Settings, peers: Sequence[Mapping[str, Any]]) -> Settings:
    """The part of `own` that some peer lacks, or has another value for."""
    return {
        key: value
        for key, value in own.items()
        if any(key not in peer or digest(peer[key]) != digest(value) for peer in peers)
    }
