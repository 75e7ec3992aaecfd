"""The W&B workspace, as code: the report's charts, grouped by data set and method."""

from typing import Any

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from lit_alt.keys import GAP, describe
from lit_alt.reporting.chart_list import SCATTERED, SECTIONS, Chart
from lit_alt.reporting.wandb_client import VIEWS
from lit_alt.runs.names import WANDB_GROUPS

TABLE = "table1"
MOST_RUNS = 100
MOST_CLASSES = 10


def build_workspace(entity: str, project: str, classes: int = 0) -> workspaces.Workspace:
    """Lay out the panels, each of plain logged keys. `classes` is 0 if their number is unknown."""
    shown = range(min(classes or MOST_CLASSES, MOST_CLASSES))
    sections: dict[str, list[Any]] = {
        "Table 1": [panels.WeavePanelSummaryTable(table_name=TABLE), _test_errors()],
        **{name: [_line_plot(c, shown) for c in charts] for name, charts in SECTIONS.items()},
        "Gap against terms": [_scatter_plot(term) for term in SCATTERED],
        "Sample views": [panels.MediaBrowser(title="Sample views", media_keys=[VIEWS])],
    }
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name="lit_alt",
        sections=[
            workspaces.Section(name=name, panels=members, is_open=True)
            for name, members in sections.items()
        ],
        settings=workspaces.WorkspaceSettings(x_axis="epoch", max_runs=MOST_RUNS),
        runset_settings=workspaces.RunsetSettings(
            groupby=[workspaces.Config(key) for key in WANDB_GROUPS]
        ),
    )


def _line_plot(chart: Chart, classes: range) -> panels.LinePlot:
    keys: list[Any] = list(chart.main_keys)
    if chart.is_by_class:
        keys = [f"{chart.keys[0].removesuffix('Y')}{label}" for label in classes]
    return panels.LinePlot(
        title=chart.title,
        x="epoch",
        y=keys,
        groupby=panels.Config(WANDB_GROUPS[-1]),
        groupby_aggfunc="mean",
        groupby_rangefunc="stddev",
    )


def _test_errors() -> panels.BarPlot:
    return panels.BarPlot(
        title="Test error after the last epoch",
        metrics=["test/error"],
        groupby=panels.Config(WANDB_GROUPS[-1]),
        groupby_aggfunc="mean",
        groupby_rangefunc="stddev",
    )


def _scatter_plot(term: str) -> panels.ScatterPlot:
    return panels.ScatterPlot(
        title=f"The gap against {term} ({describe(term).kind})",
        x=panels.SummaryMetric(term),
        y=panels.SummaryMetric(GAP),
    )
