"""`measure`: computes generalization measures on a finished run, and keeps them with it."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from lit_alt.config.loading import Files, Overrides, load_config, override_pairs
from lit_alt.evaluation.evaluate import restore_finished
from lit_alt.evaluation.trained import WITHOUT_TRAINING, open_trained
from lit_alt.measures.built_in import BUILT_IN
from lit_alt.measures.images import SplitImages
from lit_alt.measures.measure_list import finite_values
from lit_alt.measures.scores import Scores
from lit_alt.runs.stored import add_values, read_run
from lit_alt.theory.margins import zero_one_loss
from lit_alt.training.process import contained

log = logging.getLogger(__name__)

SOURCES = "measured_by"  # A later value: for each key, the entry of bounds.measures that gave it.
DEFAULT_MEASURES = [name for name in BUILT_IN if name != "surrogate_disagreement"]


@contained()
def measure(
    run_dir: Path, files: Files = (), overrides: Overrides = None, measures: Any = None
) -> dict[str, float]:
    """Return the values of `bounds.measures`, or else of the built-ins that need no download."""
    # A run that trained with the bound terms off may still be measured.
    pairs = [("bounds.every_n_epochs", 1), *override_pairs(overrides)]
    if measures is not None:
        pairs.append(
            ("bounds.measures", measures if isinstance(measures, list | tuple) else [measures])
        )
    trained = open_trained(run_dir, files=files, overrides=pairs, stand_ins=WITHOUT_TRAINING)
    if not trained.config["bounds.measures"]:
        defaults = {"bounds.measures": DEFAULT_MEASURES}
        trained = replace(trained, config=load_config((), defaults, base=trained.config.settings))
    (data, model, bounds, _), network = restore_finished(trained)
    trained.trace_lineage(data)
    train, heldout = SplitImages.of_both_sides(data, model)
    found = bounds.measure_list.by_measure(
        network, train, heldout, final=True, strict=True, note=log.warning
    )
    values = finite_values(found, log.warning)

    result: dict[str, Any] = trained.folder.read_result()
    if kept := [key for key in values if key in result and result[key] != values[key]]:
        log.warning(f"The run keeps the values that training recorded for {', '.join(kept)}.")
    gap = {}
    if "bound/zero_one/train" not in result and "heldout/error" in result:
        margins = Scores.of(network.logits_on(train), train.classes).margins
        gap["bound/zero_one/train"] = float(zero_one_loss(margins).mean())
        gap["bound/zero_one/heldout"] = result["heldout/error"]
    entries = trained.config.settings["bounds"]["measures"]
    earlier = (read_run(trained.folder.path)[1] or {}).get(SOURCES, {})
    sources = {key: entry for entry, own in zip(entries, found, strict=True) for key in own}
    # A measure's values are replaced whole, even those that it no longer gives.
    replaced = [*sources, *(key for key, entry in earlier.items() if entry in entries)]
    add_values(trained.folder, values | gap | {SOURCES: earlier | sources}, replacing=replaced)
    return values
