"""Scores each recorded measure by how well it orders a folder's runs by their gap."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lit_alt.errors import InputError
from lit_alt.keys import GAP, with_gaps
from lit_alt.reporting.tables import NOTHING, Table
from lit_alt.runs.identity import digest, is_under
from lit_alt.runs.names import data_name
from lit_alt.runs.stored import StoredRun
from lit_alt.study.groups import Study
from lit_alt.study.same_images import own_root
from lit_alt.utils.rank_scores import RunGrid, kendall_tau
from lit_alt.utils.statistics import CONFIDENCE, FEWEST_RANKED, without_float_noise

# The bound terms that are ranked beside the measures, and whether each reads held-out labels.
TERMS = {
    "bound/ramp/discrepancy": True,
    "variation/cutout/total": True,
    "variation/shift/total": True,
    "eq4/proxy": True,
    "head/variation": False,
    "rademacher/head": False,
    "rademacher/head_gap": False,
    "rademacher/log10_spectral": False,
    "rademacher/log10_spectral_gap": False,
}
TRAINING_ERROR = "bound/zero_one/train"
LOW_TRAINING_ERROR = 0.05
CLASS_SECTIONS = "model.regularizer", "model.backbone", "model.optimizer"
# The random measures are fewer on a large grid, where each costs more.
SHUFFLES, FEWEST_SHUFFLES, PAIRS_SHUFFLED = 400, 40, 4_000_000
TOO_FEW = (
    f"A ranking needs {FEWEST_RANKED} finished runs on one data set, with gaps that differ. "
    "For runs that trained with the bound terms off, the measure command records the gap."
)


class Score(NamedTuple):
    """How one measure does. A score that the runs cannot give is None."""

    name: str
    runs: int
    tau: float | None
    granulated_tau: float | None
    information: float | None
    interval: tuple[float, float] | None = None


class Ranking(NamedTuple):
    """The scores on one data set, best first, beside those of random measures."""

    name: str
    scores: list[Score]
    random_mean: Score
    random_limit: Score
    results: list[dict[str, Any]]
    notes: list[str]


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


def ranking_table(ranking: Ranking) -> Table:
    def signed(value: float | None) -> str:
        return NOTHING if value is None else f"{value:+z.2f}"

    rows = [
        [
            score.name + " †" * TERMS.get(score.name, False),
            str(score.runs),
            signed(score.tau),
            " to ".join(map(signed, score.interval)) if score.interval else NOTHING,
            signed(score.granulated_tau),
            NOTHING if score.information is None else f"{score.information:.3f}",
        ]
        for score in (*ranking.scores, ranking.random_mean, ranking.random_limit)
    ]
    header = ["Measure", "Runs", "Kendall's tau", f"{CONFIDENCE:.0%} interval"]
    notes = [
        "The gap is the held-out error minus the training error. Above 0, a larger measure goes "
        "with a larger gap. Granulated tau compares only runs that differ in one setting. CMI is "
        "the conditional mutual information, which is nearly blind to the sign.",
        f"The last row is what only {1 - CONFIDENCE:.0%} of random measures exceed, in either "
        "direction. Neither it nor the intervals allow for the number of measures tried.",
        "† Reads held-out labels. The terms under bound/ are computed from the same outputs as "
        "the gap, so their scores are no evidence.",
    ]
    title = f"{ranking.name}: how well each measure ranks the gap"
    return Table(title, [*header, "Granulated tau", "CMI"], rows, ranking.notes + notes)


def ranking_records(ranking: Ranking) -> Iterator[dict[str, Any]]:
    """Yield a row of the tidy CSV table for each score of each measure, and for each note."""
    for score in *ranking.scores, ranking.random_mean, ranking.random_limit:
        row = {"setting": ranking.name, "against": score.name, "n": score.runs}
        row["note"] = "reads held-out labels" * TERMS.get(score.name, False)
        ends = dict(zip(("low", "high"), score.interval or (), strict=False))
        yield row | {"quantity": "kendall_tau", "value": score.tau} | ends
        yield row | {"quantity": "granulated_tau", "value": score.granulated_tau}
        yield row | {"quantity": "conditional_mutual_information", "value": score.information}
    for note in ranking.notes:
        yield {"setting": ranking.name, "quantity": "note", "note": note}


def _rank(name: str, runs: list[StoredRun], left_out: int) -> Ranking:
    errors, factors = np.array(_column(runs, TRAINING_ERROR)), _factors(runs)
    notes = [
        f"The {len(runs)} runs differ in {', '.join(factors) or 'their seeds alone'}. "
        f"Their training errors run from {errors.min():.1%} to {errors.max():.1%}."
    ]
    if underfitted := int((errors > LOW_TRAINING_ERROR).sum()):
        notes.append(
            f"The training error is above {LOW_TRAINING_ERROR:.0%} in {underfitted} of the runs, "
            "and there a small gap may only show underfitting."
        )
    if left_out:
        notes.append(f"Runs left out, as unfinished or with no recorded gap: {left_out}.")

    whole = _Scorer(runs)
    shuffles = int(np.clip(PAIRS_SHUFFLED / len(runs) ** 2, FEWEST_SHUFFLES, SHUFFLES))
    generator = np.random.default_rng(0)
    random = [whole.score("", generator.permutation(len(runs))) for _ in range(shuffles)]
    columns: list[Any] = [*zip(*(score[2:5] for score in random), strict=True)]
    mean: list[Any] = [None if None in c else float(np.mean(c)) for c in columns]
    limit: list[Any] = [
        None if None in c else float(np.quantile(np.abs(c), CONFIDENCE)) for c in columns
    ]
    notes += whole.refusals

    scores = []
    for key in sorted({key for run in runs for key in run.result}):
        if key.startswith("measure/") or key in TERMS:
            have = [run for run in runs if key in run.result]
            scorer = whole if len(have) == len(runs) else _Scorer(have)
            scores.append(scorer.score(key, _column(have, key)))
            if scores[-1].tau is None:
                notes.append(f"{key} has no tau: it is constant, or too few runs recorded it.")
            elif scorer is not whole:
                lack = f"{key} is scored on the {len(have)} runs that recorded it."
                notes.append(" ".join([lack, *scorer.refusals]))
    return Ranking(
        name,
        sorted(scores, key=lambda score: np.inf if score.tau is None else -score.tau),
        Score("random: mean", len(runs), *mean),
        Score(f"random: {CONFIDENCE:.0%} limit", len(runs), *limit),
        [with_gaps(run.result) for run in runs],
        notes,
    )


class _Scorer:
    """Scores measures on some runs, and keeps a sentence for each score that they cannot give."""

    def __init__(self, runs: Sequence[StoredRun]) -> None:
        self.gap, self.refusals = _column(runs, GAP), list[str]()
        self.grid, self.has_information = None, False
        try:
            self.grid = RunGrid(self.gap, np.reshape([*_factors(runs).values()], (-1, len(runs))).T)
            self.grid.information(self.gap)
            self.has_information = True
        except InputError as error:
            lost = "CMI is" if self.grid else "Granulated tau and CMI are"
            self.refusals.append(f"{lost} left out. {error}")

    def score(self, name: str, values: Any) -> Score:
        tau = kendall_tau(values, self.gap) if len(values) >= FEWEST_RANKED else None
        if tau is None or self.grid is None:
            return Score(name, len(values), tau and tau[0], None, None, tau and tau[1:])
        information = self.grid.information(values) if self.has_information else None
        granulated = self.grid.granulated_tau(values)
        return Score(name, len(values), tau[0], granulated, information, tau[1:])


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
