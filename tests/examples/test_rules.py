"""Parameters change the models as documented, by comparison with peers, formulas and plain enumeration."""

import inspect
import math
from collections import Counter
from fractions import Fraction
from itertools import product

import gymnasium
import numpy as np
import pytest
from mdptoolbox import example as toolbox
from sympy import Rational

import refdp
from refdp import examples, textbook
from refdp.examples import NAMES, named

TWO_STARTS = ["SFFHF", "FHFFG", "FFSFF"]


@pytest.mark.parametrize("gamma", [0.99, 1])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"layout": "8x8"}, {"map_name": "8x8"}),
        ({"layout": TWO_STARTS, "success": 1}, {"desc": TWO_STARTS, "is_slippery": False}),
        (
            {"success": 0.8, "goal_reward": 3, "hole_reward": -1, "step_reward": -0.01},
            {"success_rate": 0.8, "reward_schedule": (3, -1, -0.01)},
        ),
    ],
)
def test_frozen_lake_is_gymnasiums(ours, theirs, gamma):
    lake, environment = (
        examples.frozen_lake(gamma, **ours),
        gymnasium.make("FrozenLake-v1", **theirs).unwrapped,
    )
    peer = refdp.MDP(environment.P, gamma, start=environment.initial_state_distrib)
    solution, expected = refdp.solve(lake), refdp.solve(peer)
    assert solution.values == expected.values
    assert all(solution.q[s] == expected.q[s] for s in lake.states if lake.actions(s))
    assert lake.start == peer.start
    assert (lake.grid.rows, lake.grid.columns) == environment.desc.shape
    assert lake.grid.marks.replace(" ", "F") == environment.desc.tobytes().decode()


def test_a_layout_may_be_one_string():
    assert examples.frozen_lake(1, layout="\n  SFH\r\n  FFG\n") == examples.frozen_lake(
        1, layout=("SFH", "FFG")
    )


@pytest.mark.parametrize("states", [2, 3, 7])
def test_the_forest_is_the_toolboxs(states):
    P, R = toolbox.forest(S=states, r1=5, r2=3, p=0.25)
    mdp = examples.forest(0.9, states=states, wait_reward=5, cut_reward=3, fire=0.25)
    for s, a in product(range(states), range(2)):
        outcomes = {(o.next, float(o.p), float(o.reward)) for o in mdp.outcomes(s, a)}
        assert outcomes == {(t, p, R[s, a]) for t, p in enumerate(P[a, s]) if p}


@pytest.mark.parametrize("length", [1, 2, 9])
def test_a_walk_is_the_gamblers_ruin(length):
    mdp = examples.walk(1, length=length, forward=0.6, backward=0.3)
    odds, (start,) = Rational(1, 2), mdp.start
    assert refdp.solve(mdp).start_value == (1 - odds**start) / (1 - odds ** (length + 1))
    assert mdp.grid.marks.index("S") == start == (length + 1) // 2


def test_a_fair_gambler_wins_in_proportion_to_the_capital():
    values = refdp.solve(examples.gambler(1, heads=0.5, goal=7)).values
    assert [7 * v for v in values.values()] == [0, 1, 2, 3, 4, 5, 6, 0]


def test_a_larger_gridworld_costs_the_way_to_the_nearer_corner():
    values = refdp.solve(examples.gridworld_4x4(1, size=6)).values
    assert list(values.values()) == [-min(i + j, 10 - i - j) for i, j in product(range(6), repeat=2)]


def test_russell_and_norvigs_world_without_slipping():
    solution = refdp.solve(examples.russell_norvig(1, step_reward=-0.1, success=1))
    assert solution.start_value == Rational(1, 2)  # five moves, and the exit


@pytest.mark.parametrize("arm", [1, 2, 40])
def test_haddad_monmege_is_worth_p(arm):
    assert refdp.solve(examples.haddad_monmege(1, arm=arm, p=0.7)).start_value == Rational(7, 10)


def test_haddad_monmege_fools_the_theta_rule():
    steps = textbook.value_iteration_steps(examples.haddad_monmege(1, arm=25))
    assert textbook.theta_rule(steps, 1e-6).values[25] < 0.001


@pytest.mark.parametrize(("states", "branching"), [(1, 1), (9, 3), (120, 120)])
def test_a_garnet_has_the_shape_asked_for(states, branching):
    mdp = examples.garnet(0.5, states=states, actions=2, branching=branching)
    assert len(mdp.states) == states
    for s in mdp.states[:9]:
        assert mdp.actions(s) == (0, 1)
        assert len({o.next for o in mdp.outcomes(s, 1) if o.p > 0 and not o.done}) == branching


def test_jacks_rules_by_enumerating_a_day():
    capacity, requests, returns = 3, (1.5, 2), (0.5, 0)
    mdp = examples.jacks_car_rental(
        0.9, capacity=capacity, max_move=2, requests=requests, returns=returns, rental_reward=7, move_cost=3
    )

    def day(cars, site):
        night, rentals = Counter(), 0
        for asked, back in product(range(25), repeat=2):
            p = math.prod(
                math.exp(-mean) * mean**k / math.factorial(k)
                for k, mean in [(asked, requests[site]), (back, returns[site])]
            )
            night[min(max(cars - asked, 0) + back, capacity)] += p
            rentals += p * min(asked, cars)
        return night, rentals

    days = {key: day(*key) for key in product(range(capacity + 1), range(2))}
    for i, j in mdp.states:
        assert mdp.actions((i, j)) == tuple(
            a for a in range(-2, 3) if (i - a, 0) in days and (j + a, 1) in days
        )
        for a in mdp.actions((i, j)):
            (first, rentals_1), (second, rentals_2) = days[i - a, 0], days[j + a, 1]
            outcomes = mdp.outcomes((i, j), a)
            expected = {(k, m): first[k] * second[m] for k, m in mdp.states}
            assert {o.next: float(o.p) for o in outcomes} == pytest.approx(expected, abs=1e-14)
            assert float(outcomes[0].reward) == pytest.approx(7 * (rentals_1 + rentals_2) - 3 * abs(a))


@pytest.mark.parametrize("name", NAMES)
def test_every_name_gives_a_model_with_a_start(name):
    mdp = named(name.upper().replace("-", "_"), gamma="1/7")
    assert mdp.gamma == Rational(1, 7)
    assert all(mdp.actions(s) for s in mdp.start)


def test_gamma_0_is_a_gamma():
    assert named("forest", 0).gamma == 0


def test_no_function_has_a_default_gamma():
    builders = [f for f in map(vars(examples).get, examples.__all__) if callable(f) and f is not named]
    assert {inspect.signature(f).parameters["gamma"].default for f in builders} == {inspect.Parameter.empty}


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("jack", "mean jacks-car-rental"),
        ("gamlber", "mean gambler"),
        ("", "are bandit-walk, "),
        (None, "are"),
    ],
)
def test_an_unknown_name_gets_a_hint(name, hint):
    with pytest.raises(refdp.ModelError, match=hint):
        named(name)


def test_numbers_of_any_kind_give_the_same_model():
    models = {
        examples.gambler(1, heads=p, goal=np.int64(6)) for p in (0.4, "2/5", Fraction(2, 5), np.float32(0.4))
    }
    assert len(models) == 1


@pytest.mark.parametrize(
    ("build", "parameters", "message"),
    [
        (examples.walk, {"length": 0}, "length must be .* not 0"),
        (examples.walk, {"forward": 0.8, "backward": 0.3}, "sum to 11/10"),
        (examples.gambler, {"heads": 40}, "heads is 40"),
        (examples.gambler, {"heads": math.nan}, "heads: nan"),
        (examples.gambler, {"goal": 100.0}, "goal must be"),
        (examples.forest, {"states": True}, "states must be"),
        (examples.forest, {"cut_reward": "much"}, "cut_reward: 'much'"),
        (examples.garnet, {"states": 3}, "branching is 4"),
        (examples.garnet, {"seed": None}, "seed must be"),
        (examples.frozen_lake, {"layout": "5x5"}, "row 1: '5' .* \"8x8\""),
        (examples.frozen_lake, {"layout": ["SF", "FFG"]}, "row 2: it has 3 cells"),
        (examples.frozen_lake, {"layout": ["FG"]}, "no start"),
        (examples.frozen_lake, {"layout": []}, "layout must be"),
        (examples.frozen_lake, {"layout": 8}, "layout must be"),
        (examples.jacks_car_rental, {"requests": 3}, "requests must be a pair"),
        (examples.jacks_car_rental, {"returns": (1, -1)}, "returns is"),
        (examples.jacks_car_rental, {"rental_reward": "1e400"}, "reward: .* not a finite"),
    ],
)
def test_a_bad_parameter_is_named(build, parameters, message):
    with pytest.raises(refdp.ModelError, match=message):
        build(1, **parameters)


@pytest.mark.parametrize(
    ("build", "size"),
    [
        (examples.walk, "length"),
        (examples.haddad_monmege, "arm"),
        (examples.gridworld_4x4, "size"),
        (examples.gambler, "goal"),
        (examples.forest, "states"),
        (examples.garnet, "states"),
        (examples.jacks_car_rental, "capacity"),
    ],
)
def test_an_absurd_size_is_refused(build, size):
    with pytest.raises(refdp.TooLargeError, match="limit"):
        build(1, **{size: 10**12})
