"""Check anyone's solver against exact answers, and draw models for property tests."""

from refdp.testing import peers
from refdp.testing.conformance import conformance_tests
from refdp.testing.promises import Promise
from refdp.testing.replaying import check_model, replay
from refdp.testing.report import Failure, Report
from refdp.testing.running import check_solver
from refdp.testing.solvers.sources import Command
from refdp.testing.strategies import discounts, mdps, policies, schedules, values
from refdp.testing.vectors import export_vectors

__all__ = [
    "Command",
    "Failure",
    "Promise",
    "Report",
    "check_model",
    "check_solver",
    "conformance_tests",
    "discounts",
    "export_vectors",
    "mdps",
    "peers",
    "policies",
    "replay",
    "schedules",
    "values",
]
