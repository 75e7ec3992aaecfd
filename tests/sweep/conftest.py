import sys
from pathlib import Path

import pytest

from lit_alt.sweep.plan import SweepFolder
from tests.helpers import ROOT


@pytest.fixture(autouse=True)
def importable(isolated, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    yield
    Path("hold").unlink(missing_ok=True)


@pytest.fixture
def light_fit(monkeypatch):
    real, script = SweepFolder.fit_command, str(Path(__file__).with_name("light_fit.py"))
    monkeypatch.setattr(
        SweepFolder, "fit_command", lambda out, run: [sys.executable, script, *real(out, run)[-2:]]
    )
