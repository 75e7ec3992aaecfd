"""Scores each recorded measure by how well it orders a folder's runs by their gap."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lit_alt.errors import InputError
from lit_alt.keys import GAP, TRAINING_ERROR, describe, with_gaps
from lit_alt.runs.identity import digest, is_under
from lit_alt.runs.names import data_name
from lit_alt.runs.stored import StoredRun
from lit_alt.study.groups import Study
from lit_alt.study.same_images import own_root
from lit_alt.utils.rank_scores import RunGrid, kendall_tau
from lit_alt.utils.statistics import CONFIDENCE, FEWEST_RANKED, without_float_noise

LOW_TRAINING_ERROR = 0.05
CLASS_SECTIONS = "model.regularizer", "model.backbone", "model.optimizer"
# The random measures are fewer on a large grid, where each costs more.
SHUFFLES, FEWEST_SHUFFLES, PAIRS_SHUFFLED = 400, 40, 4_000_000
TOO_FEW = (
    f"A ranking needs {FEWEST_RANKED} finished runs on one data set, with gaps that differ. "
    "For runs that trained with the bound terms off, the measure command records the gap."
)


class Score(NamedTuple):
    """How one measure does. A score that the runs cannot give is None.

    `obstacle` says why the grid of these runs gives no granulated τ, or no information.
    """

    name: str
    runs: int
    tau: float | None = None
    granulated_tau: float | None = None
    information: float | None = None
    interval: tuple[float, float] | None = None
    obstacle: str = ""
    reads_labels: bool = False


class Ranking(NamedTuple):
    """The scores on one data set, best first, beside those of random measures.

    `varied` names the settings in which the runs differ. `left_out` counts the runs with no gap.
    """

    name: str
    scores: list[Score]
    random_mean: Score
    random_limit: Score
    results: list[dict[str, Any]]
    varied: list[str]
    left_out: int

    @property
    def baselines(self) -> list[Score]:
        return [self.random_mean, self.random_limit]

    @property
    def training_errors(self) -> list[float]:
        return [result[TRAINING_ERROR] for result in self.results]

    @property
    def underfitted(self) -> int:
        """The number of runs whose small gap may only show that they have not learnt."""
        return sum(error > LOW_TRAINING_ERROR for error in self.training_errors)


def rank_measures(study: Study) -> list[Ranking]:
    """Return a ranking for each data set on which enough of the study's runs recorded a gap."""
    by_data = defaultdict(list)
    for comparison in study.comparisons:
        for group in comparison.groups:
            for run in group.trials + group.missing:
                by_data[data_name(run.settings), own_root(run)].append(run)
    rankings = []
    for (name, root), planned in by_data.items():
        runs = [run for run in planned if GAP in with_gaps(run.result)]
        if len(runs) >= FEWEST_RANKED and len(set(_column(runs, GAP))) > 1:
            title = f"{name} ({Path(root).name})" if root else name
            rankings.append(_rank(title, runs, len(planned) - len(runs)))
    return rankings


def _rank(name: str, runs: list[StoredRun], left_out: int) -> Ranking:
    whole, scores = _Scorer(runs), []
    for key in sorted({key for run in runs for key in run.result if describe(key).is_ranked}):
        have = [run for run in runs if key in run.result]
        scorer = whole if len(have) == len(runs) else _Scorer(have)
        score = scorer.score(key, _column(have, key))
        scores.append(score._replace(reads_labels=describe(key).reads == "held-out labels"))
    scores.sort(key=lambda score: np.inf if score.tau is None else -score.tau)
    results = [with_gaps(run.result) for run in runs]
    return Ranking(name, scores, *whole.chance(), results, list(_factors(runs)), left_out)


class _Scorer:
    """Scores measures against the gaps of some runs."""

    def __init__(self, runs: Sequence[StoredRun]) -> None:
        self.gap, self.grid, self.obstacle = _column(runs, GAP), None, ""
        factors = np.reshape(list(_factors(runs).values()), (-1, len(runs))).T
        try:
            self.grid = RunGrid(self.gap, factors)
            self.grid.information(self.gap)
        except InputError as error:
            self.obstacle = str(error)

    def score(self, name: str, values: Any) -> Score:
        score = Score(name, len(values), obstacle=self.obstacle)
        if len(values) < FEWEST_RANKED or not (found := kendall_tau(values, self.gap)):
            return score
        tau, low, high = found
        return score._replace(
            tau=tau,
            interval=(low, high),
            granulated_tau=self.grid.granulated_tau(values) if self.grid else None,
            information=self.grid.information(values) if self.grid and not self.obstacle else None,
        )

    def chance(self) -> tuple[Score, Score]:
        """Return the mean scores of random measures, and those that few exceed with either sign."""
        runs, generator = len(self.gap), np.random.default_rng(0)
        shuffles = int(np.clip(PAIRS_SHUFFLED / runs**2, FEWEST_SHUFFLES, SHUFFLES))
        random = [self.score("", generator.permutation(runs)) for _ in range(shuffles)]
        means: dict[str, Any] = {}
        limits: dict[str, Any] = {}
        for field in "tau", "granulated_tau", "information":
            values = [getattr(score, field) for score in random]
            if None not in values:
                means[field] = float(np.mean(values))
                limits[field] = float(np.quantile(np.abs(values), CONFIDENCE))
        return (
            Score("random: mean", runs, obstacle=self.obstacle, **means),
            Score(f"random: {CONFIDENCE:.0%} limit", runs, obstacle=self.obstacle, **limits),
        )


def _column(runs: Sequence[StoredRun], key: str) -> list[float]:
    return [without_float_noise(with_gaps(run.result)[key]) for run in runs]


def _factors(runs: Sequence[StoredRun]) -> dict[str, list[int]]:
    """Return each setting that varies, with a number for each run's value of it.

    Where the class varies, it counts as one setting with its arguments. So do settings that always
    change together. Those under `bounds` change no network, and do not count.
    """
    keys = list(dict.fromkeys(key for run in runs for key in run.settings))
    settings = {key: [key] for key in keys if not is_under(key, ("bounds",))}
    for section in CLASS_SECTIONS:
        if len({run.settings.get(f"{section}.class_path") for run in runs}) > 1:
            own = [key for key in keys if is_under(key, (section,))]
            settings = {key: v for key, v in settings.items() if key not in own} | {section: own}
    names = defaultdict(list)
    for name, own in settings.items():
        values = [digest([run.settings.get(key) for key in own]) for run in runs]
        if len(set(values)) > 1:
            names[tuple(map(values.index, values))].append(name)
    return {" with ".join(together): list(column) for column, together in names.items()}
