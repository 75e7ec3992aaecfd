"""The two kinds of result in the manual: rows of means over seeds, and a ranking of measures."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from lit_alt.errors import InputError
from lit_alt.keys import TEST_ERROR, describe, is_per_cent
from lit_alt.reporting import cells
from lit_alt.reporting.figures.method_looks import looks_of
from lit_alt.reporting.figures.ranking import ranking_figure
from lit_alt.reporting.figures.results import overview_figure
from lit_alt.reporting.ranking_tables import ranking_table
from lit_alt.reporting.tables import Table
from lit_alt.runs.identity import digest
from lit_alt.runs.names import spelled
from lit_alt.runs.stored import StoredRun
from lit_alt.study import findings
from lit_alt.study.groups import Comparison, Group
from lit_alt.study.meaning import are_alike, facts_of
from lit_alt.study.ranking import rank_runs
from lit_alt.utils.statistics import difference

from .kept_runs import MINUTES

# The value that each of some columns must have.
Conditions = Mapping[str, Any]


def matching(runs: Sequence[StoredRun], conditions: Conditions) -> list[StoredRun]:
    found = [run for run in runs if all(run.result.get(k) == v for k, v in conditions.items())]
    if not found:
        raise InputError(f"No run has {dict(conditions)}.")
    return found


class Means:
    """A row for each experiment, with its mean over seeds, and differences between named rows.

    Args:
        runs: The runs to choose from.
        rows: Each row's name, and the conditions that pick its runs.
        columns: The columns of the CSV file to show, or a mapping from headings to them.
        pairs: Each is the names of two rows. The second is subtracted from the first.
        differences: The metrics to subtract.
        title: The figure's title.
    """

    def __init__(
        self,
        runs: Sequence[StoredRun],
        rows: Mapping[str, Conditions],
        columns: Sequence[str] | Mapping[str, str] = (TEST_ERROR, MINUTES),
        pairs: Sequence[tuple[str, str]] = (),
        differences: Sequence[str] = (TEST_ERROR,),
        title: str = "",
    ) -> None:
        self.groups = {name: _group(name, matching(runs, own)) for name, own in rows.items()}
        self.runs = [run for group in self.groups.values() for run in group.trials]
        self.columns = (
            columns if isinstance(columns, Mapping) else {_heading(c): c for c in columns}
        )
        self.pairs, self.differences, self.title = pairs, differences, title
        for key in *self.columns.values(), *differences:
            if not any(key in run.result for run in self.runs):
                raise InputError(f"No run has the column {key}.")
        if unknown := {name for pair in pairs for name in pair} - set(rows):
            raise InputError(f"`pairs` names what is no row: {', '.join(sorted(unknown))}.")

    def tables(self) -> list[Table]:
        rows = [
            [name, cells.seed_count(group), *(_cell(group, key) for key in self.columns.values())]
            for name, group in self.groups.items()
        ]
        means = Table("", ["", "Seeds", *self.columns], rows)
        return [means, self._difference_table()] if self.pairs else [means]

    def figure(self) -> Figure:
        comparisons = [Comparison(self.title, list(self.groups.values()), self.differences[0])]
        return overview_figure(comparisons, None, looks_of(comparisons))

    def _difference_table(self) -> Table:
        headings = [
            f"{cells.heading(key)}, points" if is_per_cent(key) else _heading(key)
            for key in self.differences
        ]
        rows = [
            [
                f"{first} minus {second}",
                *(self._difference(first, second, key) for key in self.differences),
            ]
            for first, second in self.pairs
        ]
        return Table("", [f"Difference (paired {cells.INTERVAL})", *headings], rows)

    def _difference(self, first: str, second: str, key: str) -> str:
        groups = [self.groups[first], self.groups[second]]
        values = [findings.values_by_seed(group, key) for group in groups]
        if not (all(values) and findings.means_the_same(groups, key)):
            return cells.NOTHING
        found = difference(*values)
        if found.interval is None:
            return cells.in_unit(found.value, key, "+")
        interval = cells.interval_of(found, key)
        if not found.pairs:
            interval += ", unpaired"
        return f"{cells.in_unit(found.value, key, '+')} ({interval})"


class Measures:
    """Each measure's scores on a grid of runs, beside the best single setting and chance."""

    def __init__(self, runs: Sequence[StoredRun], title: str = "") -> None:
        self.runs, self.ranking = runs, rank_runs(title, runs)

    def tables(self) -> list[Table]:
        table = ranking_table(self.ranking)
        train, test = self.ranking.training_errors, [run.result[TEST_ERROR] for run in self.runs]
        notes = [
            f"The runs differ in {', '.join(self.ranking.varied)}.",
            f"Their training errors run from {min(train):.1%} to {max(train):.1%}, and their test "
            f"errors from {min(test):.1%} to {max(test):.1%}.",
            "† reads held-out labels.",
        ]
        return [Table("", table.header, table.rows, notes)]

    def figure(self) -> Figure:
        return ranking_figure([self.ranking])


def _group(name: str, runs: list[StoredRun]) -> Group:
    is_one_experiment = len({digest(run.settings) for run in runs}) == 1
    if not is_one_experiment or len({run.seed for run in runs}) < len(runs):
        raise InputError(
            f"The runs of the row {name} are not the seeds of one experiment: "
            f"{', '.join(run.name for run in runs):.300}. Add a condition."
        )
    return Group(name, name, runs[0].settings, runs, [], [])


def _heading(key: str) -> str:
    return "Training, minutes" if key == MINUTES else cells.with_unit(cells.heading(key), key)


def _cell(group: Group, key: str) -> str:
    """Write a metric's mean and standard deviation, or the values of any other column."""
    runs = [run for run in group.trials if key in run.result]
    if not runs:
        return cells.NOTHING
    if "/" not in key:
        return ", ".join(dict.fromkeys(spelled(run.result[key]) for run in runs))
    if not are_alike(runs, key):
        raise InputError(f"The seeds of the row {group.name} differ in what {key} is of.")
    text = cells.mean_cell(group, key)
    if key.startswith("bound/") and describe(key).kind == "certified":
        return f"{text} (not certified)" if any("not_certified" in r.result for r in runs) else text
    return cells.with_facts(text, facts_of(runs[0], key))
