"""The plain sentences, made from the numbers, with which a report opens."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any

from lit_alt.keys import GAP, LOSSES, describe, is_per_cent
from lit_alt.reporting.cells import INTERVAL, in_unit, interval_of
from lit_alt.runs.gaps import with_gaps
from lit_alt.runs.validity import CERTIFIED, broken_conditions, is_vacuous, status_of
from lit_alt.study import findings
from lit_alt.study.groups import Comparison, Group, Study
from lit_alt.utils.statistics import Difference, difference

ROUTES = {"direct": "from the held-out images alone", "certified": "through Theorem 1"}


def about_run(result: Mapping[str, Any]) -> list[str]:
    """Say what a finished run's gap is, which bound is the tightest, and which are vacuous."""
    result = with_gaps(result)
    if GAP not in result:
        return ["No bounds were measured."]
    train, heldout = result["bound/zero_one/train"], result["bound/zero_one/heldout"]
    sentences = [
        f"The error is {train:.2%} on the training images and {heldout:.2%} on the held-out "
        f"images, a gap of {100 * result[GAP]:z.2f} percentage points."
    ]
    bounds = {
        key: (name, route)
        for loss, name in LOSSES.items()
        for term, route in ROUTES.items()
        if (key := f"bound/{loss}/{term}") in result
    }
    # The ramp loss is never below the 0-1 loss, so its bounds are bounds on the error too.
    valid = [key for key in bounds if is_per_cent(key) and status_of(key, result) == CERTIFIED]
    if not bounds:  # `measure` has added only the gap.
        return [*sentences, "No bounds were measured."]
    if valid:
        key = min(valid, key=result.__getitem__)
        sentences.append(
            f"The tightest certified bound on the true error is {result[key]:.2%}, "
            f"for the {' '.join(bounds[key])}."
        )
    else:
        sentences.append("No bound on the true error is certified.")
    names = {key: f"the {' '.join(words)}" for key, words in bounds.items()}
    names |= {"eq4/proxy": "Equation 4", "rademacher/head_gap": "the last layer's Rademacher bound"}
    names["rademacher/log10_spectral_gap"] = "the spectral bound"
    if vacuous := [name for key, name in names.items() if is_vacuous(key, result)]:
        sentences.append(f"Vacuous, as no less than the largest loss: {'; '.join(vacuous)}.")
    elif not broken_conditions(result):
        sentences.append("No bound is vacuous.")
    return sentences


def about_study(study: Study, of_each: bool) -> list[str]:
    """Return a paragraph on each comparison, or else one on them all."""
    comparisons = study.comparisons
    if of_each:
        several = len(comparisons) > 1
        return [f"{c.name}: " * several + " ".join(about_comparison(c)) for c in comparisons]
    rankings = [(each, ranked) for each in comparisons if (ranked := findings.ranked(each))]
    runs = sum(len(each.trials) for each in comparisons)
    sentences = [f"There are {runs} finished runs in {len(comparisons)} comparisons."]
    if contests := [(ranked[0], ranked[1], c.metric) for c, ranked in rankings if ranked[1:]]:
        wins = Counter(best.family for best, _, _ in contests).most_common(3)
        clear = sum(_excludes_zero(_minus(*contest)) for contest in contests)
        sentences += [
            f"Most often best: {'; '.join(f'{name}, in {count}' for name, count in wins)}.",
            f"The best method's {INTERVAL} against the runner-up excludes 0 in {clear} of "
            f"{len(contests)}.",
        ]
    winners = [replace(r[0], family=f"{r[0].family} on {each.name}") for each, r in rankings]
    if overall := findings.ranked(Comparison("", winners, metric := comparisons[0].metric)):
        mean = fmean(findings.values_by_seed(overall[0], metric).values())
        sentences.append(
            f"The best mean {describe(metric).label} of all is {_with_unit(mean, metric)}, "
            f"for {overall[0].family}."
        )
    return [" ".join(sentences)]


def about_comparison(comparison: Comparison) -> list[str]:
    """Say which method is best, whether the seeds can tell, and what tuning chose."""
    metric, groups, ranked = comparison.metric, comparison.groups, findings.ranked(comparison)
    sentences = []
    if ranked and (mean := findings.summary_of(best := ranked[0], metric)):
        sentences.append(
            f"{best.family} has {'the best' if ranked[1:] else 'this'} mean "
            f"{describe(metric).label} over {mean.n} seed{'s' * (mean.n > 1)}: "
            f"{_with_unit(mean.mean, metric)}."
        )
        first = next(group for group in groups if any(group is other for other in ranked))
        rivals = {group.family: group for group in [first, *ranked[1:2]] if group is not best}
        sentences += [_against(best, rival, metric) for rival in rivals.values()]
        if len(ranked) > 2 and mean.n > 1:
            sentences.append(f"No interval allows for picking the best of {len(ranked)}.")
    if tuned := [group for group in groups if group.candidates]:
        chosen = f"the settings of {len(tuned)} methods" if tuned[1:] else tuned[0].name
        sentences.append(f"Validation error chose {chosen}.")
    rows = [row for group in groups for row in group.candidates or [group]]
    if missing := sum(len(row.missing) for row in rows):
        sentences.append(f"Runs that are missing: {missing}.")
    return sentences


def _against(best: Group, rival: Group, metric: str) -> str:
    found, unit = _minus(best, rival, metric), " points" * is_per_cent(metric)
    start = f"Against {rival.family} the difference is {in_unit(found.value, metric, '+')}{unit}"
    if not found.interval:
        return f"{start}, but these seeds give no interval for it."
    verdict = "excludes 0" if _excludes_zero(found) else "includes 0, so it may be chance"
    kind = "paired" if found.pairs else "Welch"
    return f"{start}, and its {kind} {INTERVAL} ({interval_of(found, metric)}) {verdict}."


def _minus(first: Group, second: Group, metric: str) -> Difference:
    return difference(*(findings.values_by_seed(group, metric) for group in (first, second)))


def _excludes_zero(found: Difference) -> bool:
    return found.interval is not None and not found.interval[0] <= 0 <= found.interval[1]


def _with_unit(value: float, key: str) -> str:
    return in_unit(value, key) + "%" * is_per_cent(key)
