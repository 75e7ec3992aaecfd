"""Whether a stored run may go on, or be evaluated, under another configuration."""

from collections.abc import Iterator
from typing import Any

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
)
MOST_CHANGES_SHOWN = 6


def changes_against_resume(stored: dict[str, Any], given: dict[str, Any]) -> str:
    changes = _changes(stored, given)
    return _lines([line for key, line in changes.items() if not _is_under(key, FREE_ON_RESUME)])


def changes_against_evaluation(stored: dict[str, Any], given: dict[str, Any]) -> str:
    changes = _changes(stored, given)
    return _lines([line for key, line in changes.items() if _is_under(key, FIXED_ON_EVALUATION)])


def flatten(config: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value with its key as the command line spells it."""
    for name, value in config.items():
        if isinstance(value, dict):
            yield from flatten(value, prefix if name == "init_args" else f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _changes(stored: dict[str, Any], given: dict[str, Any]) -> dict[str, str]:
    before, after = dict(flatten(stored)), dict(flatten(given))
    # By repr, because to Lightning a limit of 1 is one batch, and 1.0 is all of them.
    return {
        key: f"  {key}: {before.get(key)} in the run, {after.get(key)} now"
        for key in before | after
        if repr(before.get(key)) != repr(after.get(key))
    }


def _is_under(key: str, sections: tuple[str, ...]) -> bool:
    return any(key == section or key.startswith(f"{section}.") for section in sections)


def _lines(lines: list[str]) -> str:
    more = len(lines) - MOST_CHANGES_SHOWN
    return "\n".join(lines[:MOST_CHANGES_SHOWN] + [f"  and {more} more"] * (more > 0))
