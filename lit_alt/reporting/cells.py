"""Writes the numbers of a study as the text of a table's cells."""

import math

from lit_alt.keys import describe, is_per_cent
from lit_alt.runs.identity import Settings
from lit_alt.runs.names import spelled
from lit_alt.runs.validity import NOT_CERTIFIED, VACUOUS
from lit_alt.study import findings
from lit_alt.study.groups import Group
from lit_alt.utils.statistics import CONFIDENCE, Difference, Summary

NOTHING = "-"
INTERVAL = f"{CONFIDENCE:.0%} interval"


class Best(str):
    """The best cell of its column, which a format may set in bold."""

    __slots__ = ()


def in_unit(value: float, key: str, sign: str = "", like: float | None = None) -> str:
    """Write a key's value in per cent, or else with the three significant digits of `like`."""
    if is_per_cent(key):
        return f"{100 * value:{sign}z.2f}"
    size = math.floor(math.log10(abs(value if like is None else like) or 1))
    return f"{value:{sign}z.{max(0, 2 - size)}f}" if abs(size) < 7 else f"{value:{sign}.2e}"


def with_unit(text: str, key: str) -> str:
    """Follow a heading with its key's unit, if it has one."""
    return f"{text} (%)" if is_per_cent(key) else text


def heading(key: str) -> str:
    """Name a key at the head of a column. A key that has no words keeps its spelling."""
    label = describe(key).label
    return label if label == key else label[0].upper() + label[1:]


def facts_text(facts: Settings) -> str:
    return ", ".join(f"{name}={spelled(value)}" for name, value in facts.items())


def with_facts(text: str, facts: Settings) -> str:
    """Follow a quantity's name with the facts that say what it is of."""
    return f"{text}, {facts_text(facts)}" if facts else text


def mean_and_sd(summary: Summary | None, key: str) -> str:
    if summary is None:
        return NOTHING
    numbers = (number for number in (summary.mean, summary.sd) if number is not None)
    return " ± ".join(in_unit(number, key, like=summary.mean) for number in numbers)


def interval_of(difference: Difference, key: str) -> str:
    if not difference.interval:
        return NOTHING
    widest = max(map(abs, difference.interval))
    return " to ".join(in_unit(end, key, "+", widest) for end in difference.interval)


def signed(correlation: float | None) -> str:
    return NOTHING if correlation is None else f"{correlation:+z.2f}"


def signed_interval(interval: tuple[float, float] | None) -> str:
    return " to ".join(map(signed, interval)) if interval else NOTHING


def with_count(text: str, count: int, expected: int) -> str:
    """Follow a number with how many runs it rests on, if they are fewer than expected."""
    return text if count == expected else f"{text} (n={count})"


def seed_count(group: Group) -> str:
    done = len(group.trials)
    return f"{done} of {done + len(group.missing)}" if group.missing else str(done)


def mean_cell(group: Group, key: str, of_planned: bool = False) -> str:
    """Write a group's mean, with its count if some finished (or planned) runs lack the key."""
    if not (summary := findings.summary_of(group, key)):
        return NOTHING if group.trials else "missing"
    expected = len(group.trials) + (len(group.missing) if of_planned else 0)
    return with_count(mean_and_sd(summary, key), summary.n, expected)


def cell_with_status(group: Group, key: str, of_planned: bool = False) -> str:
    """Write a group's mean, and say so if it is a bound that is vacuous or not certified."""
    text, status = mean_cell(group, key, of_planned), findings.status_in([group], key)
    is_doubtful = findings.summary_of(group, key) and status in (VACUOUS, NOT_CERTIFIED)
    return f"{text} ({status})" if is_doubtful else text


def column(groups: list[Group], key: str, of_planned: bool = False) -> list[str]:
    """Write each group's value. Mark the best one, and any that rounds to the same text."""

    def rounded(group: Group) -> str | None:
        summary = findings.summary_of(group, key)
        return in_unit(summary.mean, key) if summary else None

    cells = [cell_with_status(group, key, of_planned) for group in groups]
    ranked = findings.best_first(groups, key)
    if len(ranked) < 2:
        return cells
    best = rounded(ranked[0])
    return [
        Best(cell) if rounded(group) == best else cell
        for group, cell in zip(groups, cells, strict=True)
    ]
