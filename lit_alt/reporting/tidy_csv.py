"""Writes records as one CSV table: a row for each quantity, with numbers in their own columns."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from lit_alt.reporting.formats import printable
from lit_alt.reporting.records import COLUMNS, Record
from lit_alt.reporting.spreadsheet import as_text, for_excel


def csv_of(records: Iterable[Record]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in r.items()} for r in records)
    return for_excel(text.getvalue())


def rounded(record: Record) -> Record:
    """Round a record's numbers: to two decimals in per cent, and otherwise to six digits."""
    form = "z.2f" if record.get("unit") == "per cent" else "z.6g"
    return {
        name: float(format(value, form)) if isinstance(value, float) else value
        for name, value in record.items()
    }


def _cell(value: Any) -> Any:
    return printable(as_text(value)) if value and isinstance(value, str) else value
