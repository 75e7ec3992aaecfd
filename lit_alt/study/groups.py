"""Sorts runs into comparisons, and each comparison into groups: the seeds of one experiment."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from lit_alt.config.settings import SETTINGS, is_optional, setting
from lit_alt.errors import InputError, did_you_mean
from lit_alt.keys import HELDOUT_ERROR, TEST_ERROR
from lit_alt.runs.identity import (
    METHOD,
    OPTIMIZER,
    Settings,
    digest,
    is_under,
    method_part,
)
from lit_alt.runs.names import METHODS, data_name, label, method_name
from lit_alt.runs.stored import StoredRun, find_runs
from lit_alt.study.conditions import Placed, with_conditions
from lit_alt.study.meaning import used_settings
from lit_alt.study.row_names import telling_apart, value_of
from lit_alt.utils.grouping import partition

# A comparison's name has this setting whenever it is set: it says which classifier was measured.
TEST_VIEWS = "model.test_views"


@dataclass(frozen=True)
class Group:
    """Runs that differ only in their seed. Each seed is once in `trials` or in `missing`.

    `family` is the name without the settings that validation error chooses. If it chose this
    group from several, `candidates` holds them all, with the best first.
    """

    name: str
    family: str
    settings: Settings
    trials: list[StoredRun]
    missing: list[StoredRun]
    repeats: list[StoredRun]
    candidates: list["Group"] = field(default_factory=list)


@dataclass(frozen=True)
class Comparison:
    """Groups that are compared by `metric`, and any further ones, as the rows of one table."""

    name: str
    groups: list[Group]
    metric: str = TEST_ERROR
    further_metrics: tuple[str, ...] = ()

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.metric, *self.further_metrics

    @property
    def trials(self) -> list[StoredRun]:
        return [run for group in self.groups for run in group.trials]


@dataclass(frozen=True)
class Study:
    """All that a folder holds. Of the `unknown` runs, not even the settings can be read."""

    name: str
    comparisons: list[Comparison]
    unknown: list[StoredRun]


class _Member(NamedTuple):
    """A run, with the settings that choose its table and those that choose its row."""

    run: StoredRun
    comparison: Settings
    row: Settings
    is_tuned: bool

    @property
    def settings(self) -> Settings:
        return used_settings(self.run)


def read_study(
    root: Path, by: Sequence[str] = (), tuning: bool = False, metric: str = TEST_ERROR
) -> Study:
    """Read the runs under a folder. Runs that differ only in method and seed are one comparison.

    Args:
        root: A run's folder, or any folder that holds runs.
        by: Further settings, or sections of them, that make rows and not comparisons.
        tuning: Whether tunable settings do so too, for runs that have a validation split.
        metric: The key to compare. Runs that recorded it under other facts are kept apart.
    """
    runs = find_runs(root)
    placed = with_conditions([run for run in runs if run.config], metric)
    by = _checked_sections(by, placed)
    comparisons = []
    for same_data in partition(_sort(placed, by, tuning), lambda member: _subject(member.run)):
        comparisons += _comparisons(same_data, by)
    return Study(root.resolve().name, comparisons, [run for run in runs if not run.config])


def has_validation(run: StoredRun) -> bool:
    """Whether a finished run has an error on held-out images that are not its test images."""
    return HELDOUT_ERROR in run.result and bool(run.result["sizes"].get("val"))


def _checked_sections(by: Sequence[str], placed: list[Placed]) -> tuple[str, ...]:
    sections = tuple(key.replace(".init_args", "").removesuffix(".class_path") for key in by)
    keys = {
        *filter(is_optional, SETTINGS),
        *(key for run, shared in placed for key in (*run.settings, *shared)),
    }
    for section in sections:
        if not any(is_under(key, (section,)) for key in keys):
            known = {key.removesuffix(".class_path") for key in keys}
            ends = sorted(key for key in known if key.endswith(f".{section}"))
            advice = did_you_mean(next(iter(ends), section), known, otherwise="See config.yaml.")
            raise InputError(f"--by {section} is no setting that can set runs apart. {advice}")
    return sections


def _sort(placed: list[Placed], by: tuple[str, ...], tuning: bool) -> list[_Member]:
    def split(run: StoredRun, shared: Settings, is_tuned: bool) -> _Member:
        row = {
            k: v for k, v in shared.items() if is_under(k, by) or (is_tuned and _is_tunable(k, v))
        }
        return _Member(run, {k: v for k, v in shared.items() if k not in row}, row, is_tuned)

    members = [split(run, shared, tuning) for run, shared in placed]
    validated = {digest(member.comparison) for member in members if has_validation(member.run)}
    return [
        member if digest(member.comparison) in validated else split(run, shared, False)
        for member, (run, shared) in zip(members, placed, strict=True)
    ]


def _is_tunable(key: str, value: Any) -> bool:
    """Whether a setting is a rate, a strength or a part of the recipe. A depth is not."""
    is_number = type(value) is float or (type(value) is int and is_under(key, (OPTIMIZER,)))
    return setting(key).recipe or (key.startswith("model.") and is_number)


def _fixed(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if not _is_tunable(key, value)}


def _subject(run: StoredRun) -> str:
    """The start of a comparison's name. Runs with different subjects never share a table."""
    name = data_name(run.settings)
    return f"{name}, trained elsewhere" if run.result.get("trained_elsewhere") else name


def _comparisons(members: list[_Member], by: Sequence[str]) -> list[Comparison]:
    """Sort the runs of one subject into comparisons, each named by how it differs."""
    methods = partition((member.settings for member in members), method_name)
    of_method = {method_name(same[0]): telling_apart(map(method_part, same)) for same in methods}
    parts = partition(members, lambda member: digest(member.comparison))
    of_any = telling_apart(_fixed(part[0].comparison) for part in parts)
    of_untuned = telling_apart(part[0].comparison for part in parts if not part[0].is_tuned)
    comparisons = []
    for part in parts:
        first = part[0]
        own = of_any(_fixed(first.comparison))
        if not first.is_tuned:
            own = of_untuned(first.comparison) | own
        if TEST_VIEWS in first.comparison:
            own[TEST_VIEWS] = first.comparison[TEST_VIEWS]
        name = label(_subject(first.run), own)
        comparisons.append(Comparison(name, _groups(part, of_method, by)))
    return comparisons


def _groups(
    members: list[_Member], of_method: dict[str, Callable[[Settings], Settings]], by: Sequence[str]
) -> list[Group]:
    of_row, groups = telling_apart(member.row for member in members), []
    for alike in partition(members, lambda member: digest([member.settings, member.row])):
        first, method = alike[0], method_name(alike[0].settings)
        arguments, row = of_method[method](method_part(first.settings)), of_row(first.row)
        family = name = label(method, arguments | row)
        if first.is_tuned:
            # Validation error chooses among a method's arguments, but not among its origins.
            untuned = {k: v for k, v in arguments.items() if k in by or k in first.run.origins}
            untuned |= {k: v for k, v in row.items() if k in by or not _is_tunable(k, v)}
            family = label(method, untuned)
        runs = [member.run for member in alike]
        groups.append(Group(name, family, first.settings, *_by_seed(runs)))
    for key in reversed(by):
        groups = _sorted_by_value(groups, key)
    return sorted(groups, key=_row_order)


def _sorted_by_value(groups: list[Group], key: str) -> list[Group]:
    """Order groups by a setting: numbers first and ascending, then other values as they came."""

    def place(same: list[Group]) -> float:
        value = value_of(same[0].settings, key)
        return value if isinstance(value, int | float) else math.inf

    by_value = partition(groups, lambda group: digest(value_of(group.settings, key)))
    return [group for same in sorted(by_value, key=place) for group in same]


def _by_seed(runs: list[StoredRun]) -> tuple[list[StoredRun], list[StoredRun], list[StoredRun]]:
    """Split a group's runs into its trials, its missing seeds and its repeats."""
    trials, missing, repeats = [], [], []
    for same_seed in partition(sorted(runs, key=lambda run: run.seed), lambda run: run.seed):
        if finished := [run for run in same_seed if run.result]:
            trials.append(finished[0])
            repeats += finished[1:]
        else:
            missing.append(same_seed[0])
    return trials, missing, repeats


def _row_order(group: Group) -> tuple[int, str]:
    """The built-in methods in their own order, and then the others by name."""
    path = group.settings[f"{METHOD}.class_path"]
    place = list(METHODS).index(path) if path in METHODS else len(METHODS)
    return place, method_name(group.settings)
