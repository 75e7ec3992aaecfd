"""Tells runs on different images apart, though a seed draws each run's subsets."""

from collections import defaultdict
from collections.abc import Sequence

from lit_alt.config.settings import keys_that_draw
from lit_alt.runs.identity import digest
from lit_alt.runs.names import DATA_SETS
from lit_alt.runs.stored import StoredRun


def identify_images(runs: Sequence[StoredRun]) -> list[str]:
    """Name the images of finished runs with the same settings. The same data gets one name."""
    by_source = all(map(_has_source, runs))
    names = [_seedless_name(run, by_source) for run in runs]
    checksums = defaultdict(set)
    for name, run in zip(names, runs, strict=True):
        checksums[name, split_seed(run)].add(digest(run.result["checksums"]))
    # If one seed drew different images twice, nothing says which data the other seeds had.
    mixed = {name for (name, _), found in checksums.items() if len(found) > 1}
    return [
        digest(run.result["checksums"]) if name in mixed else name
        for name, run in zip(names, runs, strict=True)
    ]


def split_seed(run: StoredRun) -> int:
    """Return the seed that drew a run's subsets, validation split and label noise."""
    return run.settings.get("data.split_seed", run.seed)


def is_fully_checked(run: StoredRun) -> bool:
    return _has_source(run) or _fixed_checksums(run) == run.result["checksums"]


def own_root(run: StoredRun) -> str | None:
    """Return the folder of a user's own images, or None for a built-in data set."""
    return None if run.settings["data.class_path"] in DATA_SETS else run.data_root


def _seedless_name(run: StoredRun, by_source: bool) -> str:
    evidence = [_fixed_checksums(run), run.result["sizes"]]
    if by_source:
        evidence.append(run.result["source"])
    elif evidence[0] != run.result["checksums"]:
        evidence.append(own_root(run))
    return digest(evidence)


def _is_ours(run: StoredRun) -> bool:
    """Whether the DataModule is lit_alt's. Another may split by the seed with no key to show."""
    return run.settings["data.class_path"].startswith("lit_alt.")


def _has_source(run: StoredRun) -> bool:
    return _is_ours(run) and "source" in run.result


def _fixed_checksums(run: StoredRun) -> dict[str, str]:
    """The checksums of the splits that are the same for every seed of the run's experiment."""
    if "data.split_seed" in run.settings:
        return run.result["checksums"]
    return {
        split: checksum
        for split, checksum in run.result["checksums"].items()
        if (_is_ours(run) or split == "test")
        and not any(run.settings.get(key) for key in keys_that_draw(split))
    }
