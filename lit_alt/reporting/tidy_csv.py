"""All findings in one CSV table: a row for each quantity, with numbers in their own columns."""

import csv
import io
from collections.abc import Iterator
from typing import Any

from lit_alt.reporting import findings, paper
from lit_alt.reporting.formats import printable
from lit_alt.reporting.panels import GAP, kind_of
from lit_alt.reporting.spreadsheet import as_text, for_excel
from lit_alt.reporting.tables import group_notes
from lit_alt.runs.groups import Comparison, Study
from lit_alt.runs.statistics import Summary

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
        for part in (error_records, _difference_records, _term_records)
        for record in part(comparison)
    ]
    records += [
        {"quantity": "test/error", "n": 0, "missing": 1, "note": f"{run.name}: {run.fault}"}
        for run in study.unknown
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in r.items()} for r in records)
    return for_excel(text.getvalue())


def error_records(comparison: Comparison) -> Iterator[Record]:
    departures = "; ".join(findings.differences_from_paper(comparison))
    shared = [f"not comparable with the paper: {departures}"] if departures else []
    shared += findings.caveats_of(comparison)
    for group in comparison.groups:
        published = _numbers(paper.published(group.settings), "test/error")
        yield {
            "method": group.name,
            **_numbers(findings.summary_of(group), "test/error"),
            "missing": len(group.missing),
            "published": published["value"],
            "published_sd": published["sd"],
            "comparable": findings.is_comparable(group, comparison),
            "note": "; ".join([*shared, *group_notes(group)]),
        }


def _difference_records(comparison: Comparison) -> Iterator[Record]:
    for group, baseline, value, interval in findings.differences(comparison):
        numbers = zip(("value", "low", "high"), (value, *(interval or ())), strict=False)
        yield {
            "method": group.name,
            "quantity": "difference",
            "against": baseline.name,
            "unit": "per cent",
            **{name: _rounded(number, "test/error") for name, number in numbers},
        }


def _term_records(comparison: Comparison) -> Iterator[Record]:
    for term in findings.terms(comparison):
        for group, summary in zip(comparison.groups, term.by_group, strict=True):
            yield {"method": group.name, **_numbers(summary, term.key)}
        if term.key != GAP:
            yield {
                "quantity": "rank_correlation",
                "against": term.key,
                "value": _rounded(term.correlation, "rank_correlation"),
                "n": term.runs,
                "note": "tied to the gap by construction" * term.is_tied_to_gap,
            }


def _numbers(summary: Summary | None, key: str) -> Record:
    mean, sd, n = summary or (None, None, 0)
    return {
        "quantity": key,
        "kind": kind_of(key),
        "unit": "per cent" * key.startswith(findings.PER_CENT),
        "value": _rounded(mean, key),
        "sd": _rounded(sd, key),
        "n": n,
    }


def _rounded(value: float | None, key: str) -> float | None:
    if value is None:
        return None
    return float(f"{100 * value:z.2f}" if key.startswith(findings.PER_CENT) else f"{value:z.6g}")


def _cell(value: Any) -> Any:
    return printable(as_text(value)) if value and isinstance(value, str) else value
