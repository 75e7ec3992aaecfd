"""Explains why a command that version 0.1 ran now gives other settings than its stored run has."""

import json
from inspect import isclass
from typing import Any

import torch
from jsonargparse import ArgumentParser

from lit_alt.config.class_paths import locate
from lit_alt.config.merging import Section
from lit_alt.runs.identity import OPTIMIZER, differences, flatten


def what_was_corrected(stored: Section, given: Section) -> str:
    """Name the corrections that account for all differences from a stored run, or return ""."""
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
        sgd, own = _defaults(torch.optim.SGD), _defaults(locate(path, OPTIMIZER))
        if any(key not in sgd or pair != (sgd[key], own.get(key)) for key, pair in changed.items()):
            return ""
        flags = " ".join(f"--{key} {json.dumps(then)}" for key, (then, _) in changed.items())
        notes.append(
            f"lit_alt 0.1 gave {path.rpartition('.')[2]} the defaults of SGD. That is corrected: "
            f"it now has its own. For that run's values, add {flags}"
        )
    return "\n".join(notes)


def _defaults(optimizer: Any) -> Section:
    parser = ArgumentParser()
    add = parser.add_class_arguments if isclass(optimizer) else parser.add_function_arguments
    add(optimizer, OPTIMIZER, skip={1}, fail_untyped=False)
    return dict(parser.get_defaults().items())
