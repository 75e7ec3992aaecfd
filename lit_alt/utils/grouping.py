"""Splits a list by a key."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")


def partition(items: Iterable[Item], key: Callable[[Item], object]) -> list[list[Item]]:
    """Split the items by their key, in the order of first appearance."""
    parts = defaultdict(list)
    for item in items:
        parts[key(item)].append(item)
    return list(parts.values())
