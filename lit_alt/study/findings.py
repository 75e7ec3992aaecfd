"""What a comparison shows, as numbers. Every table and figure takes them from here."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from lit_alt.keys import ALL_KEYS, CERTIFICATE, GAP, TEST_ERROR, describe, table_name
from lit_alt.runs.gaps import with_gaps
from lit_alt.runs.stored import StoredRun
from lit_alt.runs.validity import CERTIFIED, NOT_CERTIFIED, VACUOUS, status_of
from lit_alt.study import paper
from lit_alt.study.groups import Comparison, Group
from lit_alt.study.meaning import are_alike
from lit_alt.study.quantities import Quantity, quantities
from lit_alt.study.same_images import is_fully_checked
from lit_alt.utils import statistics
from lit_alt.utils.statistics import Difference, Summary

VARIES = "varies"


class Term(NamedTuple):
    """A quantity, its status in each group, and its correlation with the gap over `runs` runs."""

    quantity: Quantity
    statuses: list[str]
    correlation: float | None
    runs: int

    @property
    def kind(self) -> str:
        """The status that the groups share, or `VARIES`."""
        kinds = set(self.statuses) - {""}
        return VARIES if len(kinds) > 1 else "".join(kinds)

    @property
    def interval(self) -> tuple[float, float] | None:
        return statistics.rank_correlation_interval(self.correlation, self.runs)

    @property
    def is_tied_to_gap(self) -> bool:
        """Whether it is computed from the same training and held-out outputs as the gap."""
        return self.quantity.key.startswith("bound/")


def numbers_of(row: Mapping[str, Any], result: Mapping[str, Any] | None = None) -> dict[str, float]:
    """Return what a table can average of a result, or of a row of the run with that `result`."""
    return {key: value for key, value in with_gaps(row, result).items() if _is_number(value)}


def final_values(runs: Sequence[StoredRun], *keys: str) -> list[list[float]]:
    """Return a list for each key, over the runs that recorded them all."""
    results = [with_gaps(run.result) for run in runs]
    complete = [result for result in results if all(_is_number(result.get(key)) for key in keys)]
    return [[result[key] for result in complete] for key in keys]


def values_by_seed(group: Group, key: str) -> dict[int, float]:
    return {run.seed: value for run in group.trials for value in final_values([run], key)[0]}


def summary_of(group: Group, key: str = TEST_ERROR) -> Summary | None:
    return statistics.summarize(*final_values(group.trials, key))


def status_in(groups: Sequence[Group], key: str) -> str:
    """Say what a key's values may be called. A bound has the status of its worst run."""
    if describe(key).kind != CERTIFIED:
        return describe(key).kind
    if any(group.candidates for group in groups):  # The held-out split chose among several.
        return NOT_CERTIFIED
    results = [run.result for group in groups for run in group.trials if key in run.result]
    if key == CERTIFICATE:  # Its conditions were checked when it was made.
        found = {VACUOUS if result[key] >= 1 else CERTIFIED for result in results}
    else:
        found = {status_of(key, result) for result in results}
    return next((status for status in (NOT_CERTIFIED, VACUOUS, CERTIFIED) if status in found), "")


def means_the_same(groups: Sequence[Group], key: str) -> bool:
    """Whether the groups may be compared by a key."""
    return are_alike((run for group in groups for run in group.trials), key)


def metrics_of(comparison: Comparison) -> list[Quantity]:
    return [each for key in comparison.metrics for each in quantities(comparison.groups, key)]


def best_first(groups: Sequence[Group], key: str) -> list[Group]:
    """Order the groups that have a key by their mean of it.

    The list is empty if neither direction is better, or if the key's meaning differs between them.
    """
    better = describe(key).better
    if not better or not means_the_same(groups, key):
        return []
    means = [(summary.mean, group) for group in groups if (summary := summary_of(group, key))]
    means.sort(key=lambda pair: pair[0], reverse=better == "higher")
    return [group for _, group in means]


def ranked(comparison: Comparison) -> list[Group]:
    """Order a comparison's groups by its metric, from the best to the worst."""
    return best_first(comparison.groups, comparison.metric)


def named_tests(comparison: Comparison) -> list[Quantity]:
    """List the errors on further test sets, which are shown beside the test error."""
    if TEST_ERROR not in comparison.metrics:
        return []
    others = {key for run in comparison.trials for key in run.result} - set(comparison.metrics)
    keys = sorted(key for key in others if re.fullmatch(r"test/(?!class_error/)[^/]+/error", key))
    return [each for key in keys for each in quantities(comparison.groups, key)]


def differences(
    groups: Sequence[Group], key: str, all_pairs: bool = True
) -> Iterator[tuple[Group, Group, Difference]]:
    """Yield each group with a baseline: every earlier group, or else only the first.

    Two groups in which the key has different meanings have no difference.
    """
    valued = [(group, values) for group in groups if (values := values_by_seed(group, key))]
    pairs = combinations(valued, 2) if all_pairs else ((valued[0], own) for own in valued[1:])
    for (baseline, base), (group, own) in pairs:
        if means_the_same([baseline, group], key):
            yield group, baseline, statistics.difference(own, base)


def terms(comparison: Comparison) -> list[Term]:
    """List the gap and each term or measure that some run recorded, in the order of the keys."""
    recorded = {key for run in comparison.trials for key in numbers_of(run.result)}
    order = list(ALL_KEYS)
    keys = [key for key in sorted(recorded) if describe(key).is_term]
    keys.sort(key=lambda key: order.index(table_name(key)))
    return [_term(quantity) for key in keys for quantity in quantities(comparison.groups, key)]


def differences_from_paper(group: Group) -> list[str]:
    """List the reasons why a group may not be compared with the paper's figures."""
    if any(run.result.get("trained_elsewhere") for run in group.trials):
        return ["trained elsewhere"]
    if not paper.is_in_paper(group.settings):
        return ["the paper has no results for this data"]
    found = {"subset": "less than the official splits", "stopped_early": "stopped early"}
    flagged = [why for flag, why in found.items() if any(run.result[flag] for run in group.trials)]
    method = paper.method_changes(group.settings) if paper.published(group.settings) else []
    return flagged + paper.recipe_changes(group.settings) + method


def is_comparable(group: Group) -> bool | None:
    """Whether a group ran the paper's experiment, or None where there is no published figure."""
    return not differences_from_paper(group) if paper.published(group.settings) else None


def unequal_conditions(group: Group) -> dict[str, set[Any]]:
    """Return each condition, other than a setting, that differs between a group's seeds."""
    results = [run.result for run in group.trials]
    conditions = {
        "precision": {result["hardware"].get("precision") for result in results},
        "number of devices": {result["hardware"].get("world_size") for result in results},
        "number of steps": {result["steps"] for result in results},
    }
    if not all(map(is_fully_checked, group.trials)):
        roots = {run.data_root for run in group.trials}
        conditions["data.root, and checksums cannot tell if the data does"] = roots
    return {name: values for name, values in conditions.items() if len(values) > 1}


def _term(quantity: Quantity) -> Term:
    key, _, groups = quantity
    values, gaps = final_values([run for group in groups for run in group.trials], key, GAP)
    correlation = None
    if key != GAP and means_the_same(groups, key):
        correlation = statistics.rank_correlation(values, gaps)
    return Term(quantity, [status_in([group], key) for group in groups], correlation, len(gaps))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)
