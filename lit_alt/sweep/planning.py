"""Turns a sweep file into a list of `Config`s, and checks them against the sweep's folder."""

import logging
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from lit_alt.config.loading import Overrides, changes_from, override_pairs
from lit_alt.config.resolved import Config
from lit_alt.errors import InputError
from lit_alt.runs.default_folder import RUNS
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.identity import differences, digest, experiment_settings
from lit_alt.runs.manifest import Entry, SweepFolder
from lit_alt.runs.origins import Origins
from lit_alt.runs.validity import Record
from lit_alt.sweep.loader import RunLoader
from lit_alt.sweep.sweep_file import Source, SweepFile
from lit_alt.training.build import check_length, make_data, prepared
from lit_alt.training.process import contained
from lit_alt.training.same_run import check_same_origins, origins_of, stored_record

log = logging.getLogger(__name__)

Item = TypeVar("Item")


@dataclass(frozen=True)
class Sweep:
    """A sweep's runs. They are ordered by seed, so that an interrupted sweep has a result for
    every experiment. A run's `name` is that of its experiment, which its seeds share."""

    file: SweepFile
    out: SweepFolder
    runs: list[Config]

    @property
    def name(self) -> str:
        return self.file.path.stem if self.file.path else self.out.path.resolve().name

    def unfinished(self) -> list[Config]:
        return [run for run in self.runs if not run.folder.is_finished()]


def plan_sweep(
    source: Source,
    overrides: Overrides = None,
    out: str | Path | None = None,
    seeds: Sequence[int] | None = None,
) -> Sweep:
    """Load and check every run of a sweep. Nothing is written."""
    file = SweepFile(source, seeds, override_pairs(overrides))
    folder = SweepFolder(out or _default_folder(file))
    loader, runs, twins = RunLoader(), dict[str, Config](), dict[str, str]()
    log.info(f"Runs to check: {len(file.seeds) * len(file.experiments):,}")
    for seed, experiment in with_bar(product(file.seeds, file.experiments), "Checking"):
        with checking(experiment.name):
            run = loader.load(experiment, file.overrides(experiment, seed))
            _check_fits_a_sweep(run)
        run = replace(run, name=experiment.name, run_dir=folder.path / experiment.folder_name(seed))
        # A grid may vary something that one method does not use, and that run would count twice.
        twin = runs.setdefault(digest(experiment_settings(run.settings, "exact")), run)
        if twin is not run:
            twins[run.name] = twin.name
    unused = [key for key, used in loader.variables.items() if not used]
    for key in unused:
        log.warning(f"{key} has no effect: no experiment of this sweep uses it.")
    level = logging.INFO if loader.variables and not unused else logging.WARNING
    for name, other in twins.items():
        log.log(level, f"{name} is left out: it has the settings of {other}.")
    sweep = Sweep(file, folder, list(runs.values()))
    check_stored_runs(sweep)
    return sweep


def _default_folder(file: SweepFile) -> Path:
    if not file.path:
        raise InputError('A dict has no name for its folder. Give one, as in out="runs/my_sweep".')
    return RUNS / file.path.stem


def check_stored_runs(sweep: Sweep) -> None:
    """Require that each run that has begun, of any seed, has its experiment's settings and code."""
    by_name = {run.name: run for run in sweep.runs}
    expected = {
        sweep.out.path / entry.folder: (by_name[entry.experiment], entry.seed)
        for entry in sweep.out.read_manifest()[1]
        if entry.experiment in by_name
    }
    expected |= {run.folder.path: (run, run.seed) for run in sweep.runs}
    origins: dict[str, Origins] = {}  # Seeds share them, and a file of weights is slow to hash.
    for path, (run, seed) in expected.items():
        if not (record := _stored_run(RunFolder(path))):
            continue
        stored = record["config"]
        changes = changes_from(stored | {"seed_everything": run.seed}, run, "resume")
        if stored["seed_everything"] != seed:
            changes = f"  seed_everything: {stored['seed_everything']} in the run, {seed} now"
        if changes:
            raise InputError(
                f"{path} holds a different experiment:\n{changes}\n"
                "Undo these changes, delete that folder, or give another --out."
            )
        experiment = digest(experiment_settings(run.settings))
        if experiment not in origins:
            origins[experiment] = origins_of(run)
        check_same_origins(RunFolder(path), record, run, origins[experiment], flag="--out")


@contained()
def record_sweep(sweep: Sweep) -> None:
    """Write the manifest. A finished run keeps its result's settings: it may have run elsewhere."""
    entries, differing, checked = [], set[str](), set[str]()
    for run in sweep.runs:
        settings = run.settings
        if run.folder.is_finished():
            result = run.folder.read_result()
            changed = differences(result["config"], settings, "exact")
            differing |= changed.keys() & experiment_settings(result["config"], "exact").keys()
            images = digest([settings["data"], run.seed, result.get("checksums")])
            if "data.root" in changed and images not in checked:
                with checking(run.folder.path.name, quietly=True):
                    prepared(make_data(run, result)).check_same_images(result["checksums"])
                checked.add(images)
            settings = result["config"]
        entries.append(Entry(run.folder.path.name, run.name, run.seed, settings))
    if differing:
        log.warning(f"Finished runs are kept that had another {', '.join(sorted(differing))}.")
    sweep.out.add(sweep.name, entries)


def with_bar(items: Iterable[Item], title: str) -> Iterable[Item]:
    return tqdm(list(items), desc=title, leave=False, disable=None)


@contextmanager
def checking(name: str, quietly: bool = False) -> Iterator[None]:
    """Name the experiment in any error. Hide Lightning's warnings, which concern this machine."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING if quietly else before)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    finally:
        logging.disable(before)


def _check_fits_a_sweep(run: Config) -> None:
    check_length(run)
    devices = run["trainer.devices"]
    if not str(devices).isdecimal() or not int(devices):
        raise InputError(
            f"trainer.devices must be a count in a sweep, not {devices}. "
            "Choose GPUs with CUDA_VISIBLE_DEVICES."
        )
    if run["trainer.num_nodes"] != 1:
        raise InputError("A run of a sweep has one node. Leave out trainer.num_nodes.")
    if run["trainer.fast_dev_run"]:
        raise InputError("trainer.fast_dev_run leaves no result. Use --dry_run.")
    if '"__main__.' in run.as_json:
        raise InputError(
            "Each run of a sweep has its own process, which cannot import a class from your "
            "script or notebook. Move the class to a module."
        )


def _stored_run(folder: RunFolder) -> Record | None:
    try:
        return stored_record(folder)
    except InputError:
        if folder.is_finished():
            raise
        return None  # A damaged checkpoint fails its own run, and not the sweep.
