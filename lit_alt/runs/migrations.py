"""Everything that is known about runs of earlier releases.

A result or a checkpoint passes through here once, as it is read, so other code sees only today's
form. The files themselves are never rewritten. For a setting that a stored run lacks, see the
`default` of its row in `lit_alt.config.settings`.
"""

import inspect
import json
import pkgutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lit_alt.keys import CERTIFICATE
from lit_alt.runs.identity import METHOD, OPTIMIZER, differences, file_origin, flatten, is_config
from lit_alt.runs.names import DATA_SETS

Record = dict[str, Any]

FIRST_SPLIT_RULE = 1
FIRST_RULE_WITH_CORRECTIONS = 3
# Methods that train otherwise than they did in version 0.2, each with the settings that show it.
METHOD_CORRECTIONS = {
    "unmixed discrepancy": lambda flat: (
        flat[f"{METHOD}.class_path"] == "lit_alt.regularizers.DiscrepancyPenalty"
        and (flat.get("model.mixup") or flat.get("model.cutmix"))
    ),
    "float32 teacher": lambda flat: (
        flat[f"{METHOD}.class_path"] == "lit_alt.regularizers.MeanTeacher"
        and flat.get("trainer.precision") in ("bf16-true", "16-true")
    ),
    "one dropout mask": lambda flat: (
        flat.get(f"{OPTIMIZER}.class_path") == "lit_alt.optimizers.SAM"
        and (flat.get("model.backbone.dropout") or flat.get("model.backbone.drop_rate"))
    ),
}


def upgraded_checkpoint(checkpoint: Record, path: Path) -> Record:
    """Return a stored checkpoint in today's form."""
    _upgrade_any(checkpoint)
    if "kept_checkpoint" not in checkpoint:
        # A callback saves before the epoch's row is closed, and the run itself after it.
        rows = checkpoint.get("rows") or [{}]
        has_its_row = rows[-1].get("epoch") == checkpoint.get("epoch")
        is_own = (has_its_row and path.name == "last.ckpt") or "trained_elsewhere" in checkpoint
        checkpoint["kept_checkpoint"] = not is_own
    return checkpoint


def upgraded_result(result: Record) -> Record:
    """Return the contents of a stored result.json in today's form."""
    _upgrade_any(result)
    if "validity" not in result:
        result |= _heldout_facts_of_version_0_1(result)
    if "lineage" not in result and "run" in _start_of(result):
        result |= _lineage_of_version_0_2(result)
    if "weights" not in result and _may_have_other_shares(result):
        result["shares_are_unknown"] = True
    return result


def corrections_to_method(config: Record) -> list[str]:
    """Name the ways in which these settings train otherwise than they did in version 0.2."""
    flat = dict(flatten(config))
    return [name for name, applies in METHOD_CORRECTIONS.items() if applies(flat)]


def predates_corrections(record: Mapping[str, Any]) -> bool:
    """Whether a run was begun by version 0.2 or earlier, which recorded no `corrections`."""
    return record["split_rule"] < FIRST_RULE_WITH_CORRECTIONS


def upgraded_certificate(certificate: Record) -> Record:
    """Return a stored certificate in today's form."""
    surrogate = certificate["surrogate"].partition(", fitted on")[0]
    label = "a run" if surrogate.startswith("the run ") else surrogate
    return {"choices": 1, "grouped": False, "surrogate_label": label} | certificate


def upgraded_later_values(values: Record, certificate_file: Path) -> Record:
    """Return a run's later values in today's form. Version 0.2 kept a certificate's bound alone."""
    if CERTIFICATE in values and "certificate" not in values:
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            stored = upgraded_certificate(json.loads(certificate_file.read_bytes()))
            label = {"delta": stored["delta"], "surrogate": stored["surrogate_label"], "of": 1}
            return values | {"certificate": label}
    return values


def _upgrade_any(record: Record) -> None:
    record.setdefault("split_rule", FIRST_SPLIT_RULE)
    start = _start_of(record)
    if "run" in start:
        start["is_run"] = True
    if "sha256" in start:
        record.setdefault("origins", {"model.init_from.sha256": file_origin(start["sha256"])})


def _start_of(record: Record) -> Record:
    start = record.get("init_from")
    return start if isinstance(start, dict) else {}


def _may_have_other_shares(result: Record) -> bool:
    """Whether a run validated on own data, whose class shares version 0.2 never compared."""
    sizes, config = result.get("sizes"), result.get("config")
    if not (isinstance(sizes, dict) and is_config(config)):
        return False  # The reader reports the damage.
    return bool(sizes.get("val")) and result["config"]["data"]["class_path"] not in DATA_SETS


def _lineage_of_version_0_2(result: Record) -> Record:
    """Judge the lineage by how the parent drew its splits, all that version 0.2 recorded."""
    earlier = result["init_from"]["run"]
    size = result["config"]["data"].get("init_args", {}).get("val_size", 0)
    draw = [result["seed"], result["split_rule"]]
    is_same_draw = size == earlier["val_size"] and draw == earlier["draw"]
    is_same_data = earlier["source"] == result.get("source")
    is_clean = is_same_data and not earlier["used_heldout"] and (is_same_draw or not size)
    clause = "the run does not record which images the run of model.init_from had met"
    facts: Record = {"lineage": {"untraced": [] if is_clean else [clause]}}
    if is_same_data and earlier["used_heldout"] and size == earlier["val_size"] == 0:
        facts["test_met_by_ancestors"] = result["sizes"]["test"]
    return facts


def _heldout_facts_of_version_0_1(result: Record) -> Record:
    """Work out what version 0.1 did not record: a partial evaluation, and copied splits."""
    sizes, checksums = result.get("sizes"), result.get("checksums")
    if not (isinstance(sizes, dict) and isinstance(checksums, dict)):
        return {}  # The reader reports the damage.
    size, count = sizes.get("val") or sizes.get("test", 0), result.get("heldout/count")
    facts: Record = {}
    if isinstance(count, int | float) and 0 < count < size:
        facts["heldout_is_a_prefix"] = True
    if not sizes.get("val") and checksums.get("train", "") == checksums.get("test"):
        facts["copies"] = {"heldout": size, "test": size}
    return facts


def what_was_corrected(stored: Record, given: Record) -> str:
    """Explain why the command of a run of version 0.1 gives other settings today.

    Returns "" unless corrections account for all the differences between the two configs.
    """
    changed = differences(stored, given, "resume")
    notes = []
    then, now = changed.pop("trainer.callbacks", (None, None))
    if then != now:
        if not (isinstance(then, list) and isinstance(now, list) and now[-len(then) :] == then):
            return ""
        notes.append(
            "In lit_alt 0.1, `callbacks+` in a file dropped the earlier callbacks. It now keeps "
            "them. For that run's callbacks, write `callbacks`."
        )
    if not all(key.startswith(OPTIMIZER) for key in changed):
        return ""
    if changed:
        path = dict(flatten(given))[f"{OPTIMIZER}.class_path"]
        sgd, own = _optimizer_defaults("torch.optim.SGD"), _optimizer_defaults(path)
        if any(key not in sgd or pair != (sgd[key], own.get(key)) for key, pair in changed.items()):
            return ""
        flags = " ".join(f"--{key} {json.dumps(then)}" for key, (then, _) in changed.items())
        notes.append(
            f"lit_alt 0.1 gave {path.rpartition('.')[2]} the defaults of SGD. That is corrected: "
            f"it now has its own. For that run's values, add {flags}"
        )
    return "\n".join(notes)


def _optimizer_defaults(path: str) -> Record:
    from jsonargparse import ArgumentParser  # It is slow to import, and `table` has no use for it.

    parser, optimizer = ArgumentParser(), pkgutil.resolve_name(path)
    if inspect.isclass(optimizer):
        parser.add_class_arguments(optimizer, OPTIMIZER, skip={1}, fail_untyped=False)
    else:
        parser.add_function_arguments(optimizer, OPTIMIZER, skip={1}, fail_untyped=False)
    return dict(parser.get_defaults().items())
