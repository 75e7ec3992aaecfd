"""The figures and sentences with which a run's report opens."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from lit_alt.keys import GAP, KEYS, TEST_ERROR, TRAINING_ERROR, describe
from lit_alt.reporting.pages.words import counted
from lit_alt.runs.gaps import label_noise, with_gaps
from lit_alt.runs.identity import flatten
from lit_alt.runs.validity import (
    CERTIFIED,
    is_vacuous,
    other_population,
    population,
    status_of,
)

# No other bound on the error is lower: not the one through Theorem 1, nor any on the ramp loss.
ERROR_BOUND = "bound/zero_one/direct"


class Tile(NamedTuple):
    """A number that is shown large, under its name and above what it is of."""

    name: str
    value: str
    detail: str


def tiles_of(result: Mapping[str, Any]) -> list[Tile]:
    """Return a finished run's test error, and its gap and certified bound if it has them."""
    result = with_gaps(result)
    images = counted(result["test/count"], "image")
    tiles = [Tile("Test error", f"{result[TEST_ERROR]:.2%}", f"on {images}")]
    if GAP in result:
        train = result[TRAINING_ERROR]
        heldout = "held-out under the same label noise" if label_noise(result) else "held-out"
        detail = f"{train + result[GAP]:.2%} {heldout}, {train:.2%} in training"
        tiles.append(Tile("Gap", f"{100 * result[GAP]:z.2f}", f"points: {detail}"))
    if _is_certified(result) and not other_population(result):
        detail = f"with {confidence_of(result)} confidence"
        tiles.append(Tile("True error", f"≤ {result[ERROR_BOUND]:.2%}", detail))
    return tiles


def bound_sentence(result: Mapping[str, Any]) -> str:
    """Say what is certified of the error, and on which images."""
    if ERROR_BOUND not in result:
        return "No bounds were measured."
    if not _is_certified(result):
        return "No bound on the true error is certified."
    images = other_population(result) or population(result)
    return (
        f"With {confidence_of(result)} confidence, the true error is at most "
        f"{result[ERROR_BOUND]:.2%}, on {images}. That is the {describe(ERROR_BOUND).short_label}."
    )


def vacuous_sentence(result: Mapping[str, Any]) -> str:
    names = [describe(key).label for key in KEYS if is_vacuous(key, result)]
    if not names:
        return "No bound is vacuous."
    return f"Vacuous, as no less than the largest loss: {'; '.join(names)}."


def confidence_of(result: Mapping[str, Any]) -> str:
    """Write the bounds' confidence. An unfinished run's config.yaml may have lost its δ."""
    delta = dict(flatten(result["config"])).get("bounds.delta")
    return f"{100 * (1 - delta):.10g}%" if isinstance(delta, float) else "1 − δ"


def _is_certified(result: Mapping[str, Any]) -> bool:
    return ERROR_BOUND in result and status_of(ERROR_BOUND, result) == CERTIFIED
