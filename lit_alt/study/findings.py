"""What a comparison shows, as numbers. Every table and figure takes them from here."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from lit_alt.keys import GAP, describe, with_gaps
from lit_alt.reporting.summary import caveats
from lit_alt.runs.identity import digest
from lit_alt.runs.names import method_name
from lit_alt.runs.stored import StoredRun
from lit_alt.runs.validity import CERTIFIED, NOT_CERTIFIED, VACUOUS, status_of
from lit_alt.study import paper
from lit_alt.study.groups import TEST_ERROR, Comparison, Group, has_validation, partition
from lit_alt.study.same_images import is_fully_checked
from lit_alt.utils import statistics
from lit_alt.utils.statistics import Difference, Summary

TERMS = (
    GAP,
    "bound/zero_one/train",
    "bound/zero_one/product",
    "bound/zero_one/direct",
    "bound/ramp/product",
    "bound/ramp/certified",
    "bound/ramp/direct",
    "bound/clipped_ce/product",
    "variation/cutout/total",
    "variation/cutout/order1",
    "variation/cutout/order2",
    "variation/shift/total",
    "eq4/variation_term",
    "eq4/proxy",
    "head/variation",
    "head/entanglement",
    "rademacher/head",
    "rademacher/log10_spectral_gap",
)
CERTIFICATE = "certificate/bound"
# The words of a key that say which way is better.
LOWER_IS_BETTER = {"error", "loss", "ece", "gap", "product", "certified", "direct", "certificate"}
HIGHER_IS_BETTER = {"acc", "accuracy", "f1", "auc", "auroc"}


class Term(NamedTuple):
    """A recorded value of each group, and its correlation with the gap over the runs with both."""

    key: str
    by_group: list[Summary | None]
    correlation: float | None
    runs: int

    @property
    def interval(self) -> tuple[float, float] | None:
        return statistics.rank_correlation_interval(self.correlation, self.runs)

    @property
    def is_tied_to_gap(self) -> bool:
        """Whether it is computed from the same training and held-out outputs as the gap."""
        return self.key.startswith("bound/")


def numbers_of(result: Mapping[str, Any]) -> dict[str, float]:
    """Return the part of a result, or of a row, that a table can average."""
    return {key: value for key, value in with_gaps(result).items() if _is_number(value)}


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
    if describe(key).kind != CERTIFIED and key != CERTIFICATE:
        return describe(key).kind
    if any(group.candidates for group in groups):  # The held-out split chose among several.
        return NOT_CERTIFIED
    results = [run.result for group in groups for run in group.trials if key in run.result]
    if key == CERTIFICATE:  # Its conditions were checked when it was made.
        found = {VACUOUS if result[key] >= 1 else CERTIFIED for result in results}
    else:
        found = {status_of(key, result) for result in results}
    return next((status for status in (NOT_CERTIFIED, VACUOUS, CERTIFIED) if status in found), "")


def ranked(comparison: Comparison) -> list[Group]:
    """Order the groups from the best mean to the worst. Empty if the key's name does not say."""
    words = set(re.split(r"[\W_]+", comparison.metric.lower()))
    sign = bool(words & LOWER_IS_BETTER) - bool(words & HIGHER_IS_BETTER)
    means = [(summary_of(group, comparison.metric), group) for group in comparison.groups]
    scored = [(sign * summary.mean, group) for summary, group in means if summary and sign]
    return [group for _, group in sorted(scored, key=lambda pair: pair[0])]


def named_tests(comparison: Comparison) -> list[str]:
    """List the errors on further test sets, which are shown beside the test error."""
    keys = {key for run in comparison.trials for key in run.result}
    found = sorted(key for key in keys if re.fullmatch(r"test/[^/]+/error", key))
    return found if comparison.metric == TEST_ERROR else []


def differences(
    comparison: Comparison, all_pairs: bool = True
) -> Iterator[tuple[Group, Group, Difference]]:
    """Yield each group with a baseline: every earlier group, or else only the first."""
    groups = [(group, values_by_seed(group, comparison.metric)) for group in comparison.groups]
    groups = [(group, values) for group, values in groups if values]
    pairs = combinations(groups, 2) if all_pairs else ((groups[0], own) for own in groups[1:])
    for (baseline, base), (group, own) in pairs:
        yield group, baseline, statistics.difference(own, base)


def terms(comparison: Comparison) -> Iterator[Term]:
    keys = {key for run in comparison.trials for key in run.result}
    for key in *TERMS, CERTIFICATE, *sorted(key for key in keys if key.startswith("measure/")):
        by_group = [summary_of(group, key) for group in comparison.groups]
        values, gaps = final_values(comparison.trials, key, GAP)
        if any(by_group):
            correlation = None if key == GAP else statistics.rank_correlation(values, gaps)
            yield Term(key, by_group, correlation, len(gaps))


def differences_from_paper(group: Group) -> list[str]:
    """List the reasons why a group may not be compared with the paper's figures."""
    if not paper.is_in_paper(group.settings):
        return ["the paper has no results for this data"]
    found = {"subset": "less than the official splits", "stopped_early": "stopped early"}
    flagged = [why for flag, why in found.items() if any(run.result[flag] for run in group.trials)]
    method = paper.method_changes(group.settings) if paper.published(group.settings) else []
    return flagged + paper.recipe_changes(group.settings) + method


def is_comparable(group: Group) -> bool | None:
    """Whether a group ran the paper's experiment, or None where there is no published figure."""
    return not differences_from_paper(group) if paper.published(group.settings) else None


def caveats_of(comparison: Comparison) -> list[str]:
    """List what `fit` said of any of its runs, and what a reader of the rows must know."""
    runs, groups = comparison.trials, comparison.groups
    notes = list(dict.fromkeys(note for run in runs for note in caveats(run.result)))
    if any(group.candidates for group in groups):
        notes.append("A setting that validation error chose has no certified bounds.")
    if any(run.result.get("trained_elsewhere") for run in runs):
        notes.append("A network that was trained elsewhere has the method name of its config.")
    finished = [group for group in groups if group.trials]
    has_namesakes = len({method_name(group.settings) for group in finished}) < len(finished)
    if has_namesakes and comparison.metric.startswith("test/"):
        advice = "use heldout/error" if any(map(has_validation, runs)) else "set data.val_size"
        notes.append(f"To choose a setting by this table is to tune on the test set: {advice}.")
    seeds = partition(runs, lambda run: run.seed)
    if any(len({digest(run.result["checksums"].get("test")) for run in s}) > 1 for s in seeds):
        notes.append("The rows differ in their test images.")
    named = defaultdict(list)
    for key, about in (item for run in runs for item in run.result.items()):
        if key.startswith("test_set_") and isinstance(about, dict):
            named[key.removeprefix("test_set_")].append(about)
    for name, sets in sorted(named.items()):
        if len({about["checksum"] for about in sets}) > 1:
            notes.append(f"The runs differ in the images of the test set {name}.")
        if copies := max(about.get("copies", 0) for about in sets):
            notes.append(f"The test set {name} has copies of training images: {copies:,}.")
    return notes


def group_notes(group: Group) -> Iterator[str]:
    """Yield the runs that a group lacks or leaves out, and the ways in which its seeds differ."""
    for run in group.missing:
        yield f"seed {run.seed} is missing ({run.name}: {run.fault})"
    counted = {run.seed: run.name for run in group.trials}
    for run in group.repeats:
        yield (
            f"{run.name} ({run.result['test/error']:.2%}) is left out, "
            f"as it repeats seed {run.seed} of {counted[run.seed]}"
        )
    if waiting := sum(len(candidate.missing) for candidate in group.candidates):
        yield f"the choice may change, since {waiting} of the tuning runs gave no result"
    results = [run.result for run in group.trials]
    unchecked = {
        "precision": {result["hardware"].get("precision") for result in results},
        "number of devices": {result["hardware"].get("world_size") for result in results},
        "number of steps": {result["steps"] for result in results},
    }
    if not all(map(is_fully_checked, group.trials)):
        roots = {run.data_root for run in group.trials}
        unchecked["data.root, and checksums cannot tell if the data does"] = roots
    for name, values in unchecked.items():
        if len(values) > 1:
            yield f"the seeds differ in {name} ({', '.join(sorted(map(str, values)))})"


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)
