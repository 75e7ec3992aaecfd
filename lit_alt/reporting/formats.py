"""Lays tables out for a terminal, Markdown and LaTeX. A user's names stay text in each."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest

from lit_alt.reporting.tables import Table

PAGE_WIDTH = 100
WIDEST_CELL = 32
WIDEST_HEADING = 12
GUTTER = "  "
# Within a word, an underscore is not emphasis.
MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])")
LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After a row's end, LaTeX would read [ or * as an option.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "†": r"\dag{}",
        "Π": r"$\Pi$",
        "ρ": r"$\rho$",
    }
)


def printable(text: str) -> str:
    """With line breaks, escape codes and undecodable bytes spelled out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def as_terminal(table: Table) -> str:
    table = _escaped(table, str)
    blocks = [textwrap.fill(table.title, PAGE_WIDTH)]
    blocks += ["\n".join(_terminal_lines(table, columns)) for columns in _pages(table)]
    notes = (textwrap.fill(note, PAGE_WIDTH, subsequent_indent=GUTTER) for note in table.notes)
    return "\n\n".join([*blocks, "\n".join(notes)])


def as_markdown(table: Table) -> str:
    table = _escaped(table, lambda text: MARKDOWN_SPECIAL.sub(r"\\\g<0>", text))
    rule = ["---" if i < table.text_columns else "---:" for i in range(len(table.header))]
    grid = [f"| {' | '.join(row)} |" for row in (table.header, rule, *table.rows) if row]
    blocks = [f"**{table.title}**"], grid, [f"- {note}" for note in table.notes]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def as_latex(table: Table) -> str:
    """A float for the booktabs package."""
    pages, table = list(_pages(table)), _escaped(table, _latex_text)
    lines = [r"\begin{table}", r"\centering\scriptsize", rf"\caption{{{table.title}}}"]
    for columns in pages:
        alignment = "".join("l" if i < table.text_columns else "r" for i in columns)
        header, *rows = (
            " & ".join(row[i] for i in columns) + r" \\" for row in (table.header, *table.rows)
        )
        lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows]
        lines += [r"\bottomrule", r"\end{tabular}\par\medskip"]
    notes = [rf"{note}\par" for note in table.notes]
    return "\n".join([*lines, r"\raggedright", *notes, r"\end{table}"])


def _latex_text(text: str) -> str:
    return re.sub(r"(?<!\S)-(?=\d+\.\d)", "$-$", text.translate(LATEX_ESCAPES))


def _escaped(table: Table, escape: Callable[[str], str]) -> Table:
    def each(texts: Sequence[str]) -> list[str]:
        return [escape(printable(text)) for text in texts]

    (title,), rows = each([table.title]), [each(row) for row in table.rows]
    return Table(title, each(table.header), rows, each(table.notes), table.text_columns)


def _width(table: Table, column: int) -> int:
    """A long heading wraps between its words."""
    heading = textwrap.wrap(
        table.header[column], WIDEST_HEADING, break_long_words=False, break_on_hyphens=False
    )
    texts = [*heading, *(row[column] for row in table.rows)]
    return min(max(map(len, texts)), WIDEST_CELL)


def _pages(table: Table) -> Iterator[list[int]]:
    """The columns in sets that fit the page, each led by the first."""
    page = [0]
    for column in range(1, len(table.header)):
        if sum(_width(table, i) + len(GUTTER) for i in page) + _width(table, column) > PAGE_WIDTH:
            yield page
            page = [0]
        page.append(column)
    if table.header:
        yield page


def _terminal_lines(table: Table, columns: list[int]) -> Iterator[str]:
    widths = {column: _width(table, column) for column in columns}
    rule = ["-" * widths.get(column, 0) for column in range(len(table.header))]
    for row in table.header, rule, *table.rows:
        cells = (textwrap.wrap(row[i], widths[i], break_on_hyphens=False) for i in columns)
        for line in zip_longest(*cells, fillvalue=""):
            yield GUTTER.join(
                text.ljust(widths[i]) if i < table.text_columns else text.rjust(widths[i])
                for i, text in zip(columns, line, strict=True)
            ).rstrip()
