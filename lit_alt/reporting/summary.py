"""A finished run in words."""

from collections.abc import Mapping
from typing import Any

from lit_alt.runs.folder import RunFolder

BOUND_LOSSES = {"zero_one": "0-1 loss", "ramp": "ramp loss", "clipped_ce": "clipped CE"}
BOUND_TERMS = ("train", "heldout", "product", "certified", "direct")


def headline(result: Mapping[str, Any]) -> str:
    epochs = result["epoch"] + 1
    return (
        f"Test error {result['test/error']:.2%} on {result['test/count']:,} images, "
        f"after {result['steps']:,} steps in {epochs} epoch{'s' * (epochs != 1)}"
    )


def caveats(result: Mapping[str, Any]) -> list[str]:
    """What makes the result less than its experiment's name suggests."""
    notes = {
        "subset": f"Subset: the run used less than the official {result['dataset']} splits.",
        "stopped_early": (
            "Stopped early: the learning-rate schedule did not run to its end. "
            "If the held-out split decided that, the bounds certify nothing."
        ),
    }
    noise = result["config"]["data"].get("init_args", {}).get("label_noise")
    noisy = [f"Label noise: each training label was redrawn with probability {noise}."]
    found = [note for flag, note in notes.items() if result[flag]] + noisy * bool(noise)
    sampled, labelled = result.get("bound/train_count"), result["sizes"]["labelled"]
    if sampled and sampled < labelled:
        found.append(f"The bound terms are for {sampled:,} of the {labelled:,} training images.")
    return found


def bound_table(result: Mapping[str, Any]) -> list[list[str]]:
    """A header and a row for each loss, per cent but for cross-entropy. Empty without bounds."""
    forms = {loss: ".4f" if loss == "clipped_ce" else ".2%" for loss in BOUND_LOSSES}
    rows = [
        [name, *(f"{result[f'bound/{loss}/{term}']:{forms[loss]}}" for term in BOUND_TERMS)]
        for loss, name in BOUND_LOSSES.items()
        if f"bound/{loss}/train" in result
    ]
    return [["", *BOUND_TERMS], *rows] if rows else []


def closing_summary(result: Mapping[str, Any], folder: RunFolder) -> str:
    table = [
        f"  {name:<10}" + "".join(f"{cell:>11}" for cell in cells)
        for name, *cells in bound_table(result)
    ]
    files = folder.result, folder.report, folder.metrics, folder.config, folder.checkpoint
    names = (str(file.relative_to(folder.path)) for file in files if file.exists())
    where = [f"Results are in {folder.path}", f"  {', '.join(names)}"]
    paragraphs = [f"{headline(result)}.", *caveats(result)], table, where
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)
