"""Everything that is known about runs of earlier releases.

A result or a checkpoint passes through here once, as it is read, so other code sees only today's
form. The files themselves are never rewritten. For a setting that a stored run lacks, see the
`default` of its row in `lit_alt.config.settings`.
"""

import inspect
import json
import pkgutil
from typing import Any

from lit_alt.runs.identity import OPTIMIZER, differences, flatten

Record = dict[str, Any]

FIRST_SPLIT_RULE = 1


def upgraded_checkpoint(checkpoint: Record) -> Record:
    """Return a stored checkpoint in today's form."""
    checkpoint.setdefault("split_rule", FIRST_SPLIT_RULE)
    return checkpoint


def upgraded_result(result: Record) -> Record:
    """Return the contents of a stored result.json in today's form."""
    result.setdefault("split_rule", FIRST_SPLIT_RULE)
    if "validity" not in result:
        result |= _heldout_facts_of_version_0_1(result)
    return result


def _heldout_facts_of_version_0_1(result: Record) -> Record:
    """Version 0.1 drew no sample for a limited evaluation, and looked for no copies."""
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
