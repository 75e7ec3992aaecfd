import sys
from pathlib import Path

import pytest

from lit_alt.sweep import job
from tests.helpers import ROOT


@pytest.fixture(autouse=True)
def importable(isolated, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    yield
    Path("hold").unlink(missing_ok=True)


@pytest.fixture
def light_fit(monkeypatch):
    monkeypatch.setattr(job, "FIT", (sys.executable, Path(__file__).with_name("light_fit.py")))
