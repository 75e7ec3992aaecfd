"""Decides from a run's record whether its bounds are certified. Every output asks here.

A record is a result.json as `RunFolder` reads it, or a part of one, such as a row of metrics.jsonl.
"""

from collections.abc import Mapping
from typing import Any

from lit_alt.keys import CERTIFICATE, KEYS, describe

Record = Mapping[str, Any]

CERTIFIED, VACUOUS, NOT_CERTIFIED = "certified", "vacuous", "not certified"


def broken_conditions(result: Record) -> list[str]:
    """Return a sentence for each reason why the run's bounds are not certified.

    Example:
        `if not broken_conditions(run.result): print(run.result["bound/zero_one/direct"])`
    """
    reasons = heldout_uses(result)
    sizes = result.get("sizes", {})
    size = sizes.get("val") or sizes.get("test", 0)
    if result.get("heldout_is_a_prefix"):
        count = result.get("heldout/count", 0)
        reasons.append(f"only the first {count:,} held-out images were evaluated")
    if 0 < size == result.get("copies", {}).get("heldout", 0):
        reasons.append("every held-out image is a copy of a training image")
    if result.get("test_is_rebalanced") and not sizes.get("val"):
        reasons.append("data.test_size drew equal classes from a test set that has unequal ones")
    return [f"Not certified: {reason}." for reason in reasons]


def heldout_uses(result: Record) -> list[str]:
    """Return a clause for each way in which the held-out images had a part in the weights."""
    uses = [f"{how}, so the held-out split chose the weights" for how in _selections(result)]
    return uses + _inherited_uses(result)


def status_of(key: str, result: Record) -> str:
    """Say what a recorded value may be called.

    A bound on the true loss is "certified", "vacuous" or "not certified". Any other key has its
    kind in `lit_alt.keys`: "exact", "estimate" or "proxy". A key of your own has "".

    Example:
        `status_of("bound/ramp/certified", run.result)`
    """
    if (kind := describe(key).kind) != CERTIFIED:
        return kind
    # A certificate has conditions of its own, without which it is not made.
    if key != CERTIFICATE and broken_conditions(result):
        return NOT_CERTIFIED
    return VACUOUS if is_vacuous(key, result) else CERTIFIED


def is_vacuous(key: str, result: Record) -> bool:
    """Whether a bound is no less than the range of its loss, and so says nothing."""
    limit = describe(key).range
    if limit is None or key not in result:
        return False
    return result[key] >= (result.get(limit, 1) if isinstance(limit, str) else limit)


def selected_on_test(result: Record) -> list[str]:
    """Return a sentence if the test split was the held-out split, and chose the weights."""
    selections = _selections(result) + _inherited_uses(result)
    if result.get("sizes", {}).get("val") or not selections:
        return []
    return [
        f"The test error was selected on, and is optimistic: {selections[0]}, and the held-out "
        "split is the test split. Set data.val_size."
    ]


def verdict(result: Record) -> dict[str, Any]:
    """Return what result.json stores as `validity`."""
    bounds = (key for key in result if key in KEYS and KEYS[key].kind == CERTIFIED)
    return {
        "broken_conditions": broken_conditions(result),
        "test_selected_on": bool(selected_on_test(result)),
        "bounds": {key: status_of(key, result) for key in bounds},
    }


def lineage(result: Record) -> dict[str, Any]:
    """Return what a run that starts from this one's weights must know of it."""
    return {
        "source": result.get("source"),
        "draw": _draw(result),
        "val_size": _val_size(result),
        "used_heldout": bool(heldout_uses(result)),
    }


def _selections(result: Record) -> list[str]:
    """List the ways in which held-out values decided which weights were evaluated.

    A monitored checkpoint leaves the last weights alone. It counts only when it is the one being
    evaluated, which the record shows by `kept_checkpoint`.
    """
    callbacks = result.get("config", {}).get("trainer", {}).get("callbacks") or []
    was_chosen = result.get("stopped_early") or result.get("kept_checkpoint")
    found = []
    for callback in callbacks if isinstance(callbacks, list) else [callbacks]:
        path, arguments = callback["class_path"], callback.get("init_args", {})
        name, monitor = path.rpartition(".")[2], arguments.get("monitor")
        saves = "Checkpoint" in name or "save_top_k" in arguments
        if saves and not result.get("kept_checkpoint"):
            continue
        if monitor and describe(str(monitor)).reads != "training":
            found.append(f"{name} watched {monitor}")
        elif was_chosen and not monitor and not path.startswith("lightning."):
            found.append(f"{name} may have watched a held-out value")
    return found


def _inherited_uses(result: Record) -> list[str]:
    clause = "the weights of model.init_from were trained or chosen on held-out images"
    return [clause] if _began_with_heldout(result) else []


def _began_with_heldout(result: Record) -> bool:
    """Whether the weights of model.init_from are known to depend on this run's held-out split."""
    size = _val_size(result)
    earlier = result.get("init_from", {}).get("run")
    if not earlier or earlier["source"] != result.get("source"):
        # A network that was trained elsewhere had no reason to spare the images that we set aside.
        return bool(size and result.get("trained_elsewhere"))
    if size and (size, _draw(result)) != (earlier["val_size"], earlier["draw"]):
        return True
    return size == earlier["val_size"] and earlier["used_heldout"]


def _draw(result: Record) -> list[Any]:
    """Return what decides, beside their number, which images are set aside for validation."""
    return [result.get("seed"), result.get("split_rule")]


def _val_size(result: Record) -> int:
    """Return the number of training images that the run's seed set aside for validation."""
    return result.get("config", {}).get("data", {}).get("init_args", {}).get("val_size", 0)
