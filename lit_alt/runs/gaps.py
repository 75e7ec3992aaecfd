"""Computes a run's generalization gaps from what it recorded."""

from collections.abc import Mapping
from typing import Any

from lit_alt.keys import GAP_BOUND

Record = Mapping[str, Any]


def with_gaps(row: Record, result: Record | None = None) -> dict[str, Any]:
    """Return a result, or a row of metrics, with each gap that it lacks and has both sides of.

    Args:
        row: The recorded values.
        result: For a row of metrics, its run's result, which tells of any label noise.
    """
    gaps = {}
    for loss in "zero_one", "ramp":
        train, heldout = row.get(f"bound/{loss}/train"), _heldout_side(row, loss, result or row)
        if train is not None and heldout is not None:
            gaps[f"gap/{loss}"] = heldout - train
    bound = row.get("bound/ramp/noisy_product", row.get("bound/ramp/product"))
    if "gap/ramp" in gaps and bound is not None:
        gaps[GAP_BOUND] = bound
    return {**gaps, **row}


def label_noise(result: Record) -> float:
    """Return the probability with which a run's training labels were redrawn."""
    return result.get("config", {}).get("data", {}).get("init_args", {}).get("label_noise") or 0.0


def _heldout_side(row: Record, loss: str, result: Record) -> float | None:
    """Return the held-out loss on labels that are as noisy as the training labels."""
    if f"bound/{loss}/noisy_heldout" in row:
        return row[f"bound/{loss}/noisy_heldout"]
    clean, noise = row.get(f"bound/{loss}/heldout"), label_noise(result)
    if clean is None or not noise:
        return clean
    # Only the error under noise follows from its value on clean labels.
    classes = result.get("data", {}).get("num_classes")
    if loss != "zero_one" or not classes:
        return None
    return (1 - noise) * clean + noise * (classes - 1) / classes
