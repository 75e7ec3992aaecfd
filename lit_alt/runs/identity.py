"""The one answer to "is this the same experiment?", from the table of settings."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any, Literal

from lit_alt.config.settings import SETTINGS, Affects, is_optional, setting

Settings = dict[str, Any]
# Why two configs are compared, which decides the keys in which they may differ.
Purpose = Literal["exact", "resume", "pool", "evaluate"]

METHOD, OPTIMIZER = "model.regularizer", "model.optimizer"
MOST_DIFFERENCES_SHOWN = 6
# For each purpose, the least that a setting must affect for a difference in it to count.
COUNTED_FROM = {
    "exact": Affects.NOTHING,
    "resume": Affects.RUN,
    "pool": Affects.EXPERIMENT,
    "evaluate": Affects.WEIGHTS,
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
    """Drop the optional keys that are at their default, and keys that affect one command."""
    kept = {}
    for name, value in config.items():
        key = prefix + name
        if setting(key).affects == Affects.COMMAND:
            continue
        if is_optional(key) and value == _default(key) and setting(key).named_beside not in config:
            continue
        if isinstance(value, dict) and value:
            inner_prefix = prefix if name == "init_args" else f"{key}."
            if inner := without_added_defaults(value, inner_prefix):
                kept[name] = inner
        else:
            kept[name] = value
    return kept


def experiment_settings(config: dict[str, Any], purpose: Purpose = "pool") -> Settings:
    """Return the flat settings that two runs must share to be the same, for a purpose."""
    flat = {key: row.default for key, row in SETTINGS.items() if row.always_named}
    flat.update(flatten(without_added_defaults(config)))
    groups = list(config.get("model", {}).get("param_groups") or {})
    if len(groups) > 1:  # The first match wins, so their order is a setting.
        flat["model.param_groups"] = groups
    # A callback may act on what validation finds, and then its frequency matters.
    if purpose == "pool" and not flat.get("trainer.callbacks"):
        flat.pop("trainer.check_val_every_n_epoch", None)
    counted = {key: v for key, v in flat.items() if setting(key).affects >= COUNTED_FROM[purpose]}
    if purpose == "evaluate":  # The seed drew the images that the weights were trained on.
        counted["seed_everything"] = flat.get("seed_everything")
    return counted


def differences(
    first: dict[str, Any], second: dict[str, Any], purpose: Purpose
) -> dict[str, tuple[Any, Any]]:
    """Both values of each key that makes two configs different experiments, for a purpose."""
    before, after = (experiment_settings(config, purpose) for config in (first, second))
    return {
        key: (before.get(key, _default(key)), after.get(key, _default(key)))
        for key in before | after
        if digest(before.get(key)) != digest(after.get(key))
    }


def describe_differences(stored: dict[str, Any], given: dict[str, Any], purpose: Purpose) -> str:
    """The first few differences, a line each, or "" if there are none."""
    found = differences(stored, given, purpose).items()
    lines = [f"  {key}: {then} in the run, {now} now" for key, (then, now) in found]
    if len(lines) > MOST_DIFFERENCES_SHOWN:
        lines[MOST_DIFFERENCES_SHOWN:] = [f"  and {len(lines) - MOST_DIFFERENCES_SHOWN} more"]
    return "\n".join(lines)


def method_part(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if is_under(key, (METHOD,))}


def shared_part(settings: Settings) -> Settings:
    """All but the method: what a fair comparison of methods holds fixed."""
    return {key: value for key, value in settings.items() if not is_under(key, (METHOD,))}


def digest(value: Any) -> str:
    """A short hash of plain data. It tells 1 from 1.0: as a limit, 1 is one batch and 1.0 all."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def file_origin(sha256: str) -> str:
    """Return the short form in which a run's origins name a file's contents."""
    return f"sha256:{sha256[:10]}"


def is_config(config: Any) -> bool:
    """Whether stored data has the least that a run's settings must have."""
    flat = dict(flatten(config)) if isinstance(config, dict) else {}
    classes = flat.get("data.class_path"), flat.get("model.regularizer.class_path")
    return isinstance(flat.get("seed_everything"), int) and all(isinstance(c, str) for c in classes)


def _default(key: str) -> Any:
    return SETTINGS[key].default if is_optional(key) else None
