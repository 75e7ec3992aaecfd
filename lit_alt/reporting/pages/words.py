"""Small pieces of the pages' wording."""

from typing import Any

from lit_alt.runs.names import label


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 seed" and "1,200 images"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def stated(key: str, value: Any) -> str:
    """Write a setting as the names of rows do, as in "weight=0.3"."""
    return label("", {key: value}).removeprefix(", ")
