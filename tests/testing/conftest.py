import pytest

from refdp.testing.solvers import session


@pytest.fixture
def impatient(monkeypatch):
    """For solvers that never answer, which no wait is too short for."""
    monkeypatch.setattr(session, "_START", 0)
