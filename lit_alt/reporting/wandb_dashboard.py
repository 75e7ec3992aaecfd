"""Sends the workspace, and a folder's Table 1, to W&B. It never prompts."""

import tempfile
from typing import Any

import wandb

from lit_alt.errors import InputError, RunError
from lit_alt.reporting.records import metric_records
from lit_alt.reporting.tidy_csv import rounded
from lit_alt.reporting.wandb_client import (
    CONNECT_TIMEOUT_S,
    FINISH_TIMEOUT_S,
    PROJECT,
    first_line,
    is_of_deleted_run,
    run_settings,
)
from lit_alt.reporting.wandb_workspace import TABLE, build_workspace
from lit_alt.study.groups import Study

MOST_DELETED_RUNS = 20
# The table's headings, and the fields of `metric_records` under them.
COLUMNS = {
    "Method": "method",
    "Test error (%)": "value",
    "Standard deviation": "sd",
    "n": "n",
    "Missing": "missing",
    "Published (%)": "published",
    "Published standard deviation": "published_sd",
    "Comparable with the paper": "comparable",
    "Note": "note",
}


def create_dashboard(study: Study | None, entity: str | None, project: str | None) -> str:
    """Save the workspace, and the study's table if there is one. Returns the workspace's URL."""
    try:
        settings = wandb.setup(wandb.Settings(silent=True)).settings
        if settings.mode != "online":
            raise InputError(f"dashboard needs W&B online, and its mode is {settings.mode}.")
        if not wandb.login(prompt=False, verify=False):
            raise InputError("There is no W&B key. Run `wandb login`, or set WANDB_API_KEY.")
        default_entity = wandb.Api(timeout=int(CONNECT_TIMEOUT_S)).default_entity
        if not (entity := entity or settings.entity or default_entity):
            raise InputError("The W&B account has no default entity. Give --entity.")
        project = project or settings.project or PROJECT
        if study:
            _log_table(study, entity, project)
        runs = [run for each in study.comparisons for run in each.trials] if study else []
        classes = max((run.result.get("data", {}).get("num_classes", 0) for run in runs), default=0)
        return build_workspace(entity, project, classes).save().url
    except InputError:
        raise
    except Exception as error:  # The client has a process of its own, and fails in many ways.
        raise RunError(
            f"W&B did not take the dashboard: {first_line(error)}\n"
            "Check the key, the project and WANDB_BASE_URL. `report DIR` needs no server."
        ) from error


def _log_table(study: Study, entity: str, project: str) -> None:
    rows = [
        [comparison.name, *(record[field] for field in COLUMNS.values())]
        for comparison in study.comparisons
        for record in map(rounded, metric_records(comparison))
    ]
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        _table_run(study.name, entity, project, scratch) as run,
    ):
        run.log({TABLE: wandb.Table(columns=["Setting", *COLUMNS], data=rows)})


def _table_run(name: str, entity: str, project: str, folder: str) -> wandb.Run:
    """Resume the project's one run for the table, since the panel joins every run's table."""
    settings = wandb.Settings(**run_settings(CONNECT_TIMEOUT_S, FINISH_TIMEOUT_S))
    options: dict[str, Any] = {"name": name, "job_type": "table", "settings": settings}
    for number in range(MOST_DELETED_RUNS):
        try:
            run_id = f"lit_alt-table-{number}"
            return wandb.init(entity, project, folder, id=run_id, resume="allow", **options)
        except wandb.Error as error:
            if not is_of_deleted_run(error):
                raise
    raise RunError(
        f"The table's run was deleted {MOST_DELETED_RUNS} times. Give another --project."
    )
