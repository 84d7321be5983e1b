import pytest

from refdp.core import sharing
from refdp.core.linear import exact, links
from refdp.oracle import checker
from refdp.oracle.search import gains, iteration


@pytest.fixture
def large_model_paths(monkeypatch):
    """Send models small enough for brute force down the paths that are meant for large ones."""
    for module in (exact, gains, iteration):
        monkeypatch.setattr(module, "TINY", 0)
    for module in (sharing, links, checker):
        monkeypatch.setattr(module, "WORTHWHILE", 0)
