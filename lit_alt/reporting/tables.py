"""The findings as tables of plain text, for any format to lay out."""

from dataclasses import dataclass, field, replace

from lit_alt.keys import HELDOUT_ERROR, TEST_ERROR, describe, is_per_cent
from lit_alt.reporting import cells, table_notes
from lit_alt.reporting.cells import INTERVAL, NOTHING, Best, with_facts, with_unit
from lit_alt.runs.validity import NOT_CERTIFIED, VACUOUS
from lit_alt.study import findings, paper
from lit_alt.study.findings import Term
from lit_alt.study.groups import Comparison, Study
from lit_alt.study.quantities import Quantity

MARKS = {VACUOUS: " v", NOT_CERTIFIED: " n"}
MOST_ROWS_IN_ALL_PAIRS = 10
MOST_COMPARISONS_AS_COLUMNS = 5
# What each kind of difference is. One with no interval has no kind.
DIFFERENCE_NOTES = {
    "paired": "Paired: the difference and its t interval are over the n seeds that both ran.",
    "Welch": "Welch: an unpaired t interval over all seeds, where they could not be paired.",
    "": "An interval needs two seeds of each method, and some spread.",
}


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
    tables = [tuning_table(comparison), _metric_table(comparison)]
    tables += [_difference_table(comparison, each) for each in findings.metrics_of(comparison)]
    tables.append(_term_table(comparison))
    return [table for table in tables if table.rows]


def unknown_runs(study: Study) -> list[Table]:
    notes = [f"{run.name}: {run.fault}." for run in study.unknown]
    return [Table("Missing runs whose settings cannot be read", notes=notes)] if notes else []


def paper_table(study: Study) -> Table:
    """Put the whole study in one table as a paper would: methods against comparisons."""
    comparisons = study.comparisons
    if not comparisons:
        return unknown_runs(study)[0]

    def column_name(comparison: Comparison, quantity: Quantity) -> str:
        if len(comparisons) == 1:
            return _full_heading(quantity)
        if comparison.metrics == (quantity.key,):
            return with_facts(comparison.name, quantity.facts)
        return f"{comparison.name}, {_full_heading(quantity)}"

    names = list(dict.fromkeys(group.family for each in comparisons for group in each.groups))
    columns, notes = [], ["Mean ± sample standard deviation over seeds."]
    for each in comparisons:
        families = [group.family for group in each.groups]
        for quantity in findings.metrics_of(each) + findings.named_tests(each):
            column = cells.column(quantity.groups, quantity.key, of_planned=True)
            own = dict(zip(families, column, strict=True))
            columns.append([column_name(each, quantity), *(own.get(n, NOTHING) for n in names)])
        notes += table_notes.caveats_of(each)
        notes += [f"Chosen for {each.name}: {g.name}." for g in each.groups if g.candidates]
    if len(comparisons) > MOST_COMPARISONS_AS_COLUMNS:
        header, rows = ["Setting", *names], columns
    else:
        header, *rows = _transposed([["Method", *names], *columns])
    title = ", ".join(with_unit(cells.heading(key), key) for key in comparisons[0].metrics)
    return Table(title, header, rows, list(dict.fromkeys(notes)))


def tuning_table(comparison: Comparison) -> Table:
    """Rank each method's settings by validation error, with the test error of the chosen one."""
    rows = []
    for group in comparison.groups:
        for rank, candidate in enumerate(group.candidates):
            error, test = cells.mean_cell(candidate, HELDOUT_ERROR), NOTHING
            if rank == 0:
                error = Best(error)
                test = cells.mean_cell(replace(group, trials=candidate.trials), TEST_ERROR)
            rows.append([candidate.name, error, cells.seed_count(candidate), test])
    notes = [
        "Each method's settings are ranked on the seeds that they share. The first is chosen, and "
        "only its test error is shown. Of equal settings, the earliest in the sweep is chosen."
    ]
    header = ["Setting", "Validation error (%)", "n", "Test error (%)"]
    return Table(f"{comparison.name}: tuning, by validation error", header, rows, notes)


def _metric_table(comparison: Comparison) -> Table:
    groups, metrics = comparison.groups, comparison.metrics
    columns = [["Method", *(group.name for group in groups)]]
    for key, facts, own in findings.metrics_of(comparison):
        columns.append([with_facts(cells.heading(key), facts), *cells.column(own, key)])
    columns.append(["n", *map(cells.seed_count, groups)])
    for key, facts, own in findings.named_tests(comparison):
        columns.append([with_facts(key, facts), *cells.column(own, key)])
    notes = ["After the last epoch: mean ± sample standard deviation over n seeds."]
    if TEST_ERROR in metrics and all(paper.is_in_paper(group.settings) for group in groups):
        published = [cells.mean_and_sd(paper.published(g.settings), TEST_ERROR) for g in groups]
        verdicts = {True: "yes", False: "no", None: NOTHING}
        columns.append(["Published", *published])
        columns.append(["Comparable", *(verdicts[findings.is_comparable(g)] for g in groups)])
        notes += table_notes.paper_notes(groups)
    notes += table_notes.caveats_of(comparison)
    notes += [f"{g.name}: {note}." for g in groups for note in table_notes.group_notes(g)]
    header, *rows = _transposed(columns)
    subjects = ", ".join(with_unit(describe(key).label, key) for key in metrics)
    return Table(f"{comparison.name}: {subjects}", header, rows, notes)


def _difference_table(comparison: Comparison, quantity: Quantity) -> Table:
    key, facts, groups = quantity
    all_pairs = len(groups) <= MOST_ROWS_IN_ALL_PAIRS
    rows, kinds = [], set()
    for group, baseline, found in findings.differences(groups, key, all_pairs):
        kinds.add(found.kind)
        kind = f"paired, n={found.pairs}" if found.pairs else found.kind or NOTHING
        numbers = cells.in_unit(found.value, key, "+"), cells.interval_of(found, key)
        rows.append([group.family, baseline.family, *numbers, kind])
    notes = [
        "Below 0, the method has the lower value. There is no correction for the number of pairs.",
        *(note for kind, note in DIFFERENCE_NOTES.items() if kind in kinds),
    ]
    header = ["Method", "Against", "Difference", INTERVAL, "Kind"]
    title = f"{comparison.name}: differences in {describe(key).label}"
    if is_per_cent(key):
        title += " (percentage points)"
    return Table(with_facts(title, facts), header, rows, notes, text_columns=2)


def _term_table(comparison: Comparison) -> Table:
    runs, terms = len(comparison.trials), findings.terms(comparison)
    has_intervals = any(term.interval for term in terms)
    header = ["Term", "Kind", "Corr.", INTERVAL] if has_intervals else ["Term", "Kind", "Corr."]
    header += [group.family for group in comparison.groups]
    rows = []
    for term in terms:
        key, facts, _ = term.quantity
        row = [with_facts(with_unit(key, key), facts), term.kind, _correlation(term, runs)]
        if has_intervals:
            row.append(cells.signed_interval(term.interval))
        rows.append(row + _term_cells(term))
    notes = table_notes.term_notes(comparison, terms)
    return Table(f"{comparison.name}: gap and bound terms", header, rows, notes, text_columns=2)


def _term_cells(term: Term) -> list[str]:
    means = [cells.mean_cell(group, term.quantity.key) for group in term.quantity.groups]
    if term.kind != findings.VARIES:
        return means
    return [mean + MARKS.get(status, "") for mean, status in zip(means, term.statuses, strict=True)]


def _correlation(term: Term, runs: int) -> str:
    if term.correlation is None:
        return NOTHING
    text = cells.with_count(cells.signed(term.correlation), term.runs, runs)
    return f"† {text}" if term.is_tied_to_gap else text


def _full_heading(quantity: Quantity) -> str:
    return with_facts(with_unit(cells.heading(quantity.key), quantity.key), quantity.facts)


def _transposed(columns: list[list[str]]) -> list[list[str]]:
    return [list(row) for row in zip(*columns, strict=True)]
