"""The sentences with which the report of several runs opens: what won, and if that is chance."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lit_alt.keys import HELDOUT_ERROR, TEST_ERROR, is_per_cent
from lit_alt.reporting.cells import INTERVAL, in_unit, interval_of, signed, signed_interval
from lit_alt.reporting.figures.ranking import label_free
from lit_alt.reporting.figures.results import metric_name
from lit_alt.reporting.pages.words import counted, stated
from lit_alt.runs.names import method_name
from lit_alt.runs.validity import selected_on_test
from lit_alt.study import findings
from lit_alt.study.groups import Comparison, Group
from lit_alt.study.ranking import Ranking
from lit_alt.study.verdicts import Lead, grid_edges, lead_over, verdict_on
from lit_alt.utils.statistics import CONFIDENCE

BEYOND_CHANCE, MAY_BE_CHANCE, UNKNOWN = "Beyond chance", "May be chance", "Chance unknown"


@dataclass
class Answer:
    """A finding in one sentence, a verdict on whether it is chance, and the sentences behind it.

    The first sentence of `evidence` is the reason for the verdict.
    """

    finding: str
    chance: str = ""
    evidence: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


def about_comparison(comparison: Comparison) -> Answer:
    """Say which method or setting is best, and whether the seeds can tell."""
    groups, metric = comparison.groups, comparison.metric
    tuned = [group for group in groups if group.candidates]
    if not comparison.trials:
        return Answer("No run has finished.")
    answer = _about_tuning(tuned[0]) if len(groups) == 1 and tuned else _about_methods(comparison)
    answer.cautions += [sentence for group in tuned if (sentence := _edges(group))]
    rows = [row for group in groups for row in group.candidates or [group]]
    if missing := sum(len(row.missing) for row in rows):
        answer.cautions.append(f"Runs that are missing: {missing}. They may change the answer.")
    if metric.startswith("test/"):
        answer.cautions += _selected_on_test(comparison)
    return answer


def about_all(comparisons: Sequence[Comparison]) -> Answer:
    """Sum up many comparisons: which method wins most often, and which row is best of all."""
    verdicts = [verdict_on(each.groups, each.metric) for each in comparisons]
    overall = _best_of_all(comparisons)
    if not (contests := [verdict for verdict in verdicts if verdict and verdict.leads]):
        return Answer(overall or "No comparison has two rows that can be ranked.")
    # A tie is nobody's win.
    leads = [(v.best.family, v.leads[0]) for v in contests if not v.is_tie]
    if not leads:
        return Answer("The best rows tie in every comparison.", evidence=[overall])
    (leader, wins), *others = Counter(family for family, _ in leads).most_common(3)
    finding = f"{leader} is best in {wins} of {counted(len(contests), 'comparison')}"
    finding += "".join(f", {name} in {count}" for name, count in others) + "."
    own = [lead for family, lead in leads if family == leader]
    if not any(lead.difference.interval for lead in own):
        return Answer(finding, UNKNOWN, ["These seeds give no intervals.", overall])
    clear = sum(lead.is_clear for lead in own)
    evidence = f"Its {INTERVAL} against the runner-up excludes 0 in {clear} of those {wins}."
    chance = f"{BEYOND_CHANCE} in {clear}" if clear else MAY_BE_CHANCE
    return Answer(finding, chance, [evidence, overall])


def about_ranking(ranking: Ranking) -> Answer:
    """Say which measure ranks the gap best without held-out labels, and what else does as well."""
    if not (scored := label_free(ranking)):
        return Answer("No measure that is free of held-out labels has a score.")
    best, setting = scored[0], scored[0].best_setting
    name, tau = best.name.removeprefix("measure/"), best.tau or 0.0
    finding = (
        f"Without held-out labels, {name} ranks the gap best of {len(scored)}: "
        f"τ = {signed(tau)} over {best.runs} runs."
    )
    limits = (
        f"Only {1 - CONFIDENCE:.0%} of random measures exceed {signed(ranking.random_limit.tau)}"
    )
    if ranking.within_size:
        limit = signed(ranking.within_size[-1].tau)
        limits += f", or {limit} if they know the number of training images"
    evidence = [f"{limits}."]
    if setting:
        evidence[0] += f" The baseline is {signed(setting.tau)}, from the {setting.name}."
    if ranking.training_fit:
        evidence.append(f"The training accuracy alone has {signed(ranking.training_fit.tau)}.")
    evidence.append(f"The winner's {INTERVAL} is {signed_interval(best.interval)}.")
    if len(scored) > 1:
        evidence.append(f"Nothing here allows for picking the best of {len(scored)}.")
    if best.runs < len(ranking.results):  # The limits are those of all the runs.
        chance = UNKNOWN
    elif tau <= (ranking.random_limit.tau or 0.0):
        chance = MAY_BE_CHANCE
    else:
        chance = BEYOND_CHANCE if tau > ranking.tau_to_beat else "No better than a baseline"
    return Answer(finding, chance, evidence)


def _best_of_all(comparisons: Sequence[Comparison]) -> str:
    """Name the best row of all the comparisons, if they are on the same images, or return ""."""
    sources = {run.result.get("source") for each in comparisons for run in each.trials}
    groups = [replace(g, name=f"{g.name} on {c.name}") for c in comparisons for g in c.groups]
    metric = comparisons[0].metric
    if len(sources) > 1 or not (ranked := findings.best_first(groups, metric)):
        return ""
    name, best = metric_name(ranked, metric), ranked[0]
    return f"The best mean {name} of all is {_mean(best, metric)}, for {best.name}."


def _about_methods(comparison: Comparison) -> Answer:
    groups, metric = comparison.groups, comparison.metric
    if not (verdict := verdict_on(groups, metric)):
        if not any(findings.summary_of(group, metric) for group in groups):
            return Answer(f"No run recorded {metric}.")
        if not findings.means_the_same(groups, metric):
            return Answer(f"The rows differ in what {metric} means, so none is best.")
        return Answer(f"Neither direction of {metric} is known to be better, so no row is best.")
    best, name = verdict.best, metric_name(groups, metric)
    if not verdict.leads:
        return Answer(f"{best.name} has a mean {name} of {_mean(best, metric)}.")
    finding = f"{best.name} {'shares' if verdict.is_tie else 'has'} the best mean {name}"
    answer = Answer(
        f"{finding}: {_mean(best, metric)}.",
        _chance(verdict.leads[0]),
        [_against(lead, metric) for lead in verdict.leads],
    )
    if verdict.among > 2 and verdict.leads[0].difference.interval:
        answer.evidence.append(f"No interval allows for picking the best of {verdict.among}.")
    if tuned := sum(bool(group.candidates) for group in groups):
        whose = f"the settings of {counted(tuned, 'method')}"
        answer.evidence.append(f"Validation error chose {whose}.")
    return answer


def _about_tuning(group: Group) -> Answer:
    chosen, *others = [candidate for candidate in group.candidates if candidate.trials]
    answer = Answer(
        f"Validation error chose {group.name}, of {len(group.candidates)} settings: "
        f"{_mean(chosen, HELDOUT_ERROR)}."
    )
    if others:
        lead = lead_over(chosen, others[0], HELDOUT_ERROR)
        answer.chance = _chance(lead)
        answer.evidence.append(_against(lead, HELDOUT_ERROR))
    answer.evidence.append(f"The chosen setting's test error is {_mean(group, TEST_ERROR)}.")
    return answer


def _edges(group: Group) -> str:
    """Say where a tuned method's winner lies at the edge of the grid, if it does."""
    clauses = [
        f"{stated(edge.key, edge.value)} is the {edge.end} tried" for edge in grid_edges(group)
    ]
    if not clauses:
        return ""
    return f"The choice for {group.family} lies at the grid's edge: {', '.join(clauses)}."


def _selected_on_test(comparison: Comparison) -> list[str]:
    cautions = []
    if any(selected_on_test(run.result) for run in comparison.trials):
        cautions.append("The test split chose some runs' weights, so their error is optimistic.")
    methods = [method_name(group.settings) for group in comparison.groups if group.trials]
    if len(set(methods)) < len(methods):
        cautions.append("To choose a method's setting by this answer is to tune on the test set.")
    return cautions


def _chance(lead: Lead) -> str:
    if not lead.difference.interval:
        return UNKNOWN
    return BEYOND_CHANCE if lead.is_clear else MAY_BE_CHANCE


def _against(lead: Lead, metric: str) -> str:
    found = lead.difference
    amount = in_unit(found.value, metric, "+")
    if is_per_cent(metric):
        amount += " points"
    start = f"Against {lead.rival.name} the difference is {amount}"
    if not found.interval:
        return f"{start}, but these seeds give no interval for it."
    low, high = found.interval
    verdict = "includes 0" if low <= 0 <= high else "excludes 0"
    return f"{start}, and its {found.kind} {INTERVAL} ({interval_of(found, metric)}) {verdict}."


def _mean(group: Group, key: str) -> str:
    """Write the mean of a key that the group has, with its unit and its number of seeds."""
    summary = findings.summary_of(group, key)
    assert summary
    unit = "%" if is_per_cent(key) else ""
    return f"{in_unit(summary.mean, key)}{unit} over {counted(summary.n, 'seed')}"
