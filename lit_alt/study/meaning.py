"""Says what a run's number is of, so that unlike numbers are never averaged or compared.

Two things beside its key decide that. *Facts* are recorded with the number, such as a
certificate's δ, and may differ between the seeds of one row. *Settings*, such as `bounds.gamma`,
are listed in the key's entry, and can differ only between rows.
"""

import re
from collections.abc import Iterable
from typing import Any

from lit_alt.config.settings import Affects, setting
from lit_alt.keys import CERTIFICATE, GAP_KEYS, describe
from lit_alt.runs.identity import METHOD, Settings, digest, flatten, is_under
from lit_alt.runs.stored import StoredRun

ADOPTED = "Adopted network"  # It stands in for the method, which is not known.
# The trainer's settings that bear on an evaluation.
EVALUATING = ("trainer.precision", "trainer.limit_val_batches", "trainer.limit_test_batches")
CLASS_ERROR = re.compile(r"(?P<prefix>test/(?:[^/]+/)??class_error/)(?P<which>.+)", re.DOTALL)


def used_settings(run: StoredRun) -> Settings:
    """Return the settings that made a run's numbers. An adopted network has none of training."""
    if not run.result.get("trained_elsewhere"):
        return run.settings
    used = {key: value for key, value in run.settings.items() if not _is_of_training(key)}
    return used | {f"{METHOD}.class_path": ADOPTED}


def facts_of(run: StoredRun, key: str) -> Settings:
    """Return what was recorded beside a run's number, and is part of its meaning."""
    if key == CERTIFICATE:
        return _certificate_facts(run.result.get("certificate", {}))
    if key.startswith("measure/"):
        return _measure_facts(run, key)
    facts = {}
    if match := re.match(r"test/([^/]+)/", key):
        about = run.result.get(f"test_set_{match[1]}")
        if isinstance(about, dict):
            facts[f"images of {match[1]}"] = about["checksum"]
    if (match := CLASS_ERROR.fullmatch(key)) and match["which"].isdecimal():
        names, number = class_names(run), int(match["which"])
        if number < len(names) and names[number] != match["which"]:
            facts["class"] = names[number]
    return facts


def meaning_of(run: StoredRun, key: str) -> Settings:
    """Return the facts and the settings on which the meaning of a run's number depends."""
    sections = describe(key).depends_on
    settings = {name: value for name, value in run.settings.items() if is_under(name, sections)}
    return facts_of(run, key) | settings


def are_alike(runs: Iterable[StoredRun], key: str) -> bool:
    """Whether a key means the same in all the runs that have it."""
    return len({digest(meaning_of(run, key)) for run in runs if has_value(run, key)}) <= 1


def has_value(run: StoredRun, key: str) -> bool:
    return key in run.result or key in GAP_KEYS


def class_names(run: StoredRun) -> list[str]:
    return run.result.get("data", {}).get("class_names") or []


def _is_of_training(key: str) -> bool:
    row = setting(key)
    if row.affects == Affects.WEIGHTS or key in EVALUATING:
        return False
    return row.recipe or is_under(key, ("model", "trainer"))


def _certificate_facts(about: dict[str, Any]) -> Settings:
    facts = {"δ": about.get("delta"), "surrogate": about.get("surrogate")}
    if about.get("of", 1) > 1:
        facts["best of"] = about["of"]
    return {name: value for name, value in facts.items() if value is not None}


def _measure_facts(run: StoredRun, key: str) -> Settings:
    """Return the arguments of the measure that gave a key. One given by its name has none.

    Training does not record which of `bounds.measures` gave which key, so there the arguments of
    them all count, unless the key is the name of one.
    """
    entries = dict(flatten(run.config)).get("bounds.measures") or []
    if key in run.result.get("measured_by", {}):
        entries = [run.result["measured_by"][key]]
    elif key.removeprefix("measure/") in entries:
        return {}
    arguments: Settings = {}
    for entry in entries:
        if isinstance(entry, dict):
            name = entry["class_path"].rpartition(".")[2]
            arguments |= flatten(entry.get("init_args", {}), prefix=f"{name}.")
    return arguments
