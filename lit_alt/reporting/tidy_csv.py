"""All findings in one CSV table: a row for each quantity, with numbers in their own columns."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

from lit_alt.keys import GAP, is_per_cent
from lit_alt.reporting.formats import printable
from lit_alt.reporting.spreadsheet import as_text, for_excel
from lit_alt.study import findings, paper
from lit_alt.study.groups import TEST_ERROR, VALIDATION_ERROR, Comparison, Group, Study

Record = dict[str, Any]

COLUMNS = (
    *("setting", "method", "quantity", "against", "kind", "unit"),
    *("value", "sd", "n", "missing", "low", "high"),
    *("published", "published_sd", "comparable", "note"),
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
    caveats = findings.caveats_of(comparison)
    for group in comparison.groups:
        record = _numbers(group, comparison.metric) | {"missing": len(group.missing)}
        notes = [*caveats, *findings.group_notes(group)]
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
            yield _numbers(candidate, VALIDATION_ERROR) | about
            if rank:
                yield _numbers(candidate, TEST_ERROR) | about | {"value": None, "sd": None}


def _difference_records(comparison: Comparison) -> Iterator[Record]:
    for group, baseline, (value, interval, pairs) in findings.differences(comparison):
        numbers = zip(("value", "low", "high"), (value, *(interval or ())), strict=False)
        yield {
            "method": group.name,
            "quantity": "difference",
            "against": baseline.name,
            "kind": interval and ("paired" if pairs else "Welch"),
            "unit": "per cent" * is_per_cent(comparison.metric),
            "n": pairs or None,
            **{name: _rounded(number, comparison.metric) for name, number in numbers},
        }


def _term_records(comparison: Comparison) -> Iterator[Record]:
    for key in findings.named_tests(comparison):
        yield from (_numbers(group, key) for group in comparison.groups)
    for term in findings.terms(comparison):
        if term.key != comparison.metric:
            yield from (_numbers(group, term.key) for group in comparison.groups)
        if term.key != GAP:
            values = term.correlation, *(term.interval or ())
            numbers = zip(("value", "low", "high"), values, strict=False)
            yield {
                "quantity": "rank_correlation",
                "against": term.key,
                **{name: _rounded(number, "rank_correlation") for name, number in numbers},
                "n": term.runs,
                "note": "tied to the gap by construction" * term.is_tied_to_gap,
            }


def _numbers(group: Group, key: str) -> Record:
    mean, sd, n = findings.summary_of(group, key) or (None, None, 0)
    return {
        "method": group.name,
        "quantity": key,
        "kind": findings.status_in([group], key),
        "unit": "per cent" * is_per_cent(key),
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
