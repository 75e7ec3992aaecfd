"""Lays tables out for a terminal, Markdown and LaTeX. A user's names stay text in each."""

import re
import textwrap
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

from lit_alt.reporting.cells import Best
from lit_alt.reporting.latex_text import latex_text
from lit_alt.reporting.tables import Table
from lit_alt.utils.text_table import GUTTER, aligned

PAGE_WIDTH = 100
WIDEST_CELL = 42
WIDEST_HEADING = 12
# Within a word, an underscore is not emphasis.
MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])")
# The end of what would begin a list, at the start of a note.
MARKDOWN_LIST = re.compile(r"^(\d*)([-+.)] )")


def printable(text: str) -> str:
    """Spell out line breaks, escape codes and undecodable bytes."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def as_terminal(table: Table) -> str:
    table = _escaped(table, str)
    grids = ["\n".join(_terminal_lines(part)) for part in narrow_parts(table)]
    notes = (textwrap.fill(note, PAGE_WIDTH, subsequent_indent=GUTTER) for note in table.notes)
    return "\n\n".join([textwrap.fill(table.title, PAGE_WIDTH), *grids, "\n".join(notes)])


def as_markdown(table: Table) -> str:
    blocks = [f"**{_markdown_text(printable(table.title).strip())}**"]
    blocks += map(markdown_grid, narrow_parts(table))
    texts = (_markdown_text(printable(note)) for note in table.notes)
    notes = ("- " + MARKDOWN_LIST.sub(r"\1\\\2", text.lstrip()) for text in texts)
    return "\n\n".join([*blocks, "\n".join(notes)])


def markdown_grid(table: Table) -> str:
    """Lay out a table's header and rows alone, however wide they are."""
    table = _escaped(table, _markdown_text)
    rule = ["---" if i < table.text_columns else "---:" for i in range(len(table.header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (table.header, rule, *table.rows))


def as_latex(table: Table) -> str:
    """Lay a table out as a float for the booktabs package, with its caption and notes."""
    title, *notes = (latex_text(printable(text)) for text in (table.title, *table.notes))
    lines = [
        r"\begin{table}",
        r"\centering\scriptsize\setlength{\tabcolsep}{2pt}",
        rf"\caption{{{title}}}",
        *(rf"{_tabular(part)}\par\medskip" for part in narrow_parts(table)),
    ]
    return "\n".join([*lines, r"\raggedright", *(rf"{note}\par" for note in notes), r"\end{table}"])


def as_tabular(table: Table) -> str:
    """Lay a table out as a bare booktabs tabular. Its title and notes become comments."""
    comments = [f"% {printable(text)}" for text in (table.title, *table.notes)]
    return "\n".join([*comments, _tabular(table)] if table.rows else comments)


def narrow_parts(table: Table) -> list[Table]:
    """Split a table into parts that fit the page. Each part begins with the first column."""
    widths, pages = _widths(table), [[0]]
    for column in range(1, len(widths)):
        if sum(widths[i] + len(GUTTER) for i in pages[-1]) + widths[column] > PAGE_WIDTH:
            pages.append([0])
        pages[-1].append(column)
    return [
        Table(
            table.title,
            [table.header[i] for i in page],
            [[row[i] for i in page] for row in table.rows],
            text_columns=sum(i < table.text_columns for i in page),
        )
        for page in pages
        if table.rows
    ]


def _markdown_text(text: str) -> str:
    return MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)


def _tabular(table: Table) -> str:
    def cell(text: str) -> str:
        escaped = latex_text(printable(text))
        return rf"\bfseries {escaped}" if isinstance(text, Best) else escaped

    alignment = ("l" * table.text_columns).ljust(len(table.header), "r")
    header, *rows = (" & ".join(map(cell, row)) + r" \\" for row in (table.header, *table.rows))
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _escaped(table: Table, escape: Callable[[str], str]) -> Table:
    def each(texts: Sequence[str]) -> list[str]:
        return [escape(printable(text)) for text in texts]

    title, rows = escape(printable(table.title)), [each(row) for row in table.rows]
    return Table(title, each(table.header), rows, each(table.notes), table.text_columns)


def _wrapped(text: str, width: int, **options: Any) -> list[str]:
    return textwrap.wrap(text, width, break_on_hyphens=False, **options)


def _widths(table: Table) -> list[int]:
    """Return each column's width. A long heading wraps between its words."""
    columns = (
        [*_wrapped(heading, WIDEST_HEADING, break_long_words=False), *cells]
        for heading, *cells in zip(table.header, *table.rows, strict=True)
    )
    return [min(max(map(len, texts)), WIDEST_CELL) for texts in columns]


def _terminal_lines(table: Table) -> list[str]:
    """Wrap each cell to its column's width, and rule off the header."""
    widths = _widths(table)
    lines: list[Sequence[str]] = []
    for row in table.header, ["-" * width for width in widths], *table.rows:
        lines += zip_longest(*map(_wrapped, row, widths), fillvalue="")
    return aligned(lines, left=range(table.text_columns))
