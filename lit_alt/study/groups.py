"""Sorts runs into comparisons, and each comparison into groups: the seeds of one experiment."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mode
from typing import Any, NamedTuple, TypeVar

from lit_alt.config.settings import SETTINGS, is_optional, setting
from lit_alt.errors import InputError, did_you_mean
from lit_alt.keys import HELDOUT_ERROR, TEST_ERROR
from lit_alt.runs.identity import (
    METHOD,
    Settings,
    digest,
    is_under,
    method_part,
    shared_part,
)
from lit_alt.runs.names import METHODS, data_name, label, method_name
from lit_alt.runs.stored import StoredRun, find_runs
from lit_alt.study.row_names import telling_apart
from lit_alt.study.same_images import identify_images, own_root

Item = TypeVar("Item")


@dataclass(frozen=True)
class Group:
    """Runs that differ only in their seed. Each seed is in `trials` or in `missing`, and once.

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
    """Groups that are compared by `metric`, as the rows of one table."""

    name: str
    groups: list[Group]
    metric: str = TEST_ERROR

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


def read_study(root: Path, by: Sequence[str] = (), tuning: bool = False) -> Study:
    """Read the runs under a folder. Runs that differ only in method and seed are one comparison.

    Args:
        root: A run's folder, or any folder that holds runs.
        by: Further settings, or sections of them, that make rows and not comparisons.
        tuning: Whether tunable settings do so too, for runs that have a validation split.
    """
    runs = find_runs(root)
    placed = _place([run for run in runs if run.config])
    by = _checked_sections(by, placed)
    members = _sort(placed, by, tuning)
    comparisons = []
    for same_data in partition(members, lambda member: data_name(member.run.settings)):
        comparisons += _comparisons(same_data, by)
    return Study(root.resolve().name, comparisons, [run for run in runs if not run.config])


def has_validation(run: StoredRun) -> bool:
    """Whether a finished run has an error on held-out images that are not its test images."""
    return HELDOUT_ERROR in run.result and bool(run.result["sizes"].get("val"))


def partition(items: Iterable[Item], key: Callable[[Item], object]) -> list[list[Item]]:
    """Split the items by their key, in the order of first appearance."""
    parts = defaultdict(list)
    for item in items:
        parts[key(item)].append(item)
    return list(parts.values())


def _place(runs: Sequence[StoredRun]) -> list[tuple[StoredRun, Settings]]:
    """Give each run its shared settings, with what only results show: images, an early stop."""
    placed = []
    for alike in partition(runs, lambda run: digest(shared_part(run.settings))):
        outcomes = _outcomes(alike)
        roots = {images: own_root(run) for run, (images, _) in zip(alike, outcomes, strict=True)}
        for run, (images, stopped_early) in zip(alike, outcomes, strict=True):
            settings = shared_part(run.settings)
            if len(roots) > 1:
                root = roots[images]
                settings["images"] = f"{Path(root).name} {images[:6]}" if root else images
            if stopped_early:
                settings["stopped_early"] = True
            placed.append((run, settings))
    return placed


def _outcomes(runs: Sequence[StoredRun]) -> list[tuple[str, bool]]:
    """Each run's images, and whether it stopped early.

    An unfinished run joins the commonest group of finished runs on the same data.
    """
    finished = [run for run in runs if run.result]
    known = {
        id(run): (images, run.result["stopped_early"])
        for run, images in zip(finished, identify_images(finished), strict=True)
    }

    def usual(root: str | None) -> tuple[str, bool]:
        alike = [known[id(run)] for run in finished if own_root(run) == root]
        return mode(alike or [(digest(root), False)])

    return [known.get(id(run)) or usual(own_root(run)) for run in runs]


def _checked_sections(
    by: Sequence[str], placed: list[tuple[StoredRun, Settings]]
) -> tuple[str, ...]:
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


def _sort(
    placed: list[tuple[StoredRun, Settings]], by: tuple[str, ...], tuning: bool
) -> list[_Member]:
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
    is_number = type(value) is float or (type(value) is int and key.startswith("model.optimizer."))
    return setting(key).recipe or (key.startswith("model.") and is_number)


def _fixed(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if not _is_tunable(key, value)}


def _comparisons(members: list[_Member], by: Sequence[str]) -> list[Comparison]:
    """Sort the runs on one data set into comparisons, each named by how it differs."""
    methods = partition((member.run.settings for member in members), method_name)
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
        name = label(data_name(first.run.settings), own)
        comparisons.append(Comparison(name, _groups(part, of_method, by)))
    return comparisons


def _groups(
    members: list[_Member], of_method: dict[str, Callable[[Settings], Settings]], by: Sequence[str]
) -> list[Group]:
    of_row, groups = telling_apart(member.row for member in members), []
    for alike in partition(members, lambda member: digest([member.run.settings, member.row])):
        first, method = alike[0], method_name(alike[0].run.settings)
        row = of_row(first.row)
        name = label(method, of_method[method](method_part(first.run.settings)) | row)
        untuned = {k: v for k, v in row.items() if k in by or not _is_tunable(k, v)}
        family = label(method, untuned) if first.is_tuned else name
        runs = [member.run for member in alike]
        groups.append(Group(name, family, first.run.settings, *_by_seed(runs)))
    return sorted(groups, key=_row_order)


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
