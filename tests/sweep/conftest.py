from pathlib import Path

import pytest

from lit_alt.sweep import job, worker
from tests.helpers import ROOT


@pytest.fixture(autouse=True)
def importable(isolated, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    yield
    Path("hold").unlink(missing_ok=True)


@pytest.fixture
def light_fit(monkeypatch):
    monkeypatch.setattr(job, "FIT", ("tests.sweep.light_fit",))
    monkeypatch.setattr(worker, "PRELOADED", ("yaml",))
