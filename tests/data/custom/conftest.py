import logging

import pytest


@pytest.fixture
def logged(caplog, monkeypatch):
    """The command line, if another test ran it, keeps lit_alt's log to itself."""
    monkeypatch.setattr(logging.getLogger("lit_alt"), "propagate", True)
    return caplog
