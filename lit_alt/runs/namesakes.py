"""Tells apart runs with the same settings, but other code, starting weights or corrections.

What differs becomes a further setting of the runs, so that no table pools them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import mode
from typing import TYPE_CHECKING

from lit_alt.runs.identity import METHOD, experiment_settings, flatten
from lit_alt.runs.migrations import METHOD_CORRECTIONS, predates_corrections
from lit_alt.runs.origins import are_different, common_names, read_harmless_edits

if TYPE_CHECKING:
    from lit_alt.runs.stored import StoredRun

Labels = list[str | None]


def tell_namesakes_apart(runs: Sequence["StoredRun"]) -> None:
    """Fill in `origins` for the runs that need them to be told from others."""
    runs = [run for run in runs if run.config]
    finished = [run for run in runs if run.result]
    names = common_names(pair for run in finished for pair in read_harmless_edits(run.folder))
    for key in sorted({key for run in finished for key in run.result.get("origins", {})}):
        part = key.rpartition(".")[0]
        for peers in _peers(runs, part, f"{part}.class_path"):
            recorded = (run.result.get("origins", {}).get(key) for run in peers)
            hashes = [names.get(value, value) for value in recorded]
            if any(are_different(*pair) for pair in combinations(set(filter(None, hashes)), 2)):
                _label(peers, key, [value and value.partition(":")[2] for value in hashes])
    for peers in _peers(runs, "data.class_path", "data.root"):
        _label_corrections(peers, "data.corrections", of_method=False)
    for peers in _peers(runs, f"{METHOD}.class_path"):
        _label_corrections(peers, f"{METHOD}.corrections", of_method=True)


def _peers(runs: Sequence["StoredRun"], *keys: str) -> Iterator[list["StoredRun"]]:
    """Yield the sets of runs that agree in these settings."""
    alike = defaultdict(list)
    for run in runs:
        flat = dict(flatten(run.config))
        alike[repr([flat.get(key) for key in keys])].append(run)
    yield from alike.values()


def _label_corrections(peers: list["StoredRun"], key: str, of_method: bool) -> None:
    """Label runs that a correction changed, if they lie beside runs from before it."""
    if not any(run.result and predates_corrections(run.result) for run in peers):
        return
    labels: Labels = []
    for run in peers:
        applied = run.result.get("corrections", [])
        names = [name for name in applied if (name in METHOD_CORRECTIONS) == of_method]
        labels.append("+".join(names) or None)
    _label(peers, key, labels)


def _label(peers: list["StoredRun"], key: str, labels: Labels) -> None:
    """Label each finished run. An unfinished one gets its experiment's commonest label."""
    known = defaultdict(list)
    for run, label in zip(peers, labels, strict=True):
        if run.result:
            known[repr(experiment_settings(run.config))].append(label)
    for run, label in zip(peers, labels, strict=True):
        alike = known.get(repr(experiment_settings(run.config)), labels)
        if chosen := label if run.result else mode(alike):
            run.origins[key] = chosen
