"""Sorts runs into comparisons, and those into groups: the seeds of one experiment."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mode
from typing import TypeVar

from lit_alt.runs.identity import (
    METHOD,
    Settings,
    differing,
    digest,
    method_part,
    shared_part,
)
from lit_alt.runs.names import METHODS, data_name, label, method_name
from lit_alt.runs.same_images import identify_images, own_root
from lit_alt.runs.stored import StoredRun, find_runs

Item = TypeVar("Item")
# A run, and all that it must share with the runs that it is compared with.
Placed = tuple[StoredRun, Settings]


@dataclass(frozen=True)
class Group:
    """Runs that differ only in their seed. A seed is in `trials` or `missing`, and once."""

    name: str
    settings: Settings
    trials: list[StoredRun]
    missing: list[StoredRun]
    repeats: list[StoredRun]


@dataclass(frozen=True)
class Comparison:
    """Groups that differ only in their method."""

    name: str
    groups: list[Group]

    @property
    def trials(self) -> list[StoredRun]:
        return [run for group in self.groups for run in group.trials]


@dataclass(frozen=True)
class Study:
    """All that a folder holds. Of the `unknown` runs, not even the settings can be read."""

    name: str
    comparisons: list[Comparison]
    unknown: list[StoredRun]


def read_study(root: Path) -> Study:
    runs = find_runs(root)
    placed = _place([run for run in runs if run.config])
    comparisons = [
        _comparison(members, [peer for peer in placed if _same_data_set(peer, members[0])])
        for members in _partition(placed, lambda member: digest(member[1]))
    ]
    return Study(root.resolve().name, comparisons, [run for run in runs if not run.config])


def _place(runs: Sequence[StoredRun]) -> list[Placed]:
    """Adds to the settings what only a result shows: the images, and a schedule cut short."""
    placed = []
    for alike in _partition(runs, lambda run: digest(shared_part(run.settings))):
        outcomes = _outcomes(alike)
        roots = {images: own_root(run) for run, (images, _) in zip(alike, outcomes, strict=True)}
        for run, (images, stopped_early) in zip(alike, outcomes, strict=True):
            name = f"{Path(root).name} {images[:6]}" if (root := roots[images]) else images
            found = {"images": len(roots) > 1 and name, "stopped_early": stopped_early}
            placed.append((run, shared_part(run.settings) | {k: v for k, v in found.items() if v}))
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


def _comparison(members: list[Placed], peers: list[Placed]) -> Comparison:
    shared = members[0][1]
    methods = _distinct(method_part(run.settings) for run, _ in peers)
    groups = [
        _group(runs, methods)
        for runs in _partition((run for run, _ in members), lambda run: digest(run.settings))
    ]
    name = label(data_name(shared), differing(shared, _distinct(other for _, other in peers)))
    return Comparison(name, sorted(groups, key=_row_order))


def _group(runs: list[StoredRun], methods: list[Settings]) -> Group:
    own = method_part(runs[0].settings)
    namesakes = [method for method in methods if method_name(method) == method_name(own)]
    trials, missing, repeats = [], [], []
    for same_seed in _partition(sorted(runs, key=lambda run: run.seed), lambda run: run.seed):
        if finished := [run for run in same_seed if run.result]:
            trials.append(finished[0])
            repeats += finished[1:]
        else:
            missing.append(same_seed[0])
    name = label(method_name(own), differing(own, namesakes))
    return Group(name, runs[0].settings, trials, missing, repeats)


def _row_order(group: Group) -> tuple[int, str]:
    path = group.settings[f"{METHOD}.class_path"]
    return [*METHODS, path].index(path), method_name(group.settings)


def _same_data_set(first: Placed, second: Placed) -> bool:
    return data_name(first[1]) == data_name(second[1])


def _distinct(settings: Iterable[Settings]) -> list[Settings]:
    return [same[0] for same in _partition(settings, digest)]


def _partition(items: Iterable[Item], key: Callable[[Item], object]) -> list[list[Item]]:
    """In the order of first appearance."""
    parts = defaultdict(list)
    for item in items:
        parts[key(item)].append(item)
    return list(parts.values())
