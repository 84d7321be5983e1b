"""The kit goes by the clock in a few places. Here no result may depend on the speed of the machine."""

import pytest

from refdp.testing import investigation
from refdp.testing.solvers import session


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """Shrinking runs to its end, and a call for evidence gets the whole timeout."""
    monkeypatch.setattr(investigation, "_SECONDS", 600)
    monkeypatch.setattr(investigation, "_QUICK", 10)


@pytest.fixture
def impatient(unhurried, monkeypatch):
    """For solvers that never answer, which no wait is too short for."""
    monkeypatch.setattr(session, "_START", 0)
