"""How well each measure ranks the gap, as a table and as rows of the CSV table."""

from collections.abc import Iterator
from typing import Any

from lit_alt.reporting.cells import INTERVAL, NOTHING, signed, signed_interval
from lit_alt.reporting.table_notes import gap_note
from lit_alt.reporting.tables import Table
from lit_alt.study.ranking import LOW_TRAINING_ERROR, Ranking, Score
from lit_alt.utils.statistics import CONFIDENCE

HOW_TO_READ = [
    "Above 0, a larger measure goes with a larger gap. Granulated tau compares only runs that "
    "differ in one setting. CMI is the conditional mutual information, which is nearly blind to "
    "the sign.",
    f"A limit is what only {1 - CONFIDENCE:.0%} of random measures exceed, in either direction. "
    "Neither it nor the intervals allow for the number of measures tried.",
    "† Reads held-out labels. The terms under bound/ are computed from the same outputs as "
    "the gap, so their scores are no evidence.",
]


def ranking_table(ranking: Ranking) -> Table:
    header = ["Measure", "Runs", "Kendall's tau", INTERVAL, "Granulated tau", "CMI"]
    rows = [_row(score) for score in ranking.scores + ranking.baselines]
    title = f"{ranking.name}: how well each measure ranks the gap"
    return Table(title, header, rows, _notes(ranking) + HOW_TO_READ)


def ranking_records(ranking: Ranking) -> Iterator[dict[str, Any]]:
    """Yield a row of the tidy CSV table for each score of each measure, and for each note."""
    for score in ranking.scores + ranking.baselines:
        note = "reads held-out labels" if score.reads_labels else ""
        row = {"setting": ranking.name, "against": score.name, "n": score.runs, "note": note}
        low, high = score.interval or (None, None)
        yield row | {"quantity": "kendall_tau", "value": score.tau, "low": low, "high": high}
        yield row | {"quantity": "granulated_tau", "value": score.granulated_tau}
        yield row | {"quantity": "conditional_mutual_information", "value": score.information}
    for note in _notes(ranking):
        yield {"setting": ranking.name, "quantity": "note", "note": note}


def _row(score: Score) -> list[str]:
    return [
        f"{score.name} †" if score.reads_labels else score.name,
        str(score.runs),
        signed(score.tau),
        signed_interval(score.interval),
        signed(score.granulated_tau),
        NOTHING if score.information is None else f"{score.information:.3f}",
    ]


def _notes(ranking: Ranking) -> list[str]:
    """Say what the runs were, and why any score is missing."""
    errors, varied = ranking.training_errors, ", ".join(ranking.varied) or "their seeds alone"
    notes = [
        f"The {len(errors)} runs differ in {varied}. "
        f"Their training errors run from {min(errors):.1%} to {max(errors):.1%}."
    ]
    notes.append(gap_note(ranking.results))
    if ranking.best_setting:
        notes.append(
            "The best single setting is scored as a measure, in the order of its values that goes "
            "with the gap. A measure that does not beat it tells no more than the settings do."
        )
    if ranking.training_fit:
        notes.append("The training accuracy is part of the gap, so a measure must beat it too.")
    if ranking.within_size:
        notes.append(
            "Random within equal m: measures that know the number of labelled training images, m, "
            "and nothing else."
        )
    if ranking.underfitted:
        notes.append(
            f"The training error is above {LOW_TRAINING_ERROR:.0%} in {ranking.underfitted} of the "
            "runs, and there a small gap may only show underfitting."
        )
    if ranking.left_out:
        notes.append(f"Runs left out, as unfinished or with no recorded gap: {ranking.left_out}.")
    if ranking.random_mean.obstacle:
        notes.append(_left_out(ranking.random_mean))
    for score in sorted(ranking.scores, key=lambda score: score.name):
        if score.tau is None:
            notes.append(f"{score.name} has no tau: it is constant, or too few runs recorded it.")
        elif score.runs < len(errors):
            notes.append(_on_fewer_runs(score))
    return notes


def _on_fewer_runs(score: Score) -> str:
    sentences = [f"{score.name} is scored on the {score.runs} runs that recorded it."]
    if best := score.best_setting:
        sentences.append(f"On those, tau is {signed(best.tau)} for the {best.name}.")
    if score.obstacle:
        sentences.append(_left_out(score))
    return " ".join(sentences)


def _left_out(score: Score) -> str:
    lost = "Granulated tau and CMI are" if score.granulated_tau is None else "CMI is"
    return f"{lost} left out. {score.obstacle}"
