"""Describes a finished run in words, for the terminal, tables and reports."""

from collections.abc import Mapping
from typing import Any

from lit_alt.keys import LOSSES
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.validity import (
    NOT_CERTIFIED,
    VACUOUS,
    broken_conditions,
    other_population,
    selected_on_test,
    status_of,
)
from lit_alt.utils.text_table import aligned

BOUND_TERMS = ("train", "heldout", "product", "certified", "direct")
VIEWS = {"flip": "each image and its mirror image", "flip_shift": "six flipped and shifted views"}


def headline(result: Mapping[str, Any]) -> str:
    error = f"Test error {result['test/error']:.2%} on {result['test/count']:,} images"
    if views := VIEWS.get(result["config"]["model"].get("test_views")):
        error += f", averaging over {views}"
    if result.get("trained_elsewhere"):
        return f"{error}, for a network that was trained elsewhere"
    epochs = result["epoch"] + 1
    duration = "1 epoch" if epochs == 1 else f"{epochs} epochs"
    return f"{error}, after {result['steps']:,} steps in {duration}"


def caveats(result: Mapping[str, Any]) -> list[str]:
    """List what a reader of the result must know, such as a subset or an early stop."""
    found = []
    if result["subset"]:
        found.append(f"Subset: the run used less than the official {result['dataset']} splits.")
    if result["stopped_early"]:
        found.append("Stopped early: the learning-rate schedule did not run to its end.")
    if noise := result["config"]["data"].get("init_args", {}).get("label_noise"):
        found.append(f"Label noise: each training label was redrawn with probability {noise}.")
    sampled, labelled = result.get("bound/train_count"), result["sizes"]["labelled"]
    if sampled and sampled < labelled:
        found.append(f"The bound terms are for {sampled:,} of the {labelled:,} training images.")
    return found + bound_caveats(result) + selected_on_test(result)


def bound_caveats(result: Mapping[str, Any]) -> list[str]:
    """Say why the bounds are not certified, or else what they leave out and assume."""
    if "bound/heldout_count" not in result:
        return []
    if broken := broken_conditions(result):
        return broken
    found = []
    sizes, count = result["sizes"], result["heldout/count"]
    if count < (size := sizes["val"] or sizes["test"]):
        found.append(f"The held-out values are for a sample of {count:,} of the {size:,} images.")
    if (copies := count - result["bound/heldout_count"]) > 0:
        found.append(f"The bounds leave out {_left_out(result)}: {copies:,}.")
    if result.get("copies_are_hidden"):
        found.append(
            "The bounds assume that no held-out image is a copy of a training image. The "
            "DataModule's random transforms would hide one."
        )
    if _has_foreign_weights(result):
        found.append("The bounds assume that no held-out image had a part in model.init_from.")
    if other := other_population(result):
        found.append(f"The bounds are not on the test error. They hold for {other}.")
    return found


def bound_table(result: Mapping[str, Any]) -> list[list[str]]:
    """Return a header and a row for each loss, or nothing if the run has no bounds."""

    def cell(loss: str, term: str) -> str:
        key, form = f"bound/{loss}/{term}", ".4f" if loss == "clipped_ce" else ".2%"
        value, status = format(result[key], form), status_of(key, result)
        return f"{value} ({status})" if status in (VACUOUS, NOT_CERTIFIED) else value

    rows = [
        [name, *(cell(loss, term) for term in BOUND_TERMS)]
        for loss, name in LOSSES.items()
        if f"bound/{loss}/direct" in result
    ]
    return [["", *BOUND_TERMS], *rows] if rows else []


def closing_summary(result: Mapping[str, Any], folder: RunFolder) -> str:
    """Return what `fit` prints last: the error, its caveats, the bounds, and where they are."""
    table = [f"  {line}" for line in aligned(bound_table(result))]
    files = folder.result, folder.report, folder.metrics, folder.config, folder.checkpoint
    names = (str(file.relative_to(folder.path)) for file in files if file.exists())
    where = [f"Results are in {folder.path}", f"  {', '.join(names)}"]
    paragraphs = [f"{headline(result)}.", *caveats(result)], table, where
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _left_out(result: Mapping[str, Any]) -> str:
    repeats = "all but one image of each group" if result.get("heldout_is_grouped") else "repeats"
    if result.get("init_from", {}).get("is_run"):
        return f"{repeats}, images that model.init_from had met, and copies of training images"
    return f"{repeats}, and copies of training images"


def _has_foreign_weights(result: Mapping[str, Any]) -> bool:
    """Whether the run, or a run that it comes from, began with weights from outside lit_alt."""
    assumed = result.get("lineage", {}).get("assumed")
    if assumed is None:
        return "init_from" in result
    return any(name.startswith("model.init_from") for name in assumed)
