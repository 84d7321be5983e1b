"""The lessons' theorems that `refdp.theorems` does not state, on random models in exact numbers."""

from itertools import count, pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from sympy import Rational, oo

from refdp.core.errors import UndefinedValueError
from refdp.core.mdp import MDP
from refdp.core.operators import advantages, backup, discounted_return, residual
from refdp.oracle.solving import evaluate, solve
from refdp.testing.strategies import discounts, mdps, policies, values
from refdp.textbook.steps import policy_iteration_steps

few = settings(max_examples=settings().max_examples // 2)


@given(st.lists(st.integers(-9, 9), min_size=1), discounts())
def test_returns_are_bounded(rewards, gamma):
    total, gamma = discounted_return(rewards, gamma), Rational(gamma)
    assert abs(total) <= max(map(abs, rewards)) / (1 - gamma)
    assert total == rewards[0] + gamma * discounted_return(rewards[1:], gamma)


@few
@given(mdps(gamma=discounts()), st.data())
def test_comparison(mdp, data):
    policy = data.draw(st.none() | policies(mdp, stochastic=True))
    truth = solve(mdp).values if policy is None else evaluate(mdp, policy)
    v = backup(mdp, data.draw(values(mdp)), policy)
    after = backup(mdp, v, policy)
    for sign in (1, -1):
        # The least shift that makes the hypothesis true.
        shift = max(0, *(sign * (after[s] - v[s]) for s in v)) / (1 - mdp.gamma)
        w = {s: v[s] + sign * shift for s in v}
        assert all(sign * (w[s] - x) >= 0 for s, x in backup(mdp, w, policy).items())
        assert all(sign * (w[s] - truth[s]) >= 0 for s in v)


@few
@given(mdps(states=st.integers(3, 6), gamma=st.sampled_from(["0", "1/3", "1/2", "9/10"])), st.data())
def test_policy_iteration_keeps_its_rate(mdp, data):
    steps = list(policy_iteration_steps(mdp, data.draw(policies(mdp)), exact=True))
    best, gamma = solve(mdp), mdp.gamma
    for old, new in pairwise(steps):
        assert all(x <= new.values[s] <= best.values[s] for s, x in backup(mdp, old.values).items())
    K = next(K for K in count() if gamma**K < 1 - gamma)
    live = [s for s in mdp.states if mdp.actions(s)]
    assert len(steps) - 1 <= K * sum(len(mdp.actions(s)) - 1 for s in live)
    for step in steps[:-1]:
        s = max(live, key=lambda s, step=step: best.values[s] - best.q[s][step.policy[s]])
        assert all(later.policy[s] != step.policy[s] for later in steps[step.number + K :])


@few
@given(mdps(gamma=1, ends="possibly"), st.data())
def test_policy_iteration_stays_among_policies_that_end(mdp, data):
    steps = list(policy_iteration_steps(mdp, data.draw(policies(mdp, ending=True)), exact=True))
    for step in steps:
        assert -oo not in evaluate(mdp, step.policy, criterion="proper").values()
    assert steps[-1].values == solve(mdp, criterion="proper").values


def has_witness(mdp, v):
    """Condition 3 of theorem 8.5, as a linear programme in w."""
    advantage, rows, limits = advantages(mdp, v), [np.zeros(len(v))], [0]
    for i, s in enumerate(mdp.states):
        for a in (a for a in mdp.actions(s) if advantage[s][a] == 0):
            rows.append(-np.eye(len(v))[i])
            limits.append(float(v[s]))
            for p, t, _, done in mdp.outcomes(s, a):
                rows[-1][mdp.states.index(t)] += 0 if done else float(p)
    return linprog(np.zeros(len(v)), rows, limits, bounds=(None, None)).success


def test_the_three_conditions_are_enough():
    seen = set()

    @given(mdps(states=st.integers(1, 3), actions=2, gamma=1, rewards=st.integers(-1, 1)))
    def check(mdp):
        for policy in product(*(mdp.actions(s) or [None] for s in mdp.states)):
            try:
                v = evaluate(mdp, policy)
            except UndefinedValueError:
                continue
            # A policy has finite values just if it meets condition 2 with them.
            if np.isfinite(np.asarray(v)).all() and residual(mdp, v) == 0:
                seen.add(witnessed := has_witness(mdp, v))
                assert not witnessed or v == solve(mdp).values

    check()
    assert True in seen


@pytest.mark.parametrize(("value", "expected"), [(0, True), (-1, False)])
def test_the_third_condition_tells_the_fine_from_waiting(value, expected):
    fine = MDP([{"wait": [(1, 0, 0)], "pay": [(1, 0, -1, True)]}], gamma=1)
    assert has_witness(fine, {0: value}) == expected
