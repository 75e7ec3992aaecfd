"""Decides from a run's record whether its bounds are certified. Every output asks here.

A record is a result.json of any version, or a part of one, such as a row of metrics.jsonl.
"""

from collections.abc import Mapping
from typing import Any

from lit_alt.keys import ANALYSIS_KEYS, KEYS, table_name

Record = Mapping[str, Any]

CERTIFIED, VACUOUS, NOT_CERTIFIED = "certified", "vacuous", "not certified"
# A callback may watch these without seeing the held-out split.
TRAINING_KEYS = ("train/", "time/", "head/", "rademacher/", "epoch", "step")
# The bounds on a gap that are not under bound/, each with the key of its loss's range.
RANGE_KEYS = {
    "eq4/proxy": "bound/ramp/variation",
    "rademacher/head_gap": "bound/ramp/variation",
    "head/product": "head/largest_loss",
}


def broken_conditions(result: Record) -> list[str]:
    """Return a sentence for each reason why the run's bounds are not certified.

    Example:
        `if not broken_conditions(run.result): print(run.result["bound/zero_one/direct"])`
    """
    reasons = [f"{how}, so the held-out split chose the weights." for how in _selections(result)]
    checksums, sizes = result.get("checksums", {}), result.get("sizes", {})
    count = result.get("heldout/count", 0)
    # Runs from before `validity` was recorded looked for no copies, and sampled no images.
    is_early = "validity" not in result
    if is_early and 0 < count < (sizes.get("val") or sizes.get("test", 0)):
        reasons.append(f"Only the first {count:,} held-out images were evaluated, not a sample.")
    is_same = (
        is_early and not sizes.get("val") and checksums.get("train", 0) == checksums.get("test")
    )
    if is_same or 0 < count == result.get("bound/copies_left_out"):
        reasons.append("Every held-out image is a copy of a training image.")
    start = result.get("init_from", {})
    if start.get("used_heldout") or (result.get("trained_elsewhere") and sizes.get("val")):
        reasons.append("The weights of model.init_from were trained or chosen on held-out images.")
    return [f"Not certified: {reason[0].lower()}{reason[1:]}" for reason in reasons]


def status_of(key: str, result: Record) -> str:
    """Say what a recorded value may be called.

    A bound on the true loss is "certified", "vacuous" or "not certified". Any other key has its
    kind in `lit_alt.keys`: "exact", "estimate" or "proxy". A key of your own has "".

    Example:
        `status_of("bound/ramp/certified", run.result)`
    """
    described = (KEYS | ANALYSIS_KEYS).get(table_name(key))
    if described is None or described.kind != CERTIFIED:
        return described.kind if described else ""
    if broken_conditions(result):
        return NOT_CERTIFIED
    return VACUOUS if is_vacuous(key, result) else CERTIFIED


def is_vacuous(key: str, result: Record) -> bool:
    """Whether a bound is no less than the range of its loss, and so says nothing."""
    if key == "rademacher/log10_spectral_gap":
        return key in result and result[key] >= 0
    limit = RANGE_KEYS.get(key, f"{key.rpartition('/')[0]}/variation")
    return key in result and result[key] >= result.get(limit, 1)


def selected_on_test(result: Record) -> list[str]:
    """Return a sentence if the test split was the held-out split, and chose the weights."""
    if result.get("sizes", {}).get("val") or not (selections := _selections(result)):
        return []
    return [
        f"The test error was selected on, so it is optimistic. {selections[0]}, and the held-out "
        "split is the test split. Set data.val_size."
    ]


def verdict(result: Record) -> dict[str, Any]:
    """Return what result.json stores as `validity`, for a result that this version measured."""
    result = {**result, "validity": {}}
    statuses = {key: status_of(key, result) for key in result if key.startswith("bound/")}
    return {
        "broken_conditions": broken_conditions(result),
        "test_selected_on": bool(selected_on_test(result)),
        "bounds": {
            key: status for key, status in statuses.items() if status not in ("exact", "estimate")
        },
    }


def _selections(result: Record) -> list[str]:
    """List the ways in which held-out values decided which weights were evaluated.

    A monitored checkpoint leaves the last weights alone. It counts only when it is the one being
    evaluated, and then the record has `checkpoint_monitor`.
    """
    trainer = result.get("config", {}).get("trainer", {})
    callbacks = trainer.get("callbacks") or []
    found = []
    for callback in callbacks if isinstance(callbacks, list) else [callbacks]:
        path, arguments = callback["class_path"], callback.get("init_args", {})
        name, monitor = path.rpartition(".")[2], arguments.get("monitor")
        if "Checkpoint" in name or "save_top_k" in arguments:
            continue
        if _is_heldout(monitor):
            found.append(f"The callback {name} watched {monitor}")
        elif not (monitor or path.startswith("lightning.") or trainer.get("max_time")):
            found += [f"The callback {name} may have stopped training"] * result.get(
                "stopped_early", 0
            )
    if _is_heldout(monitor := result.get("checkpoint_monitor")):
        found.append(f"This checkpoint was kept for its {monitor}")
    return found


def _is_heldout(monitor: Any) -> bool:
    return isinstance(monitor, str) and not monitor.startswith(TRAINING_KEYS)
