"""Splits a key into the quantities that it stands for in some groups: one for each meaning."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from lit_alt.keys import CERTIFICATE
from lit_alt.runs.identity import Settings, digest
from lit_alt.runs.stored import StoredRun
from lit_alt.study.groups import Group
from lit_alt.study.meaning import CLASS_ERROR, facts_of
from lit_alt.study.row_names import telling_apart


class Quantity(NamedTuple):
    """A key with one meaning, which may be averaged over each of the `groups`.

    In these groups, a run whose number has other facts lacks the key. `facts` holds those that a
    reader must be shown.
    """

    key: str
    facts: Settings
    groups: list[Group]


def quantities(groups: Sequence[Group], key: str) -> list[Quantity]:
    """Return a quantity for each set of facts under which the groups' runs recorded a key."""
    found = (facts_of(run, key) for group in groups for run in group.trials if key in run.result)
    distinct = list({digest(facts): facts for facts in found}.values()) or [{}]
    differing = telling_apart(distinct)
    # These say nothing without their facts, even where the facts are all the same.
    needs_facts = key == CERTIFICATE or CLASS_ERROR.fullmatch(key)
    return [
        Quantity(key, facts if needs_facts else differing(facts), _only(groups, key, facts))
        for facts in distinct
    ]


def _only(groups: Sequence[Group], key: str, facts: Settings) -> list[Group]:
    def filtered(run: StoredRun) -> StoredRun:
        if key not in run.result or digest(facts_of(run, key)) == digest(facts):
            return run
        without = copy(run)
        without.result = {name: value for name, value in run.result.items() if name != key}
        return without

    return [replace(group, trials=[filtered(run) for run in group.trials]) for group in groups]
