"""The notes under a table: what a reader of its rows must know."""

from collections import defaultdict
from collections.abc import Iterator

from lit_alt.reporting.summary import caveats
from lit_alt.runs.identity import digest
from lit_alt.runs.names import method_name
from lit_alt.runs.stored import StoredRun
from lit_alt.study import findings, paper
from lit_alt.study.groups import Comparison, Group, has_validation, partition


def caveats_of(comparison: Comparison) -> list[str]:
    """List what `fit` said of any of its runs, and what a reader of the rows must know."""
    runs, groups = comparison.trials, comparison.groups
    notes = list(dict.fromkeys(note for run in runs for note in caveats(run.result)))
    if any(group.candidates for group in groups):
        notes.append("A setting that validation error chose has no certified bounds.")
    if any(run.result.get("trained_elsewhere") for run in runs):
        notes.append("A network that was trained elsewhere has the method name of its config.")
    finished = [group for group in groups if group.trials]
    has_namesakes = len({method_name(group.settings) for group in finished}) < len(finished)
    if has_namesakes and comparison.metric.startswith("test/"):
        advice = "use heldout/error" if any(map(has_validation, runs)) else "set data.val_size"
        notes.append(f"To choose a setting by this table is to tune on the test set: {advice}.")
    seeds = partition(runs, lambda run: run.seed)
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
