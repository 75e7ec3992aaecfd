"""Finds what sets runs apart beside their settings, such as their images or an early stop."""

from collections.abc import Sequence
from pathlib import Path
from statistics import mode

from lit_alt.runs.identity import Settings, digest, shared_part
from lit_alt.runs.stored import StoredRun
from lit_alt.study.meaning import facts_of, used_settings
from lit_alt.study.same_images import identify_images, own_root
from lit_alt.utils.grouping import partition

# A run, and all that a fair comparison with it holds fixed.
Placed = tuple[StoredRun, Settings]


def with_conditions(runs: Sequence[StoredRun], metric: str) -> list[Placed]:
    """Pair each run with its shared settings, its images and whether it stopped early."""
    placed, usual_of_all = [], _usual_facts(runs, metric)
    for alike in partition(runs, lambda run: digest(shared_part(used_settings(run)))):
        outcomes = _outcomes(alike)
        roots = {images: own_root(run) for run, (images, _) in zip(alike, outcomes, strict=True)}
        usual_facts = _usual_facts(alike, metric) or usual_of_all
        for run, (images, stopped_early) in zip(alike, outcomes, strict=True):
            conditions = shared_part(used_settings(run))
            if len(roots) > 1:
                root = roots[images]
                conditions["images"] = f"{Path(root).name} {images[:6]}" if root else images
            if stopped_early:
                conditions["stopped_early"] = True
            conditions |= facts_of(run, metric) if metric in run.result else usual_facts
            placed.append((run, conditions))
    return placed


def _usual_facts(runs: Sequence[StoredRun], metric: str) -> Settings:
    """The commonest facts of the metric. A run that lacks the metric joins those that have them."""
    found = [facts_of(run, metric) for run in runs if metric in run.result]
    return max(partition(found, digest), key=len)[0] if found else {}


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
