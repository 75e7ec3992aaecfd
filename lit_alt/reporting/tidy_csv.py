"""All findings in one CSV table: a row for each quantity, with numbers in their own columns."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

from lit_alt.keys import GAP, HELDOUT_ERROR, TEST_ERROR, describe, is_per_cent
from lit_alt.reporting.formats import printable
from lit_alt.reporting.spreadsheet import as_text, for_excel
from lit_alt.reporting.table_notes import caveats_of, group_notes
from lit_alt.study import findings, paper
from lit_alt.study.groups import Comparison, Group, Study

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


def as_csv(study: Study) -> str:
    records = [
        {"setting": comparison.name, **record}
        for comparison in study.comparisons
        for part in (metric_records, _tuning_records, _difference_records, _term_records)
        for record in part(comparison)
    ]
    records += [
        {"quantity": "test/error", "n": 0, "missing": 1, "note": f"{run.name}: {run.fault}"}
        for run in study.unknown
    ]
    return csv_of(records)


def csv_of(records: Iterable[Record]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in r.items()} for r in records)
    return for_excel(text.getvalue())


def metric_records(comparison: Comparison) -> Iterator[Record]:
    """Yield a record of the metric for each row of the comparison."""
    caveats = caveats_of(comparison)
    for group in comparison.groups:
        record = _numbers(group, comparison.metric) | {"missing": len(group.missing)}
        notes = [*caveats, *group_notes(group)]
        if comparison.metric == TEST_ERROR:
            mean, sd, _ = paper.published(group.settings) or (None, None, 0)
            record["published"] = _rounded(mean, TEST_ERROR)
            record["published_sd"] = _rounded(sd, TEST_ERROR)
            record["comparable"] = findings.is_comparable(group)
            if departures := findings.differences_from_paper(group):
                notes.insert(0, f"not comparable with the paper: {'; '.join(departures)}")
        yield record | {"note": "; ".join(notes)}


def _tuning_records(comparison: Comparison) -> Iterator[Record]:
    for group in comparison.groups:
        for rank, candidate in enumerate(group.candidates):
            about = {"missing": len(candidate.missing), "note": "not chosen" if rank else "chosen"}
            yield _numbers(candidate, HELDOUT_ERROR) | about
            if rank:
                yield _numbers(candidate, TEST_ERROR) | about | {"value": None, "sd": None}


def _difference_records(comparison: Comparison) -> Iterator[Record]:
    metric = comparison.metric
    for group, baseline, found in findings.differences(comparison):
        low, high = found.interval or (None, None)
        yield {
            "method": group.name,
            "quantity": "difference",
            "against": baseline.name,
            "kind": found.kind,
            "unit": describe(metric).unit,
            "value": _rounded(found.value, metric),
            "n": found.pairs or None,
            "low": _rounded(low, metric),
            "high": _rounded(high, metric),
        }


def _term_records(comparison: Comparison) -> Iterator[Record]:
    for key in findings.named_tests(comparison):
        yield from (_numbers(group, key) for group in comparison.groups)
    for term in findings.terms(comparison):
        if term.key != comparison.metric:
            yield from (_numbers(group, term.key) for group in comparison.groups)
        if term.key != GAP:
            low, high = term.interval or (None, None)
            yield {
                "quantity": "rank_correlation",
                "against": term.key,
                "value": _rounded(term.correlation, "rank_correlation"),
                "n": term.runs,
                "low": _rounded(low, "rank_correlation"),
                "high": _rounded(high, "rank_correlation"),
                "note": "tied to the gap by construction" if term.is_tied_to_gap else "",
            }


def _numbers(group: Group, key: str) -> Record:
    mean, sd, n = findings.summary_of(group, key) or (None, None, 0)
    return {
        "method": group.name,
        "quantity": key,
        "kind": findings.status_in([group], key),
        "unit": describe(key).unit,
        "value": _rounded(mean, key),
        "sd": _rounded(sd, key),
        "n": n,
    }


def _rounded(value: float | None, key: str) -> float | None:
    if value is None:
        return None
    return float(f"{100 * value:z.2f}" if is_per_cent(key) else f"{value:z.6g}")


def _cell(value: Any) -> Any:
    return printable(as_text(value)) if value and isinstance(value, str) else value
