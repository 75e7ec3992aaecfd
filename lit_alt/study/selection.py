"""Chooses what the tables and figures of a folder show: the rows, their names and the metric."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from lit_alt.errors import InputError, did_you_mean
from lit_alt.keys import HELDOUT_ERROR, TEST_ERROR
from lit_alt.runs.stored import StoredRun
from lit_alt.study.findings import numbers_of, values_by_seed
from lit_alt.study.groups import Group, Study, read_study
from lit_alt.study.meaning import CLASS_ERROR, class_names
from lit_alt.utils.grouping import partition


def select(
    folder: Path,
    metric: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    only: Sequence[str] = (),
) -> Study:
    """Read a folder's runs as `table` and `report` show them.

    Where validation error can choose among a method's settings, only the chosen one stays a row.
    So no table or figure can show the test error of the others, unless `metric` asks for it.

    Args:
        folder: A run's folder, or any folder that holds runs.
        metric: The recorded keys to show for every setting, in place of the test error.
        by: Settings that make rows and not separate comparisons.
        labels: New names for rows and comparisons, or for the parts between their commas.
        only: Keeps the comparisons whose names have all of these parts.
    """
    asked = _listed("metric", metric)
    first, *further = asked or [TEST_ERROR]
    sections = [key.strip() for keys in _listed("by", by) for key in keys.split(",")]
    study = read_study(folder, sections, tuning=not asked, metric=first)
    runs = [run for each in study.comparisons for run in each.trials]
    for key in asked:
        _add_named_class(runs, key)
        if runs:
            check_recorded("--metric", key, study)
    labels = labels or {}
    names = [each.name for each in study.comparisons]
    _check_names("--only", only, names)
    rows = [n for each in study.comparisons for g in each.groups for n in (g.name, g.family)]
    _check_names("--label", list(labels), rows + names)
    comparisons = [
        replace(
            each,
            name=_renamed(each.name, labels),
            groups=[_relabelled(group, labels) for group in _chosen(each.groups)],
            metric=first,
            further_metrics=tuple(further),
        )
        for each in study.comparisons
        if set(only) <= _parts(each.name)
    ]
    if only and not comparisons:
        raise InputError(f"No comparison has all of {', '.join(only)} in its name.")
    if labels and any(len({g.family for g in c.groups}) < len(c.groups) for c in comparisons):
        raise InputError("--label gives two rows of one table the same name. Tell them apart.")
    return replace(study, comparisons=comparisons)


def with_every_setting(study: Study) -> Study:
    """Bring back the settings that tuning did not choose, for uses that show no test error."""
    comparisons = [
        replace(
            each, groups=[one for group in each.groups for one in (group, *group.candidates[1:])]
        )
        for each in study.comparisons
    ]
    return replace(study, comparisons=comparisons)


def check_recorded(flag: str, key: str, study: Study | None, known: Sequence[str] = ()) -> None:
    """Require a key that is `known`, or for which some run has a number."""
    runs = [run for each in study.comparisons for run in each.trials] if study else []
    keys = {*known, *(name for run in runs for name in numbers_of(run.result))}
    if key not in keys:
        advice = did_you_mean(key, sorted(keys), otherwise="A run's result.json lists the keys.")
        raise InputError(f"{flag} {key} is not a recorded key. {advice}")


def _listed(name: str, given: str | Sequence[str] | None) -> list[str]:
    """Return an argument that may be one key or several as a list, with each key once."""
    keys = [given] if isinstance(given, str) else given or []
    if not (isinstance(keys, Sequence) and all(isinstance(key, str) for key in keys)):
        raise InputError(f"{name} must be a key or a list of keys, not {given!r:.80}.")
    return list(dict.fromkeys(keys))


def _add_named_class(runs: Sequence[StoredRun], key: str) -> None:
    """For a key such as test/class_error/dog, give each run its error on the class of that name.

    A whole number is always a class's number, even where the classes' names are numbers.
    """
    match = CLASS_ERROR.fullmatch(key)
    if not match or match["which"].isdecimal():
        return
    prefix, name = match.groups()
    known = list(dict.fromkeys(each for run in runs for each in class_names(run)))
    if runs and name not in known:
        advice = did_you_mean(name, known, prefix, otherwise="result.json lists the classes.")
        raise InputError(f"--metric {key}: no class is called {name}. {advice}")
    for run in runs:
        if name in class_names(run):
            numbered = f"{prefix}{class_names(run).index(name)}"
            if numbered in run.result:
                run.result[key] = run.result[numbered]


def _chosen(groups: list[Group]) -> Iterator[Group]:
    """Keep the setting of each family that has the lowest validation error."""
    for family in partition(groups, lambda group: group.family):
        if len(family) == 1:
            yield family[0]
        elif any(values_by_seed(group, HELDOUT_ERROR) for group in family):
            yield _best_of(family)
        else:
            yield from (replace(group, family=group.name) for group in family)


def _best_of(family: list[Group]) -> Group:
    """Return the setting with the lowest validation error, with all of them as its candidates.

    The seed draws the validation split, so settings are ranked on the seeds that they all share,
    if there are any. A candidate holds only those runs.
    """
    errors = [values_by_seed(group, HELDOUT_ERROR) for group in family]
    shared = set.intersection(*(set(by_seed) for by_seed in errors if by_seed))
    candidates, means = [], []
    for group, by_seed in zip(family, errors, strict=True):
        seeds = shared.intersection(by_seed) if shared else set(by_seed)
        candidates.append(replace(group, trials=[run for run in group.trials if run.seed in seeds]))
        means.append(round(fmean(by_seed[seed] for seed in seeds), 12) if seeds else math.inf)
    order = sorted(range(len(family)), key=lambda index: means[index])
    return replace(family[order[0]], candidates=[candidates[index] for index in order])


def _relabelled(group: Group, labels: Mapping[str, str]) -> Group:
    return replace(
        group,
        name=_renamed(group.name, labels),
        family=labels.get(group.name) or _renamed(group.family, labels),
        candidates=[_relabelled(candidate, labels) for candidate in group.candidates],
    )


def _renamed(name: str, labels: Mapping[str, str]) -> str:
    parts = (labels.get(part, part) for part in name.split(", "))
    return labels.get(name) or ", ".join(filter(None, parts)) or name


def _parts(name: str) -> set[str]:
    return {name, *name.split(", ")}


def _check_names(flag: str, given: Sequence[str], names: Sequence[str]) -> None:
    parts = sorted({part for name in names for part in _parts(name)})
    for name in given:
        if name not in parts:
            advice = did_you_mean(name, parts, otherwise="Copy it from the table.")
            raise InputError(f"{flag} {name} is no name in the table, or part of one. {advice}")
