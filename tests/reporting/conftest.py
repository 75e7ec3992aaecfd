import pytest
import wandb


@pytest.fixture
def fresh_client():
    yield
    wandb.teardown()


@pytest.fixture
def few_charts(monkeypatch):
    """Leaves the sections of curves out of every page, since they take most of its time."""
    for page in "run_page", "study_page":
        monkeypatch.setattr(f"lit_alt.reporting.pages.{page}.chart_sections", lambda draw: {})
