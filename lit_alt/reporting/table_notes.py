"""The notes under a table: what a reader of its rows must know."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lit_alt.keys import CERTIFICATE, GAP, describe
from lit_alt.reporting.summary import caveats
from lit_alt.runs.gaps import label_noise
from lit_alt.runs.identity import digest
from lit_alt.runs.names import method_name
from lit_alt.runs.stored import StoredRun
from lit_alt.study import findings, paper
from lit_alt.study.findings import Term
from lit_alt.study.groups import TEST_VIEWS, Comparison, Group, has_validation
from lit_alt.study.same_images import split_seed
from lit_alt.utils.grouping import partition
from lit_alt.utils.statistics import FEWEST_RANKED


def caveats_of(comparison: Comparison) -> list[str]:
    """List what `fit` said of any of its runs, and what a reader of the rows must know."""
    runs, groups = comparison.trials, comparison.groups
    notes = list(dict.fromkeys(note for run in runs for note in caveats(run.result)))
    if any(group.candidates for group in groups):
        notes.append("A setting that validation error chose has no certified bounds.")
    notes += _protocol_notes(groups)
    notes += _unlike_notes(groups, comparison.metrics)
    finished = [group for group in groups if group.trials]
    has_namesakes = len({method_name(group.settings) for group in finished}) < len(finished)
    if has_namesakes and any(key.startswith("test/") for key in comparison.metrics):
        advice = "use heldout/error" if any(map(has_validation, runs)) else "set data.val_size"
        notes.append(f"To choose a setting by this table is to tune on the test set: {advice}.")
    seeds = partition(runs, split_seed)
    if any(len({digest(run.result["checksums"].get("test")) for run in s}) > 1 for s in seeds):
        notes.append("The rows differ in their test images.")
    return notes + list(_test_set_notes(runs))


def group_notes(group: Group) -> Iterator[str]:
    """Yield the runs that a group lacks or leaves out, and the ways in which its seeds differ."""
    for run in group.missing:
        yield f"seed {run.seed} is missing ({run.name}: {run.fault})"
    counted = {run.seed: run.name for run in group.trials}
    for run in group.repeats:
        yield (
            f"{run.name} ({run.result['test/error']:.2%}) is left out, "
            f"as it repeats seed {run.seed} of {counted[run.seed]}"
        )
    if waiting := sum(len(candidate.missing) for candidate in group.candidates):
        yield f"the choice may change, since {waiting} of the tuning runs gave no result"
    for name, values in findings.unequal_conditions(group).items():
        yield f"the seeds differ in {name} ({', '.join(sorted(map(str, values)))})"


def paper_notes(groups: list[Group]) -> list[str]:
    """Say where the published figures are from, and why any row is not comparable with them."""
    reasons = [findings.differences_from_paper(group) for group in groups]
    notes = [f"Published: Table 1 of Kawaguchi et al., {paper.TRIALS} trials."]
    if shared := [reason for reason in reasons[0] if all(reason in own for own in reasons)]:
        notes.append(f"Not comparable with the paper: {'; '.join(shared)}.")
    for group, own in zip(groups, reasons, strict=True):
        if rest := [reason for reason in own if reason not in shared]:
            notes.append(f"{group.name}: not comparable with the paper: {'; '.join(rest)}.")
    return notes


def term_notes(comparison: Comparison, terms: list[Term]) -> list[str]:
    """Say what the table of gap and bound terms shows, and what its marks mean."""
    runs, keys = comparison.trials, [term.quantity.key for term in terms]
    correlation = (
        "Corr. is Spearman's rank correlation with it, over the runs of all methods "
        f"(n={len(runs)}). It needs {FEWEST_RANKED} runs, and neither side may be constant."
    )
    if any(term.interval for term in terms):
        correlation += " Its interval takes the runs as independent, and so is on the narrow side."
    notes = [gap_note([run.result for run in runs]), correlation]
    if any(term.is_tied_to_gap and term.correlation is not None for term in terms):
        notes.append(
            "† Computed from the same training and held-out outputs as the gap, so its correlation "
            "is no evidence."
        )
    if any(term.kind == findings.VARIES for term in terms):
        notes.append(
            "Where the kind varies, a bound is certified, vacuous (v) or not certified (n)."
        )
    if any(describe(key).kind == "certified" and key != CERTIFICATE for key in keys):
        deltas = _range_of([run.settings["bounds.delta"] for run in runs])
        notes.append(f"Each run's certified bound/ values hold with probability 1 − δ: δ={deltas}.")
    if counts := findings.final_values(runs, "variation/count")[0]:
        notes.append(f"Each run's variation is a mean over {_range_of(counts)} held-out images.")
    return notes + _unlike_notes(comparison.groups, keys)


def gap_note(results: Sequence[Mapping[str, Any]]) -> str:
    """Say what the gap of these runs is: which images are held out, and with which labels."""
    splits = {"validation" if result["sizes"].get("val") else "test" for result in results}
    note = (
        f"{GAP} is the observed gap: held-out minus training error, after the last epoch. "
        f"The held-out images are the {' or '.join(sorted(splits))} images."
    )
    if any(label_noise(result) for result in results):
        note += " Under label noise, the gap takes their expected error on labels as noisy."
    return note


def _protocol_notes(groups: list[Group]) -> Iterator[str]:
    """Yield the settings that change how the errors, or their spread, are to be read."""
    settings = [group.settings for group in groups]
    for views in sorted({own[TEST_VIEWS] for own in settings if TEST_VIEWS in own}):
        yield f"Errors and bounds are of the mean logits over several views ({TEST_VIEWS}={views})."
    if any("data.split_seed" in own for own in settings):
        yield (
            "With data.split_seed, a row's seeds have the same images and labels, so its spread "
            "and intervals leave out the luck of that draw."
        )


def _unlike_notes(groups: list[Group], keys: Sequence[str]) -> list[str]:
    """Name the keys by which the rows are not compared, if there are any."""
    unlike = [
        key
        for key in dict.fromkeys(keys)
        if describe(key).depends_on and not findings.means_the_same(groups, key)
    ]
    if not unlike:
        return []
    return [
        "The rows' settings change the meaning of these, so unlike rows are not compared by them: "
        f"{', '.join(unlike)}."
    ]


def _range_of(values: Sequence[float]) -> str:
    low, high = min(values), max(values)
    return f"{low:,g}" if low == high else f"{low:,g} to {high:,g}"


def _test_set_notes(runs: list[StoredRun]) -> Iterator[str]:
    """Yield what is amiss with the further test sets."""
    by_name = defaultdict(list)
    for run in runs:
        for key, about in run.result.items():
            if key.startswith("test_set_") and isinstance(about, dict):
                by_name[key.removeprefix("test_set_")].append(about)
    for name, sets in sorted(by_name.items()):
        if len({about["checksum"] for about in sets}) > 1:
            yield f"The runs differ in the images of the test set {name}."
        if copies := max(about.get("copies", 0) for about in sets):
            yield f"The test set {name} has copies of training images: {copies:,}."
