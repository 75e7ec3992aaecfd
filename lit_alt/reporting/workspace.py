"""The W&B workspace, as code: the report's charts, grouped by data set and method."""

from typing import Any

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from lit_alt.reporting.panels import GAP, GAPS, SCATTERED, SECTIONS, VIEWS, Chart, kind_of
from lit_alt.runs.names import WANDB_GROUPS

TABLE = "table1"
MOST_RUNS = 100


def build_workspace(entity: str, project: str) -> workspaces.Workspace:
    sections: dict[str, list[Any]] = {
        "Table 1": [panels.WeavePanelSummaryTable(table_name=TABLE), _test_errors()],
        **{name: [_line_plot(chart) for chart in charts] for name, charts in SECTIONS.items()},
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


def _line_plot(chart: Chart) -> panels.LinePlot:
    keys = () if chart.is_by_class else chart.main_keys
    gaps = (GAPS[key] for key in keys if key in GAPS)
    return panels.LinePlot(
        title=chart.title,
        x="epoch",
        # An expression can use only the metrics that its panel plots.
        y=[part for key in keys for part in GAPS.get(key, [key])],
        custom_expressions=[f"${{{heldout}}} - ${{{train}}}" for heldout, train in gaps] or None,
        metric_regex=rf"^{chart.keys[0].removesuffix('Y')}\d+$" if chart.is_by_class else None,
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
        title=f"The gap against {term} ({kind_of(term)})",
        x=panels.SummaryMetric(term),
        y=panels.SummaryMetric(GAP),
    )
