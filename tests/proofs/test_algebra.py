"""The algebraic steps hold, and any of them made wrong does not."""

from dataclasses import replace

import pytest
import sympy

from refdp.core.bellman import Bellman
from refdp.core.errors import RefdpError
from refdp.theorems import algebra

STEPS = algebra.steps(states=2)
each_step = pytest.mark.parametrize("step", STEPS, ids=lambda step: step.name)


@pytest.mark.parametrize("states", [1, 2, 3, 4])
def test_every_step_holds(states):
    assert [step.name for step in algebra.steps(states) if not step.holds()] == []


@each_step
def test_a_step_with_one_symbol_doubled_on_one_side_fails(step):
    left = sympy.Matrix(step.left).xreplace(step.definitions).expand()
    assert left.free_symbols
    for symbol in left.free_symbols:
        assert not replace(step, left=tuple(left.xreplace({symbol: 2 * symbol}))).holds(), symbol


@pytest.mark.parametrize("step", [step for step in STEPS if any(step.gap)], ids=lambda step: step.name)
def test_an_inequality_turned_round_fails(step):
    # With the gap negated the identity is still true, so only the test of its sign can refuse this.
    assert not replace(step, left=step.right, right=step.left, gap=tuple(-gap for gap in step.gap)).holds()
    assert not replace(step, gap=(sympy.S.Zero,) * len(step.gap)).holds()


def test_discounting_needs_rows_that_sum_to_at_most_one():
    (step,) = (step for step in STEPS if step.name == "discounting")
    assert not replace(step, definitions={}).holds()


@pytest.mark.parametrize(
    "q",
    [
        lambda m, v: m.r + m.P @ v,
        lambda m, v: m.gamma * (m.r + m.P @ v),
        lambda m, v: m.r + m.gamma**2 * (m.P @ v),
        lambda m, v: m.r - m.gamma * (m.P @ v),
    ],
    ids=["discount dropped", "reward discounted", "discount doubled", "wrong sign"],
)
def test_a_wrong_operator_fails(q, monkeypatch):
    monkeypatch.setattr(Bellman, "q", q)
    failed = {step.name for step in algebra.steps(2) if not step.holds()}
    assert {"unrolling", "substitution", "performance-difference", "ceiling"} <= failed


@pytest.mark.parametrize("states", [0, -1, 2.0, "3", 1000])
def test_a_bad_size_is_refused(states):
    with pytest.raises(RefdpError, match="states"):
        algebra.steps(states)
