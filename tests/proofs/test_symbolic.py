"""The symbolic discount, against the exact oracle, sympy's own algebra and published answers."""

from itertools import pairwise

import pytest
import sympy
from flint import fmpq, fmpq_poly
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational

from refdp.core.errors import TooLargeError
from refdp.core.mdp import MDP
from refdp.oracle.solving import evaluate, solve
from refdp.testing.strategies import mdps, policies
from refdp.theorems import symbolic
from refdp.theorems.symbolic import gamma, q_functions, regimes, switch_points, value_functions
from refdp.theorems.symbolic_roots import sign_changes

PUTERMAN = MDP([[[("1/2", 0, 5), ("1/2", 1, 5)], [(1, 1, 10)]], [[(1, 1, -1)]]], gamma=1)


def race(*streams):
    """A first choice among fixed streams of rewards, so each q is the polynomial with those coefficients."""
    table = {"start": {i: [(1, (i, 1), stream[0])] for i, stream in enumerate(streams)}}
    for i, stream in enumerate(streams):
        table |= {(i, t): {"on": [(1, (i, t + 1), r)]} for t, r in enumerate(stream) if t}
        table[i, len(stream)] = {}
    return MDP(table, gamma=0)


def test_putermans_example():
    v = value_functions(PUTERMAN, [0, 0])
    assert sympy.cancel(v[0] - (5 - Rational(11, 2) * gamma) / ((1 - gamma / 2) * (1 - gamma))) == 0
    assert v[1] == -1 / (1 - gamma)
    first, second = regimes(PUTERMAN)
    assert (first.low, first.high, second.low, second.high) == (0, Rational(10, 11), Rational(10, 11), 1)
    assert (first.policy[0], second.policy[0], second.values[0]) == (1, 0, v[0])
    assert [regime.policy[0] for regime in regimes(PUTERMAN, minimize=True)] == [0, 1]


def test_irrational_switch_points():
    assert switch_points(race([1], [0, 1, 1])) == (sympy.sqrt(5) / 2 - Rational(1, 2),)
    assert switch_points(race([1], [0, 1, 0, 0, 0, 2])) == (sympy.CRootOf(2 * gamma**5 + gamma - 1, 0),)


def test_a_policy_can_come_back():
    found = regimes(race([0], [1, -5, 5]))
    assert [regime.policy["start"] for regime in found] == [1, 0, 1]
    assert [regime.high for regime in found[:2]] == sorted(sympy.solve(1 - 5 * gamma + 5 * gamma**2))


@pytest.mark.parametrize(
    ("streams", "expected"),
    [
        ([[0], [-1, 4, -4]], ()),  # touches at 1/2, the first discount tried, and never crosses
        ([[0], [-1, 6, -12, 8]], (Rational(1, 2),)),  # a triple root
        ([[0], [-1, 2], [-2, 4]], (Rational(1, 2),)),  # the second is optimal at 1/2 alone
        ([[0], [0, 1], [0, 0, 1]], ()),  # ties at 0 and at 1 are no switches
        ([[1], [0, 0, 2], [-1, 0, 4]], (sympy.sqrt(2) / 2,)),  # three meet at an irrational point
    ],
)
def test_ties(streams, expected):
    assert switch_points(race(*streams)) == expected


def test_switch_points_closer_than_floats_can_tell():
    tiny = Rational(1, 10**200)
    first, second = switch_points(race([0], [-1, 0, 2], [-2 - tiny, 0, 4]))
    assert (first**2, second**2) == (Rational(1, 2), (1 + tiny) / 2)


@settings(max_examples=20)
@given(st.data())
def test_functions_agree_with_the_oracle(data):
    mdp = data.draw(mdps())
    policy = data.draw(policies(mdp, stochastic=data.draw(st.booleans())))
    v, q, at = dict(value_functions(mdp, policy)), q_functions(mdp, policy), Rational(5, 7)
    exact = evaluate(mdp.with_gamma(at), policy)
    for s in mdp.states:
        assert v[s].subs(gamma, at) == exact[s]
        for a, function in q[s].items():
            outcomes = mdp.outcomes(s, a)
            assert function.subs(gamma, at) == sum(
                p * (r + (0 if done else at * exact[t])) for p, t, r, done in outcomes
            )


@given(mdps(states=st.integers(2, 5), actions=st.integers(2, 3)))
def test_regimes_agree_with_the_oracle(mdp):
    found = regimes(mdp)
    assert (found[0].low, found[-1].high) == (0, 1)
    for a, b in pairwise(found):
        assert a.high == b.low and a.optimal_actions != b.optimal_actions
    for regime in found:
        low, high = (Rational(str(end.evalf(80))) for end in (regime.low, regime.high))
        for at in (low + (high - low) / 10**9, high - (high - low) / 10**9):
            assert evaluate(mdp.with_gamma(at), regime.policy) == solve(mdp.with_gamma(at)).values
    assert found[-1].optimal_actions == solve(mdp, criterion="blackwell").optimal_actions


@given(st.lists(st.lists(st.integers(-9, 9), min_size=2, max_size=5).filter(any), min_size=1, max_size=3))
def test_sign_changes_agree_with_sympy(factors):
    p = sympy.prod(sympy.Poly(coefficients, gamma) for coefficients in factors)
    expected = [root for root, times in p.real_roots(multiple=False) if times % 2 and -2 < root < 2]
    ours = sign_changes(fmpq_poly([int(c) for c in reversed(p.all_coeffs())]), fmpq(-2), fmpq(2))
    assert [float(root.number()) for root in sorted(ours)] == pytest.approx([float(x) for x in expected])


def test_long_results_print_briefly():
    mdp = race([1], [0, 1, 0, 0, 0, 2 + Rational(1, 10**60)])
    last = regimes(mdp)[-1]
    assert repr(last).startswith("Regime(low=about 0.689139, high=1, ")
    assert "'start': <degree 5 over degree 0>" in repr(last.values)
    assert "{0: 1, 1: <degree 5 over degree 0>}" in repr(q_functions(mdp, last.policy))
    assert "degree 5" in last.values._repr_html_()


def test_a_maximum_of_functions_is_refused():
    model = symbolic.bellman(PUTERMAN)
    with pytest.raises(TypeError, match="no order"):
        model.optimality(model.zeros())


def test_a_model_past_the_limit_is_refused():
    with pytest.raises(TooLargeError, match="limited to"):
        regimes(MDP([[[(1, 0, 0)]]] * (symbolic.MAX_STATES + 1), gamma=0))
