"""Sends the workspace, and a folder's Table 1, to W&B. It never prompts."""

import tempfile

import wandb

from lit_alt.errors import InputError, RunError
from lit_alt.reporting.tidy_csv import error_records
from lit_alt.reporting.wandb_client import CONNECT_TIMEOUT_S, FINISH_TIMEOUT_S, PROJECT, first_line
from lit_alt.reporting.workspace import TABLE, build_workspace
from lit_alt.runs.groups import Study

# The table's headings, and the fields of `error_records` under them.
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
    """Returns the workspace's address."""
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
        return build_workspace(entity, project).save().url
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
        for record in error_records(comparison)
    ]
    settings = wandb.Settings(
        console="off",
        init_timeout=CONNECT_TIMEOUT_S,
        finish_timeout=FINISH_TIMEOUT_S,
        finish_timeout_raises=True,
    )
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        wandb.init(
            entity, project, scratch, name=study.name, job_type="table", settings=settings
        ) as run,
    ):
        run.log({TABLE: wandb.Table(columns=["Setting", *COLUMNS], data=rows)})
