"""The findings as tables of plain text, for any format to lay out."""

import math
from dataclasses import dataclass, field, replace

from lit_alt.keys import GAP, describe, is_per_cent
from lit_alt.runs.validity import NOT_CERTIFIED, VACUOUS
from lit_alt.study import findings, paper
from lit_alt.study.findings import Term
from lit_alt.study.groups import TEST_ERROR, VALIDATION_ERROR, Comparison, Group, Study
from lit_alt.utils.statistics import CONFIDENCE, FEWEST_RANKED, Difference, Summary

NOTHING = "-"
INTERVAL = f"{CONFIDENCE:.0%} interval"
MARKS = {VACUOUS: " v", NOT_CERTIFIED: " n"}
MOST_ROWS_IN_ALL_PAIRS = 10
MOST_COMPARISONS_AS_COLUMNS = 5


class Best(str):
    """The best cell of its column, which a format may set in bold."""

    __slots__ = ()


@dataclass(frozen=True)
class Table:
    """A table with a title and notes. The first `text_columns` hold words, and the rest numbers."""

    title: str
    header: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    text_columns: int = 1


def study_tables(study: Study) -> list[Table]:
    tables = [table for comparison in study.comparisons for table in tables_of(comparison)]
    return tables + unknown_runs(study)


def tables_of(comparison: Comparison) -> list[Table]:
    makers = tuning_table, _metric_table, _difference_table, _term_table
    return [table for make in makers if (table := make(comparison)).rows]


def unknown_runs(study: Study) -> list[Table]:
    notes = [f"{run.name}: {run.fault}." for run in study.unknown]
    return [Table("Missing runs whose settings cannot be read", notes=notes)] if notes else []


def paper_table(study: Study) -> Table:
    """Put the whole study in one table as a paper would: methods against comparisons."""
    comparisons = study.comparisons
    if not comparisons:
        return unknown_runs(study)[0]
    names = list(dict.fromkeys(group.family for each in comparisons for group in each.groups))
    columns, notes = [], ["Mean ± sample standard deviation over seeds."]
    for each in comparisons:
        for key in each.metric, *findings.named_tests(each):
            families = [group.family for group in each.groups]
            cells = dict(zip(families, _cells(replace(each, metric=key), True), strict=True))
            parts = [each.name] * (len(comparisons) > 1)
            parts += [_heading(key)] * (len(comparisons) == 1 or key != each.metric)
            columns.append([", ".join(parts), *(cells.get(name, NOTHING) for name in names)])
        notes += findings.caveats_of(each)
        notes += [f"Chosen for {each.name}: {g.name}." for g in each.groups if g.candidates]
    if len(comparisons) > MOST_COMPARISONS_AS_COLUMNS:
        header, rows = ["Setting", *names], columns
    else:
        header, *rows = map(list, zip(["Method", *names], *columns, strict=True))
    return Table(_heading(comparisons[0].metric), header, rows, list(dict.fromkeys(notes)))


def tuning_table(comparison: Comparison) -> Table:
    """Rank each method's settings by validation error, with the test error of the chosen one."""
    rows = []
    for group in comparison.groups:
        for rank, candidate in enumerate(group.candidates):
            error = _cell(candidate, VALIDATION_ERROR)
            test = NOTHING if rank else _cell(replace(group, trials=candidate.trials), TEST_ERROR)
            rows.append([candidate.name, error if rank else Best(error), _count(candidate), test])
    notes = [
        "Each method's settings are ranked on the seeds that they share. The first is chosen, and "
        "only its test error is shown. Of equal settings, the earliest in the sweep is chosen."
    ]
    header = ["Setting", "Validation error (%)", "n", "Test error (%)"]
    return Table(f"{comparison.name}: tuning, by validation error", header, rows, notes)


def in_unit(value: float, key: str, sign: str = "", like: float | None = None) -> str:
    """Write a key's value in per cent, or else with the three significant digits of `like`."""
    if is_per_cent(key):
        return f"{100 * value:{sign}z.2f}"
    size = math.floor(math.log10(abs(value if like is None else like) or 1))
    return f"{value:{sign}z.{max(0, 2 - size)}f}" if abs(size) < 7 else f"{value:{sign}.2e}"


def interval_of(difference: Difference, key: str) -> str:
    ends = difference.interval or ()
    widest = max(map(abs, ends), default=0)
    return " to ".join(in_unit(end, key, "+", widest) for end in ends) or NOTHING


def _metric_table(comparison: Comparison) -> Table:
    groups, metric = comparison.groups, comparison.metric
    columns = {
        "Method": [group.name for group in groups],
        _heading(metric).removesuffix(" (%)"): _cells(comparison),
        "n": [_count(group) for group in groups],
        **{
            key: _cells(replace(comparison, metric=key)) for key in findings.named_tests(comparison)
        },
    }
    notes = ["After the last epoch: mean ± sample standard deviation over n seeds."]
    if metric == TEST_ERROR and all(paper.is_in_paper(group.settings) for group in groups):
        verdicts = {True: "yes", False: "no", None: NOTHING}
        columns["Published"] = [_mean_and_sd(paper.published(g.settings), metric) for g in groups]
        columns["Comparable"] = [verdicts[findings.is_comparable(group)] for group in groups]
        notes += _paper_notes(groups)
    notes += findings.caveats_of(comparison)
    notes += [f"{group.name}: {note}." for group in groups for note in findings.group_notes(group)]
    title = f"{comparison.name}: {describe(metric).label}{' (%)' * is_per_cent(metric)}"
    return Table(title, list(columns), list(map(list, zip(*columns.values(), strict=True))), notes)


def _paper_notes(groups: list[Group]) -> list[str]:
    reasons = [findings.differences_from_paper(group) for group in groups]
    shared = [reason for reason in reasons[0] if all(reason in own for own in reasons)]
    notes = [f"Published: Table 1 of Kawaguchi et al., {paper.TRIALS} trials."]
    notes += [f"Not comparable with the paper: {'; '.join(shared)}."] * bool(shared)
    for group, own in zip(groups, reasons, strict=True):
        if rest := [reason for reason in own if reason not in shared]:
            notes.append(f"{group.name}: not comparable with the paper: {'; '.join(rest)}.")
    return notes


def _difference_table(comparison: Comparison) -> Table:
    metric, all_pairs = comparison.metric, len(comparison.groups) <= MOST_ROWS_IN_ALL_PAIRS
    rows = [
        [
            group.family,
            baseline.family,
            in_unit(found.value, metric, "+"),
            interval_of(found, metric),
            f"paired, n={found.pairs}" if found.pairs else "Welch" if found.interval else NOTHING,
        ]
        for group, baseline, found in findings.differences(comparison, all_pairs)
    ]
    explained = {
        "paired": "Paired: the difference and its t interval are over the n seeds that both ran.",
        "Welch": "Welch: an unpaired t interval over all seeds, where they could not be paired.",
        NOTHING: "An interval needs two seeds of each method, and some spread.",
    }
    notes = [
        "Below 0, the method has the lower value. There is no correction for the number of pairs.",
        *(note for kind, note in explained.items() if any(r[-1].startswith(kind) for r in rows)),
    ]
    header = ["Method", "Against", "Difference", INTERVAL, "Kind"]
    unit = " (percentage points)" * is_per_cent(metric)
    title = f"{comparison.name}: differences in {describe(metric).label}{unit}"
    return Table(title, header, rows, notes, text_columns=2)


def _term_table(comparison: Comparison) -> Table:
    groups, runs, terms = comparison.groups, len(comparison.trials), [*findings.terms(comparison)]
    has_intervals, rows = any(term.interval for term in terms), []
    for term in terms:
        statuses = [findings.status_in([group], term.key) for group in groups]
        varies = len(kinds := set(statuses) - {""}) > 1
        cells = [
            _cell(group, term.key, with_status=False) + MARKS.get(status, "") * varies
            for group, status in zip(groups, statuses, strict=True)
        ]
        interval = " to ".join(f"{end:+z.2f}" for end in term.interval or ()) or NOTHING
        rows.append(
            [
                term.key + " (%)" * is_per_cent(term.key),
                "varies" if varies else "".join(kinds),
                _correlation(term, runs),
                *[interval] * has_intervals,
                *cells,
            ]
        )
    notes = [
        f"{GAP} is the observed gap: held-out minus training error, after the last epoch.",
        f"Corr. is Spearman's rank correlation with it, over the runs of all methods (n={runs}). "
        f"It needs {FEWEST_RANKED} runs, and neither side may be constant."
        + " Its interval takes the runs as independent, and so is on the narrow side."
        * has_intervals,
    ]
    if any(row[2].startswith("†") for row in rows):
        notes.append(
            "† Computed from the same training and held-out outputs as the gap, so its correlation "
            "is no evidence. bound/zero_one/product is the gap itself, unsigned."
        )
    if any(row[1] == "varies" for row in rows):
        notes.append(
            "Where the kind varies, a bound is certified, vacuous (v) or not certified (n)."
        )
    header = ["Term", "Kind", "Corr.", *[INTERVAL] * has_intervals, *(g.family for g in groups)]
    return Table(f"{comparison.name}: gap and bound terms", header, rows, notes, text_columns=2)


def _cells(comparison: Comparison, of_planned: bool = False) -> list[str]:
    """Write each group's metric. Of several, those that print as the best does are marked."""
    key, ranked = comparison.metric, findings.ranked(comparison)
    cells = [_cell(group, key, of_planned=of_planned) for group in comparison.groups]
    best = len(ranked) > 1 and _cell(ranked[0], key).split()[0]
    return [Best(cell) if cell.split()[0] == best else cell for cell in cells]


def _cell(group: Group, key: str, with_status: bool = True, of_planned: bool = False) -> str:
    """Write a group's mean, with its count if that is short of the finished or the planned runs."""
    if not (summary := findings.summary_of(group, key)):
        return NOTHING if group.trials else "missing"
    expected = len(group.trials) + len(group.missing) * of_planned
    status = findings.status_in([group], key) * with_status
    mark = f" ({status})" * (status in MARKS)
    return _mean_and_sd(summary, key) + _fewer(summary.n, expected) + mark


def _heading(key: str) -> str:
    words = describe(key).label
    return (words if words == key else words[0].upper() + words[1:]) + " (%)" * is_per_cent(key)


def _mean_and_sd(summary: Summary | None, key: str) -> str:
    if summary is None:
        return NOTHING
    numbers = (number for number in (summary.mean, summary.sd) if number is not None)
    return " ± ".join(in_unit(number, key, like=summary.mean) for number in numbers)


def _count(group: Group) -> str:
    done = len(group.trials)
    return f"{done} of {done + len(group.missing)}" if group.missing else str(done)


def _correlation(term: Term, runs: int) -> str:
    if term.correlation is None:
        return NOTHING
    return "† " * term.is_tied_to_gap + f"{term.correlation:+z.2f}" + _fewer(term.runs, runs)


def _fewer(count: int, expected: int) -> str:
    return f" (n={count})" if count != expected else ""
