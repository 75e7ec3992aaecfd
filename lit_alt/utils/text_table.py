"""The one layout of a table in plain text."""

from collections.abc import Container, Sequence

GUTTER = "  "


def aligned(rows: Sequence[Sequence[object]], left: Container[int] = (0,)) -> list[str]:
    """Return a line for each row. The columns in `left` are aligned left, and the others right.

    Example:
        >>> aligned([["split", "images"], ["train", 500]])
        ['split  images', 'train     500']
    """
    texts = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]

    def padded(column: int, text: str) -> str:
        return text.ljust(widths[column]) if column in left else text.rjust(widths[column])

    return [GUTTER.join(padded(i, text) for i, text in enumerate(row)).rstrip() for row in texts]
