"""The findings as tables of plain text, for any format to lay out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from lit_alt.reporting import findings, paper
from lit_alt.reporting.findings import PER_CENT, Term
from lit_alt.reporting.panels import GAP, kind_of
from lit_alt.runs.groups import Comparison, Group, Study
from lit_alt.runs.same_images import is_fully_checked
from lit_alt.runs.statistics import CONFIDENCE, FEWEST_RANKED, Summary

NOTHING = "-"
ERROR_HEADER = ["Method", "Test error", "n", "Published", "Comparable"]


@dataclass(frozen=True)
class Table:
    """The first `text_columns` hold words, and the rest numbers."""

    title: str
    header: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    text_columns: int = 1


def study_tables(study: Study) -> list[Table]:
    tables = [table for comparison in study.comparisons for table in tables_of(comparison)]
    return tables + unknown_runs(study)


def tables_of(comparison: Comparison) -> list[Table]:
    tables = error_table(comparison), _difference_table(comparison), _term_table(comparison)
    return [table for table in tables if table.rows]


def unknown_runs(study: Study) -> list[Table]:
    notes = [f"{run.name}: {run.fault}." for run in study.unknown]
    return [Table("Missing runs whose settings cannot be read", notes=notes)] if notes else []


def error_table(comparison: Comparison) -> Table:
    verdicts = {True: "yes", False: "no", None: NOTHING}
    rows = [
        [
            group.name,
            _mean_and_sd(findings.summary_of(group), "test/error", otherwise="missing"),
            _count(group),
            _mean_and_sd(paper.published(group.settings), "test/error"),
            verdicts[findings.is_comparable(group, comparison)],
        ]
        for group in comparison.groups
    ]
    notes = ["After the last epoch: mean ± sample standard deviation over n seeds."]
    if paper.is_in_paper(comparison.groups[0].settings):
        notes.append(f"Published: Table 1 of Kawaguchi et al., {paper.TRIALS} trials.")
    if departures := findings.differences_from_paper(comparison):
        notes.append(f"Not comparable with the paper: {'; '.join(departures)}.")
    notes += findings.caveats_of(comparison)
    for group in comparison.groups:
        notes += [f"{group.name}: {note}." for note in group_notes(group)]
    return Table(f"{comparison.name}: test error (%)", ERROR_HEADER, rows, notes)


def group_notes(group: Group) -> Iterator[str]:
    if departures := findings.method_differences_from_paper(group):
        yield f"not comparable with the paper: {'; '.join(departures)}"
    for run in group.missing:
        yield f"seed {run.seed} is missing ({run.name}: {run.fault})"
    counted = {run.seed: run.name for run in group.trials}
    for run in group.repeats:
        yield (
            f"{run.name} ({run.result['test/error']:.2%}) is left out, "
            f"as it repeats seed {run.seed} of {counted[run.seed]}"
        )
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


def _difference_table(comparison: Comparison) -> Table:
    rows = [
        [
            group.name,
            baseline.name,
            _signed(100 * value),
            " to ".join(_signed(100 * end) for end in interval) if interval else NOTHING,
        ]
        for group, baseline, value, interval in findings.differences(comparison)
    ]
    notes = [
        "Below 0, the method has the lower error. Welch's t interval over the seeds, for each pair "
        "by itself: there is no correction for the number of pairs."
    ]
    if any(row[-1] == NOTHING for row in rows):
        notes.append("An interval needs two seeds of each method, and some spread.")
    header = ["Method", "Against", "Difference", f"{CONFIDENCE:.0%} interval"]
    title = f"{comparison.name}: differences in test error (percentage points)"
    return Table(title, header, rows, notes, text_columns=2)


def _term_table(comparison: Comparison) -> Table:
    groups, runs = comparison.groups, len(comparison.trials)
    rows = [
        [
            term.key + " (%)" * term.key.startswith(PER_CENT),
            kind_of(term.key),
            _correlation(term, runs),
            *(
                _mean_and_sd(summary, term.key) + _fewer(summary and summary.n, len(group.trials))
                for group, summary in zip(groups, term.by_group, strict=True)
            ),
        ]
        for term in findings.terms(comparison)
    ]
    notes = [
        f"{GAP} is the observed gap: held-out less training error, after the last epoch.",
        f"Corr. is Spearman's rank correlation with it, over the runs of all methods (n={runs}). "
        f"It needs {FEWEST_RANKED} runs, and neither side may be constant.",
        "† Tied to the gap by construction, so its correlation is no evidence: computed from the "
        "same training and held-out outputs. bound/zero_one/product is the gap itself, unsigned.",
    ]
    header = ["Term", "Kind", "Corr.", *(group.name for group in groups)]
    return Table(f"{comparison.name}: gap and bound terms", header, rows, notes, text_columns=2)


def _mean_and_sd(summary: Summary | None, key: str, otherwise: str = NOTHING) -> str:
    if summary is None:
        return otherwise
    scale, decimals = (100, 2) if key.startswith(PER_CENT) else (1, _decimals(summary.mean))
    numbers = (number for number in (summary.mean, summary.sd) if number is not None)
    return " ± ".join(f"{scale * number:z.{decimals}f}" for number in numbers)


def _decimals(value: float) -> int:
    """Enough for three significant digits."""
    return max(0, 2 - math.floor(math.log10(abs(value) or 1)))


def _count(group: Group) -> str:
    done = len(group.trials)
    return f"{done} of {done + len(group.missing)}" if group.missing else str(done)


def _correlation(term: Term, runs: int) -> str:
    if term.correlation is None:
        return NOTHING
    return "† " * term.is_tied_to_gap + _signed(term.correlation) + _fewer(term.runs, runs)


def _fewer(count: int | None, expected: int) -> str:
    """For a term that some runs did not record."""
    return f" (n={count})" if count and count != expected else ""


def _signed(value: float) -> str:
    return f"{value:+z.2f}"
