"""Scores each recorded measure by how well it orders a folder's runs by their gap."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lit_alt.errors import InputError
from lit_alt.keys import GAP, TRAINING_ERROR, describe
from lit_alt.runs.gaps import with_gaps
from lit_alt.runs.identity import digest
from lit_alt.runs.names import data_name, label
from lit_alt.runs.stored import StoredRun
from lit_alt.study.factors import SIZES, factors_of, size_in
from lit_alt.study.groups import Study
from lit_alt.study.meaning import meaning_of, used_settings
from lit_alt.study.row_names import telling_apart
from lit_alt.study.same_images import own_root
from lit_alt.study.selection import with_every_setting
from lit_alt.utils.grouping import partition
from lit_alt.utils.rank_scores import RunGrid, kendall_tau
from lit_alt.utils.statistics import CONFIDENCE, FEWEST_RANKED, without_float_noise

LOW_TRAINING_ERROR = 0.05
# The random measures are fewer on a large grid, where each costs more.
SHUFFLES, FEWEST_SHUFFLES, PAIRS_SHUFFLED = 400, 40, 4_000_000
TOO_FEW = (
    f"A ranking needs {FEWEST_RANKED} finished runs on one data set, with gaps that differ. "
    "For runs that trained with the bound terms off, the measure command records the gap."
)


class Score(NamedTuple):
    """How one measure does. A score that the runs cannot give is None.

    Attributes:
        obstacle: Why the grid of its runs gives no granulated τ, or no information.
        best_setting: For a measure, the score of the best single setting on the same runs.
    """

    name: str
    runs: int
    tau: float | None = None
    granulated_tau: float | None = None
    information: float | None = None
    interval: tuple[float, float] | None = None
    obstacle: str = ""
    reads_labels: bool = False
    best_setting: "Score | None" = None


class Ranking(NamedTuple):
    """The measures' scores on one data set, best first, beside what needs no measure at all.

    Attributes:
        random_mean: The mean scores of random measures.
        random_limit: The scores that only a few of them exceed, with either sign.
        best_setting: The score of the setting that alone has the largest τ, if any varies.
        training_fit: The score of the training accuracy, if that varies. The gap contains it.
        within_size: The same mean and limit, of measures that order the runs by their number of
            training images, m, and at random within equal m. Empty if m does not vary.
        results: Each run's result. It has each of its measures under the name of the score.
        varied: The settings in which the runs differ.
        left_out: The number of runs that are unfinished, or have no gap.
    """

    name: str
    scores: list[Score]
    random_mean: Score
    random_limit: Score
    best_setting: Score | None
    training_fit: Score | None
    within_size: tuple[Score, ...]
    results: list[dict[str, Any]]
    varied: list[str]
    left_out: int

    @property
    def baselines(self) -> list[Score]:
        known = [self.best_setting, self.training_fit, *self.within_size]
        return [*filter(None, known), self.random_mean, self.random_limit]

    @property
    def tau_to_beat(self) -> float:
        """The τ that a measure must exceed to do better than every baseline."""
        return max(score.tau or 0.0 for score in self.baselines)

    @property
    def training_errors(self) -> list[float]:
        return [result[TRAINING_ERROR] for result in self.results]

    @property
    def underfitted(self) -> int:
        """The number of runs whose small gap may only show that they have not learnt."""
        return sum(error > LOW_TRAINING_ERROR for error in self.training_errors)


def rank_measures(study: Study) -> list[Ranking]:
    """Return a ranking for each data set on which enough of the study's runs recorded a gap."""
    groups = [group for each in study.comparisons for group in each.groups]
    all_runs = [run for group in groups for run in group.trials + group.missing]
    rankings = []
    for planned in partition(all_runs, lambda run: (data_name(run.settings), own_root(run))):
        runs = [run for run in planned if GAP in with_gaps(run.result)]
        if len(runs) >= FEWEST_RANKED and len(set(_column(runs, GAP))) > 1:
            name, root = data_name(runs[0].settings), own_root(runs[0])
            title = f"{name} ({Path(root).name})" if root else name
            rankings.append(rank_runs(title, runs, left_out=len(planned) - len(runs)))
    return rankings


def require_rankings(study: Study) -> list[Ranking]:
    """Rank the measures over every setting, chosen or not. Refuse a study with too few runs."""
    if not (rankings := rank_measures(with_every_setting(study))):
        raise InputError(TOO_FEW)
    return rankings


def rank_runs(name: str, runs: Sequence[StoredRun], left_out: int = 0) -> Ranking:
    """Score the measures of runs that all have a gap. Each meaning of a key is scored apart."""
    whole, scores = _Scorer(runs), []
    results = {id(run): with_gaps(run.result) for run in runs}
    for key in sorted({key for run in runs for key in run.result if describe(key).is_ranked}):
        for measure, have in _by_meaning(runs, key).items():
            scorer = whole if len(have) == len(runs) else _Scorer(have)
            score = scorer.score(measure, _column(have, key))
            reads_labels = describe(key).reads == "held-out labels"
            scores.append(score._replace(reads_labels=reads_labels, best_setting=scorer.best))
            for run in have:
                results[id(run)][measure] = results[id(run)].pop(key)
    scores.sort(key=lambda score: np.inf if score.tau is None else -score.tau)
    random_mean, random_limit = whole.chance("random", np.zeros(len(runs)))
    sizes = whole.oriented(_sizes(runs))
    fit = whole.score("training accuracy", [-error for error in _column(runs, TRAINING_ERROR)])
    return Ranking(
        name=name,
        scores=scores,
        random_mean=random_mean,
        random_limit=random_limit,
        best_setting=whole.best,
        training_fit=None if fit.tau is None else fit,
        within_size=whole.chance("random within equal m", sizes) if sizes.any() else (),
        results=list(results.values()),
        varied=[factor.name for factor in whole.factors],
        left_out=left_out,
    )


class _Scorer:
    """Scores measures against the gaps of some runs."""

    def __init__(self, runs: Sequence[StoredRun]) -> None:
        self.gap = _column(runs, GAP)
        self.factors = factors_of([used_settings(run) for run in runs])
        self.grid, self.obstacle = None, ""
        levels = [[factor.levels[run] for factor in self.factors] for run in range(len(runs))]
        try:
            self.grid = RunGrid(self.gap, levels)
            self.grid.information(self.gap)
        except InputError as error:
            self.obstacle = str(error)
        self.best = self._best_setting()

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

    def oriented(self, values: Sequence[float]) -> Any:
        """Number the distinct values from 0, in whichever direction goes with the gap."""
        ranks = np.unique(values, return_inverse=True)[1]
        tau = self.score("", ranks).tau or 0.0
        return ranks if tau >= 0 else ranks.max() - ranks

    def chance(self, name: str, ranks: Any) -> tuple[Score, Score]:
        """Score measures that follow these whole numbers, and order equal ones at random.

        Returns their mean scores, and the scores that only a few of them exceed with either sign.
        """
        runs, generator = len(self.gap), np.random.default_rng(0)
        shuffles = int(np.clip(PAIRS_SHUFFLED / runs**2, FEWEST_SHUFFLES, SHUFFLES))
        drawn = [
            self.score("", runs * ranks + generator.permutation(runs)) for _ in range(shuffles)
        ]
        means: dict[str, Any] = {}
        limits: dict[str, Any] = {}
        for field in "tau", "granulated_tau", "information":
            values = [getattr(score, field) for score in drawn]
            if None not in values:
                means[field] = float(np.mean(values))
                limits[field] = float(np.quantile(np.abs(values), CONFIDENCE))
        return (
            Score(f"{name}: mean", runs, obstacle=self.obstacle, **means),
            Score(f"{name}: {CONFIDENCE:.0%} limit", runs, obstacle=self.obstacle, **limits),
        )

    def _best_setting(self) -> Score | None:
        scores = [
            self.score(f"best single setting: {factor.name}", self.oriented(values))
            for factor in self.factors
            if (values := factor.as_measure(self.gap))
        ]
        scored = [score for score in scores if score.tau is not None]
        return max(scored, key=lambda score: score.tau or 0.0, default=None)


def _by_meaning(runs: Sequence[StoredRun], key: str) -> dict[str, list[StoredRun]]:
    """Split the runs that have a key by what it means, and name each part."""
    have = [run for run in runs if key in run.result]
    parts = partition(have, lambda run: digest(meaning_of(run, key)))
    differing = telling_apart(meaning_of(part[0], key) for part in parts)
    return {label(key, differing(meaning_of(part[0], key))): part for part in parts}


def _sizes(runs: Sequence[StoredRun]) -> list[int]:
    """Number the runs by how many labelled images they trained on, from the fewest."""
    sizes = [
        (run.result["sizes"]["labelled"], *(size_in(run.settings, key) for key in SIZES))
        for run in runs
    ]
    ascending = sorted(set(sizes))
    return [ascending.index(size) for size in sizes]


def _column(runs: Sequence[StoredRun], key: str) -> list[float]:
    return [without_float_noise(with_gaps(run.result)[key]) for run in runs]
