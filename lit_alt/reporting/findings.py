"""What a comparison shows, as numbers. Every table and figure takes them from here."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from lit_alt.reporting import paper
from lit_alt.reporting.panels import GAP, with_gaps
from lit_alt.reporting.summary import caveats
from lit_alt.runs.groups import Comparison, Group
from lit_alt.runs.statistics import Summary, rank_correlation, summarize, welch_interval
from lit_alt.runs.stored import StoredRun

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
PER_CENT = ("test/error", "gap/", "bound/zero_one/", "bound/ramp/")


class Difference(NamedTuple):
    """In test error: the group's less the baseline's."""

    group: Group
    baseline: Group
    value: float
    interval: tuple[float, float] | None


class Term(NamedTuple):
    key: str
    by_group: list[Summary | None]
    correlation: float | None  # With the gap, over the `runs` that have both.
    runs: int

    @property
    def is_tied_to_gap(self) -> bool:
        """Computed from the same training and held-out outputs as the gap."""
        return self.key.startswith("bound/")


def final_values(runs: Sequence[StoredRun], *keys: str) -> list[list[float]]:
    """A list for each key, over the runs that recorded them all."""
    results = [with_gaps(run.result) for run in runs]
    complete = [result for result in results if all(key in result for key in keys)]
    return [[result[key] for result in complete] for key in keys]


def summary_of(group: Group, key: str = "test/error") -> Summary | None:
    return summarize(*final_values(group.trials, key))


def differences(comparison: Comparison) -> Iterator[Difference]:
    for baseline, group in combinations(comparison.groups, 2):
        if (own := summary_of(group)) and (base := summary_of(baseline)):
            yield Difference(group, baseline, own.mean - base.mean, welch_interval(own, base))


def terms(comparison: Comparison) -> Iterator[Term]:
    for key in TERMS:
        by_group = [summary_of(group, key) for group in comparison.groups]
        values, gaps = final_values(comparison.trials, key, GAP)
        if any(by_group):
            correlation = None if key == GAP else rank_correlation(values, gaps)
            yield Term(key, by_group, correlation, len(gaps))


def differences_from_paper(comparison: Comparison) -> list[str]:
    """Why none of its methods may be compared with the paper's figures."""
    settings, results = comparison.groups[0].settings, [run.result for run in comparison.trials]
    if not paper.is_in_paper(settings):
        return ["the paper has no results for this data"]
    found = {"subset": "less than the official splits", "stopped_early": "stopped early"}
    flagged = [reason for flag, reason in found.items() if any(r[flag] for r in results)]
    return flagged + paper.recipe_changes(settings)


def caveats_of(comparison: Comparison) -> list[str]:
    """What `fit` said of any of its runs."""
    return list(dict.fromkeys(note for run in comparison.trials for note in caveats(run.result)))


def method_differences_from_paper(group: Group) -> list[str]:
    return paper.method_changes(group.settings) if paper.published(group.settings) else []


def is_comparable(group: Group, comparison: Comparison) -> bool | None:
    """None where there is no published figure."""
    if not paper.published(group.settings):
        return None
    return not (differences_from_paper(comparison) or method_differences_from_paper(group))
