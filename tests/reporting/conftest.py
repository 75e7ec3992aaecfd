import pytest
import wandb

from tests.reporting.edited_runs import EditedRuns


@pytest.fixture
def fresh_client():
    yield
    wandb.teardown()


@pytest.fixture
def runs(finished_run, tmp_path):
    return EditedRuns(finished_run, tmp_path / "sweep")
