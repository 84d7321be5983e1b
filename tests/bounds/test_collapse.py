import numpy as np
from hypothesis import given

import refdp
from refdp.core.collapse import collapse
from refdp.core.policy import Policy
from refdp.core.rational import signs
from refdp.testing.strategies import mdps


def collapsed(mdp):
    model = mdp.bellman(exact=True)
    return collapse(model, signs(model.r))


@given(mdps(gamma=1))
def test_no_free_loop_is_left_and_v_star_is_a_fixed_point(mdp):
    model, v = collapsed(mdp).model, refdp.solve(mdp).values.data.numbers
    assert not model.graph.end_components(model.r == 0).any()
    assert (model.optimality(v) == v).all()


@given(mdps(gamma=1, sign="nonnegative"))
def test_any_greedy_policy_of_the_collapsed_model_attains_v_star(mdp):
    found, values = collapsed(mdp), refdp.solve(mdp).values
    greedy = found.model.greedy(found.model.q(values.data.numbers))
    assert refdp.evaluate(mdp, Policy(mdp.labels, found.policy(greedy))) == values


@given(mdps(gamma=1, sign="nonpositive", finite=False) | mdps(gamma=1, sign="nonnegative", finite=False))
def test_with_rewards_of_one_sign_every_infinity_is_found(mdp):
    found = collapsed(mdp)
    assert not found.unsure.any()
    assert np.array_equal(found.infinite, refdp.solve(mdp).values.data.infinite)
