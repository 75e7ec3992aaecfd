import pytest
import wandb


@pytest.fixture
def fresh_client():
    yield
    wandb.teardown()
