"""From a sweep file to its runs, checked against what their folders already hold."""

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product
from typing import Any, TypeVar

from tqdm import tqdm

from lit_alt.callbacks.checkpoint_io import read_checkpoint
from lit_alt.cli.sweep_file import SweepFile
from lit_alt.cli.sweep_run import PlannedFit
from lit_alt.errors import InputError
from lit_alt.reporting.settings import flatten
from lit_alt.sweep.plan import Run, SweepFolder

log = logging.getLogger(__name__)

Item = TypeVar("Item")


class Plan:
    """Seed by seed, so that a sweep that is cut short has begun every row of its table."""

    def __init__(self, file: SweepFile, out: SweepFolder) -> None:
        self.out = out
        self.runs: list[Run] = []
        self._fits: dict[str, PlannedFit] = {}
        for seed, experiment in _with_bar(product(file.seeds, file.experiments), "Checking"):
            with _checking(experiment.name, quietly=seed != file.seeds[0]):
                fit = PlannedFit(file.fit_arguments(experiment, seed))
            self._add(Run(experiment.folder_name(seed), experiment.name, seed, fit.settings), fit)
        self._rows = {run.experiment: self._fits[run.folder] for run in self.runs}
        self.check_stored_runs()
        self.unfinished = [run for run in self.runs if not out.of(run).is_finished()]

    def check_stored_runs(self) -> None:
        """No run that has begun may differ from the plan, nor from the other seeds of its row."""
        for run in {run.folder: run for run in (*self.out.listed_runs(), *self.runs)}.values():
            fit = self._fits.get(run.folder) or self._rows.get(run.experiment)
            if not fit or not (stored := self._stored_settings(run)):
                continue
            changes = fit.changes_from(stored)
            if (seed := stored["seed_everything"]) != run.seed:
                changes = f"  seed_everything: {seed} in the run, {run.seed} now"
            if changes:
                raise InputError(
                    f"{self.out.of(run).path} holds a different experiment:\n{changes}\n"
                    "Undo these changes, delete that folder, or give another --out."
                )

    def rehearse(self) -> dict[str, float]:
        """The operations in one run of each experiment."""
        operations = {}
        for name, fit in _with_bar(self._rows.items(), "Trying a step"):
            with _checking(name):
                operations[name] = fit.rehearse()
        return operations

    def prepare_data(self) -> None:
        for run in {repr(run.config["data"]): run for run in self.unfinished}.values():
            self._fits[run.folder].prepared_data()

    def as_recorded(self) -> list[Run]:
        """The runs, a finished one with its result's settings: it may have run elsewhere."""
        recorded, differing, checked = [], set(), set()
        for run in self.runs:
            if self.out.of(run).is_finished():
                result = self.out.of(run).read_result()
                then, now = dict(flatten(result["config"])), dict(flatten(run.config))
                differing |= {key for key in then.keys() & now if then[key] != now[key]}
                images = repr((run.config["data"], run.seed, result.get("checksums")))
                if then.get("data.root") != now.get("data.root") and images not in checked:
                    with _checking(run.folder, quietly=True):
                        data = self._fits[run.folder].prepared_data()
                        data.check_same_images(result["checksums"])
                    checked.add(images)
                run = replace(run, config=result["config"])
            recorded.append(run)
        if differing:
            log.warning(f"Finished runs are kept that had another {', '.join(sorted(differing))}.")
        return recorded

    def _add(self, run: Run, fit: PlannedFit) -> None:
        # As when a grid varies something that one method doesn't use. It would count twice.
        twin = next((other for other in self.runs if repr(other.config) == repr(run.config)), None)
        if twin is None:
            self.runs.append(run)
            self._fits[run.folder] = fit
        elif run.seed == self.runs[0].seed:
            log.warning(f"{run.experiment} is left out: it has the settings of {twin.experiment}.")

    def _stored_settings(self, run: Run) -> dict[str, Any] | None:
        folder = self.out.of(run)
        if folder.is_finished():
            return folder.read_result()["config"]
        if folder.checkpoint.exists():
            with suppress(InputError):  # A damaged one fails its own run, and not the sweep.
                return read_checkpoint(folder.checkpoint, tensors=False)["config"]
        return None


def _with_bar(items: Iterable[Item], title: str) -> Iterable[Item]:
    return tqdm(list(items), desc=title, leave=False, disable=None)


@contextmanager
def _checking(name: str, quietly: bool = False) -> Iterator[None]:
    """Says whose fault an error is. Lightning's warnings are about this machine, not the run's."""
    logging.disable(logging.WARNING if quietly else logging.NOTSET)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    finally:
        logging.disable(logging.NOTSET)
