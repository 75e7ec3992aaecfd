"""A study's findings as records of unrounded numbers: the rows of the tidy CSV table."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lit_alt.keys import GAP, HELDOUT_ERROR, TEST_ERROR, describe, is_per_cent
from lit_alt.reporting.cells import facts_text
from lit_alt.reporting.table_notes import caveats_of, group_notes
from lit_alt.study import findings, paper
from lit_alt.study.groups import Comparison, Group, Study
from lit_alt.study.quantities import Quantity
from lit_alt.study.selection import select
from lit_alt.utils.files import expand_home

Record = dict[str, Any]

COLUMNS = (
    "setting",
    "method",
    "quantity",
    "against",
    "kind",
    "unit",
    "value",
    "sd",
    "n",
    "missing",
    "low",
    "high",
    "published",
    "published_sd",
    "comparable",
    "note",
)


def table(
    folder: str | Path,
    metric: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    rank: bool = False,
) -> list[Record]:
    """Return the rows of `table --format csv`, in the same units but unrounded.

    Every row has every column, with None for an empty cell. Nothing is written.

    Args:
        folder: A sweep's folder, a run's, or any folder with runs at any depth.
        metric: One or more recorded keys to show for every setting, in place of the test error.
        by: One or more settings that make rows, and not separate comparisons.
        rank: Whether to score each measure against the gap instead.

    Example:
        `pandas.DataFrame(lit_alt.table("runs/compare", metric=["test/error", "test/ece"]))`
    """
    study = select(expand_home(folder), metric, by)
    if rank:
        from lit_alt.reporting.ranking_tables import ranking_records  # These are slow to import.
        from lit_alt.study.ranking import require_rankings

        records = [record for each in require_rankings(study) for record in ranking_records(each)]
    else:
        records = study_records(study)
    filled = [{name: value for name, value in row.items() if value != ""} for row in records]
    return [{name: row.get(name) for name in COLUMNS} for row in filled]


def study_records(study: Study) -> list[Record]:
    records = [
        {"setting": comparison.name, **record}
        for comparison in study.comparisons
        for part in (metric_records, _tuning_records, _difference_records, _term_records)
        for record in part(comparison)
    ]
    return records + [
        {"quantity": TEST_ERROR, "n": 0, "missing": 1, "note": f"{run.name}: {run.fault}"}
        for run in study.unknown
    ]


def metric_records(comparison: Comparison) -> Iterator[Record]:
    """Yield a record of each metric for each row of the comparison."""
    caveats = caveats_of(comparison)
    for key, facts, groups in findings.metrics_of(comparison):
        for group in groups:
            record = _mean(group, key) | {"missing": len(group.missing)}
            notes = [facts_text(facts)]
            if key == TEST_ERROR:
                record |= _published(group)
                if departures := findings.differences_from_paper(group):
                    notes.append(f"not comparable with the paper: {'; '.join(departures)}")
            yield record | {"note": _joined(*notes, *caveats, *group_notes(group))}


def _published(group: Group) -> Record:
    mean, sd, _ = paper.published(group.settings) or (None, None, 0)
    return {
        "published": _in_unit(mean, TEST_ERROR),
        "published_sd": _in_unit(sd, TEST_ERROR),
        "comparable": findings.is_comparable(group),
    }


def _tuning_records(comparison: Comparison) -> Iterator[Record]:
    for group in comparison.groups:
        for rank, candidate in enumerate(group.candidates):
            about = {"missing": len(candidate.missing), "note": "not chosen" if rank else "chosen"}
            yield _mean(candidate, HELDOUT_ERROR) | about
            if rank:
                yield _mean(candidate, TEST_ERROR) | about | {"value": None, "sd": None}


def _difference_records(comparison: Comparison) -> Iterator[Record]:
    metrics = findings.metrics_of(comparison)
    for key, facts, groups in metrics:
        subject = f"of {key}" if len(metrics) > 1 else ""
        for group, baseline, found in findings.differences(groups, key):
            low, high = found.interval or (None, None)
            yield {
                "method": group.name,
                "quantity": "difference",
                "against": baseline.name,
                "kind": found.kind,
                "unit": describe(key).unit,
                "value": _in_unit(found.value, key),
                "n": found.pairs or None,
                "low": _in_unit(low, key),
                "high": _in_unit(high, key),
                "note": _joined(subject, facts_text(facts)),
            }


def _term_records(comparison: Comparison) -> Iterator[Record]:
    for quantity in findings.named_tests(comparison):
        yield from _means(quantity)
    for term in findings.terms(comparison):
        key, facts, _ = term.quantity
        if key not in comparison.metrics:
            yield from _means(term.quantity)
        if key != GAP:
            low, high = term.interval or (None, None)
            tie = "tied to the gap by construction" if term.is_tied_to_gap else ""
            yield {
                "quantity": "rank_correlation",
                "against": key,
                "value": term.correlation,
                "n": term.runs,
                "low": low,
                "high": high,
                "note": _joined(facts_text(facts), tie),
            }


def _means(quantity: Quantity) -> Iterator[Record]:
    for group in quantity.groups:
        yield _mean(group, quantity.key) | {"note": facts_text(quantity.facts)}


def _mean(group: Group, key: str) -> Record:
    mean, sd, n = findings.summary_of(group, key) or (None, None, 0)
    return {
        "method": group.name,
        "quantity": key,
        "kind": findings.status_in([group], key),
        "unit": describe(key).unit,
        "value": _in_unit(mean, key),
        "sd": _in_unit(sd, key),
        "n": n,
    }


def _in_unit(value: float | None, key: str) -> float | None:
    return 100 * value if value is not None and is_per_cent(key) else value


def _joined(*notes: str) -> str:
    return "; ".join(note for note in notes if note)
