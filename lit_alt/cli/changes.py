"""Whether a stored run may go on, or be evaluated, under another configuration."""

from typing import Any

from lit_alt.reporting.settings import FREE_ON_RESUME, flatten, is_under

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
    return _lines([line for key, line in changes.items() if not is_under(key, FREE_ON_RESUME)])


def changes_against_evaluation(stored: dict[str, Any], given: dict[str, Any]) -> str:
    changes = _changes(stored, given)
    return _lines([line for key, line in changes.items() if is_under(key, FIXED_ON_EVALUATION)])


def _changes(stored: dict[str, Any], given: dict[str, Any]) -> dict[str, str]:
    before, after = dict(flatten(stored)), dict(flatten(given))
    # By repr, because to Lightning a limit of 1 is one batch, and 1.0 is all of them.
    return {
        key: f"  {key}: {before.get(key)} in the run, {after.get(key)} now"
        for key in before | after
        if repr(before.get(key)) != repr(after.get(key))
    }


def _lines(lines: list[str]) -> str:
    more = len(lines) - MOST_CHANGES_SHOWN
    return "\n".join(lines[:MOST_CHANGES_SHOWN] + [f"  and {more} more"] * (more > 0))
