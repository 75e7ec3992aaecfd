"""The nearest valid name to a mistyped one."""

import difflib
from collections.abc import Iterable

MOST_CHOICES_LISTED = 12


def did_you_mean(
    name: str, choices: Iterable[str], prefix: str = "", otherwise: str = "See --help."
) -> str:
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7)
    if nearest := nearest or [
        choice for choice in by_lower_case if choice.startswith(name.lower())
    ]:
        return f"Did you mean {prefix}{by_lower_case[nearest[0]]}?"
    if 0 < len(by_lower_case) <= MOST_CHOICES_LISTED:
        return f"Choose from: {', '.join(by_lower_case.values())}."
    return otherwise
