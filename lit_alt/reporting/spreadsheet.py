"""CSV files in which text stays text when a spreadsheet opens them."""

import re

from lit_alt.utils.files import IMAGE_SUFFIXES

# What begins with a letter, and yet is not text to a spreadsheet: TRUE, or a date such as SEPT2.
WORD_VALUE = re.compile(
    r"(true|false|nan|inf|infinity)\s*$|(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*\W*\d",
    re.IGNORECASE,
)


def as_text(name: str) -> str:
    """Put an apostrophe before a name that could be taken for a formula, a number or a date."""
    if name.lower().endswith(IMAGE_SUFFIXES):
        is_text = name[0].isalnum() or name[0] in "_(["
    else:
        is_text = name[:1].isalpha() and not WORD_VALUE.match(name)
    return name if is_text else f"'{name}"


def for_excel(table: str) -> str:
    """Put a byte-order mark before a table that is not ASCII, or Excel garbles its accents."""
    return table if table.isascii() else "\ufeff" + table
