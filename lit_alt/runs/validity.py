"""Decides from a run's record whether its bounds are certified. Every output asks here.

A record is a result.json as `RunFolder` reads it, or a part of one, such as a row of metrics.jsonl.
"""

from collections.abc import Mapping
from typing import Any

from lit_alt.keys import CERTIFICATE, KEYS, describe

Record = Mapping[str, Any]

CERTIFIED, VACUOUS, NOT_CERTIFIED = "certified", "vacuous", "not certified"
# Public data sets, CIFAR-100 among them, have a few of their training images in their test split.
TOLERATED_COPIES = 0.01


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
        earlier = ", or of one that model.init_from had met" if "init_from" in result else ""
        reasons.append(f"every held-out image is a copy of a training image{earlier}")
    if result.get("test_is_rebalanced") and not sizes.get("val"):
        reasons.append("data.test_size drew equal classes from a test set that has unequal ones")
    return [f"Not certified: {reason}." for reason in reasons]


def heldout_uses(result: Record) -> list[str]:
    """Return a clause for each way in which any held-out image may have shaped the weights.

    Those that an ancestor is known to have met need none: they count as copies.
    """
    return own_heldout_uses(result) + result.get("lineage", {}).get("untraced", [])


def own_heldout_uses(result: Record) -> list[str]:
    """Return a clause for each way in which the run itself used its whole held-out split."""
    uses = [f"{how}, so the held-out split chose the weights" for how in _selections(result)]
    is_foreign = result.get("trained_elsewhere") and not result["init_from"].get("is_run")
    if is_foreign and _val_size(result):  # It had no reason to spare the images that we set aside.
        uses.append("the weights of model.init_from were trained or chosen on held-out images")
    return uses


def population(result: Record) -> str:
    """Name the images on which the run's certified bounds hold."""
    split = "validation" if result.get("sizes", {}).get("val") else "test"
    if result.get("heldout_is_grouped"):
        return f"images of new groups, one from each, like the groups of the {split} split"
    return f"new images like those of the {split} split"


def other_population(result: Record) -> str:
    """Name the bounds' population if the test error is not about it, and else return ""."""
    if result.get("test_has_other_shares"):
        return f"{population(result)}, whose classes have other shares than the test split's"
    if result.get("shares_are_unknown"):
        return f"{population(result)}, whose classes may have other shares than the test split's"
    return ""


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
    """Return a sentence if the test images had a part in the weights, or in an ancestor's."""
    sizes, selections = result.get("sizes", {}), _selections(result)
    if selections and not sizes.get("val"):
        return [
            f"The test error was selected on, and is optimistic: {selections[0]}, and the held-out "
            "split is the test split. Set data.val_size."
        ]
    met = result.get("test_met_by_ancestors", 0)
    if met > TOLERATED_COPIES * sizes.get("test", 0):
        return [
            "The test error is optimistic: the weights of model.init_from were trained or "
            f"selected on {met:,} of the test images."
        ]
    return []


def verdict(result: Record) -> dict[str, Any]:
    """Return what result.json stores as `validity`."""
    bounds = (key for key in result if key in KEYS and KEYS[key].kind == CERTIFIED)
    return {
        "broken_conditions": broken_conditions(result),
        "test_selected_on": bool(selected_on_test(result)),
        "bounds": {key: status_of(key, result) for key in bounds},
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


def _val_size(result: Record) -> int:
    """Return the number of training images that the run set aside for validation."""
    return result.get("config", {}).get("data", {}).get("init_args", {}).get("val_size", 0)
