"""The examples reproduce the tables of their sources.

Figures are laid out as their grids. A dot is a cell with no figure, and an arrow is an action.
"Morales" is Grokking Deep Reinforcement Learning, chapter 3, and that chapter's notebook in
github.com/mimoralea/gdrl (BSD-3-Clause). Sutton and Barto's figures are from the second edition, by
way of public transcriptions that agree with one another.
"""

from fractions import Fraction

import numpy as np
import pytest
from sympy import Rational

import refdp
from refdp import examples, textbook
from refdp.examples import FROZEN_LAKE_POLICIES, named


def assert_figures(values, figures, within):
    for state, figure in zip(values, figures.split(), strict=True):
        if figure != ".":
            assert abs(Fraction(values[state]) - Fraction(figure)) <= Fraction(within), f"state {state}"


def arrows(text, actions="<v>^"):
    return [None if arrow == "." else actions.index(arrow) for arrow in "".join(text.split())]


def assert_optimum(mdp, figures, within, policy=None):
    solution = refdp.solve(mdp)
    assert_figures(solution.values, figures, within)
    if policy is not None:
        assert refdp.evaluate(mdp, policy) == solution.values
    return solution


def uniform(mdp):
    return np.full((len(mdp.states), 4), 0.25)


# Morales's walks.

ALWAYS_LEFT = [0] * 7
SWEEPS = {
    0: "  0  0       0       0       0       0       0",
    1: "  0  0       0       0       0       0.1667  0",
    2: "  0  0       0       0       0.0278  0.2222  0",
    3: "  0  0       0       0.0046  0.0463  0.2546  0",
    4: "  0  0       0.0008  0.0093  0.0602  0.2747  0",
    5: "  0  0.0001  0.0018  0.0135  0.0705  0.2883  0",
    6: "  0  0.0003  0.0029  0.0171  0.0783  0.2980  0",
    7: "  0  0.0006  0.0040  0.0202  0.0843  0.3052  0",
    8: "  0  0.0009  0.0050  0.0228  0.0891  0.3106  0",
    9: "  0  0.0011  0.0059  0.0249  0.0929  0.3147  0",
    10: " 0  0.0014  0.0067  0.0267  0.0959  0.3180  0",
    104: "0  0.0027  0.0110  0.0357  0.1099  0.3324  0",
}


@pytest.mark.parametrize("exact", [True, False])
def test_slippery_walk_five_sweep_by_sweep(exact):
    mdp = named("slippery-walk-five")
    for number, figures in SWEEPS.items():
        steps = textbook.policy_evaluation_steps(mdp, ALWAYS_LEFT, exact=exact)
        assert_figures(textbook.after(steps, number).values, figures, "0.00005")
    steps = textbook.policy_evaluation_steps(mdp, ALWAYS_LEFT, exact=exact)
    assert textbook.theta_rule(steps, 1e-10).number == 104


def test_slippery_walk_five():
    mdp = named("slippery-walk-five")
    assert_figures(
        refdp.evaluate(mdp, ALWAYS_LEFT), ". 0.00275 0.01099 0.03571 0.10989 0.33242 .", "0.000005"
    )
    assert_optimum(mdp, ". 0.66758 0.89011 0.96429 0.98901 0.99725 .", "0.000005", arrows(".>>>>>.", "<>"))


def test_the_bandit_walks():
    assert refdp.solve(named("bandit-walk")).q[1] == {0: 0, 1: 1}
    assert refdp.solve(named("bandit-slippery-walk")).q[1] == {0: Rational(1, 5), 1: Rational(4, 5)}


# Morales's Frozen Lake, at gamma 0.99.

CAREFUL = """
    0.4079  0.3754  0.3543  0.3438
    0.4203  .       0.1169  .
    0.4454  0.4840  0.4328  .
    .       0.5884  0.7107  .
"""
OPTIMAL = """
    0.5420  0.4988  0.4707  0.4569
    0.5585  .       0.3583  .
    0.5918  0.6431  0.6152  .
    .       0.7417  0.8628  .
"""
OPTIMAL_POLICY = arrows("<^^^ <.<. ^v<. .>v.")

# Policy iteration from the adversarial policy. Its path depends on how ties are broken.
ROAD_TO_OPTIMAL = {
    "^^^^ ^.^. <<<. .<<.": "0.00 0.00 0.00 0.00   0.00 . 0.00 .   0.00 0.00 0.00 .   . 0.00 0.00 .",
    "<<<< <.<. <<<. .<v.": "0.00 0.00 0.04 0.02   0.00 . 0.07 .   0.00 0.00 0.19 .   . 0.00 0.50 .",
    "<v>^ <.<. <v<. .v>.": "0.00 0.05 0.16 0.15   0.00 . 0.17 .   0.00 0.22 0.35 .   . 0.33 0.67 .",
    "v>>^ <.<. vv<. .>>.": "0.12 0.09 0.19 0.19   0.15 . 0.20 .   0.19 0.38 0.43 .   . 0.53 0.71 .",
    "<^>^ <.<. ^v<. .>v.": "0.52 0.38 0.26 0.25   0.54 . 0.28 .   0.57 0.62 0.58 .   . 0.72 0.85 .",
    "<^<^ <.<. ^v<. .>v.": "0.53 0.45 0.38 0.37   0.55 . 0.32 .   0.58 0.63 0.60 .   . 0.73 0.86 .",
    "<^^^ <.<. ^v<. .>v.": "0.54 0.50 0.47 0.46   0.56 . 0.36 .   0.59 0.64 0.62 .   . 0.74 0.86 .",
}


@pytest.mark.parametrize(
    ("name", "actions"),
    [
        ("random", "2013 0.2. 313. .21."),
        ("go-get-it", "2210 1.1. 221. .22."),
        ("careful", "0333 0.3. 310. .22."),
        ("adversarial", "3333 3.3. 000. .00."),
    ],
)
def test_the_named_policies(name, actions):
    assert list(FROZEN_LAKE_POLICIES[name]) == arrows(actions, "0123")


def test_careful_improves_to_optimal_in_one_step():
    lake = named("frozen-lake")
    careful = refdp.evaluate(lake, FROZEN_LAKE_POLICIES["careful"])
    assert_figures(careful, CAREFUL, "0.00005")
    improved = textbook.policy_improvement(lake, careful, exact=True)
    assert list(improved.values()) == OPTIMAL_POLICY
    assert_figures(refdp.evaluate(lake, improved), OPTIMAL, "0.00005")
    for exact in (True, False):
        steps = textbook.policy_iteration_steps(lake, FROZEN_LAKE_POLICIES["careful"], exact=exact)
        assert [step.number for step in steps] == [0, 1]


def test_the_frozen_lake_optimum():
    solution = assert_optimum(named("frozen-lake"), OPTIMAL, "0.00005", OPTIMAL_POLICY)
    assert solution.optimal_actions[6] == {0, 2}


@pytest.mark.parametrize(("policy", "figures"), ROAD_TO_OPTIMAL.items(), ids=range(len(ROAD_TO_OPTIMAL)))
def test_the_road_from_the_adversarial_policy(policy, figures):
    assert_figures(refdp.evaluate(named("frozen-lake"), arrows(policy)), figures, "0.005")


def test_the_modified_lake():
    figures = """
        0.433  0.353  0.409  0.280
        0.461  .      0.450  .
        0.636  0.884  0.831  .
        .      0.945  0.977  .
    """
    assert_optimum(named("frozen-lake-modified"), figures, "0.0005", arrows("v^v^ <.v. >v<. .>>."))


def test_russell_and_norvig():
    """As Morales's notebook prints it."""
    figures = """
        0.812  0.868  0.918  .
        0.762  .      0.660  .
        0.705  0.655  0.611  0.388
    """
    assert_optimum(named("russell-norvig"), figures, "0.0005", arrows(">>>. ^.^. ^<<<"))


# Sutton and Barto.


def test_figure_3_2():
    figures = """
         3.3   8.8   4.4   5.3   1.5
         1.5   3.0   2.3   1.9   0.5
         0.1   0.7   0.7   0.4  -0.4
        -1.0  -0.4  -0.4  -0.6  -1.2
        -1.9  -1.3  -1.2  -1.4  -2.0
    """
    mdp = named("gridworld-5x5")
    assert_figures(refdp.evaluate(mdp, uniform(mdp)), figures, "0.05")


def test_figure_3_5():
    figures = """
        22.0  24.4  22.0  19.4  17.5
        19.8  22.0  19.8  17.8  16.0
        17.8  19.8  17.8  16.0  14.4
        16.0  17.8  16.0  14.4  13.0
        14.4  16.0  14.4  13.0  11.7
    """
    assert_optimum(named("gridworld-5x5"), figures, "0.05")


def test_figure_4_1():
    figures = """
          0  -14  -20  -22
        -14  -18  -20  -20
        -20  -20  -18  -14
        -22  -20  -14    0
    """
    mdp = named("gridworld-4x4")
    assert_figures(refdp.evaluate(mdp, uniform(mdp)), figures, 0)


def test_bold_play_is_optimal_and_staking_nothing_only_looks_so():
    """Example 4.3, for which the book has only a plot."""
    mdp = named("gambler")
    solution = refdp.solve(mdp)
    assert [solution.values[s] * 25 for s in (25, 50, 75)] == [4, 10, 16]
    assert refdp.evaluate(mdp, lambda s: min(s, 100 - s)) == solution.values
    assert all({0, min(s, 100 - s)} <= solution.optimal_actions[s] for s in range(1, 100))
    assert set(refdp.evaluate(mdp, lambda s: 0).values()) == {0}


def test_the_gambler_with_a_worse_coin():
    """From github.com/dennybritz/reinforcement-learning, whose value iteration stopped at 1e-4."""
    figures = {
        1: 0.0000724792480,
        10: 0.00708471239,
        20: 0.0283388495,
        25: 0.0625,
        40: 0.113360151,
        50: 0.25,
        60: 0.271254137,
        75: 0.4375,
        80: 0.453440603,
        90: 0.590080452,
        99: 0.837972371,
    }
    values = refdp.solve(examples.gambler(1, heads=0.25)).values
    assert {s: float(values[s]) for s in figures} == pytest.approx(figures, abs=1e-4)


# The cars to move, by those at the first site (rows) and the second. The book's figure 4.2 is a plot, so
# this is the output of a public program for its example 4.2.
JACKS_POLICY = """
     0  0  0  0  0  0  0  0 -1 -1 -2 -2 -2 -3 -3 -3 -3 -3 -4 -4 -4
     0  0  0  0  0  0  0  0  0 -1 -1 -1 -2 -2 -2 -2 -2 -3 -3 -3 -3
     0  0  0  0  0  0  0  0  0  0  0 -1 -1 -1 -1 -1 -2 -2 -2 -2 -2
     0  0  0  0  0  0  0  0  0  0  0  0  0  0  0 -1 -1 -1 -1 -1 -2
     0  0  0  0  0  0  0  0  0  0  0  0  0  0  0  0  0  0  0 -1 -1
     1  1  1  0  0  0  0  0  0  0  0  0  0  0  0  0  0  0  0  0  0
     2  2  1  1  0  0  0  0  0  0  0  0  0  0  0  0  0  0  0  0  0
     3  2  2  1  1  0  0  0  0  0  0  0  0  0  0  0  0  0  0  0  0
     3  3  2  2  1  1  0  0  0  0  0  0  0  0  0  0  0  0  0  0  0
     4  3  3  2  2  1  0  0  0  0  0  0  0  0  0  0  0  0  0  0  0
     4  4  3  3  2  1  0  0  0  0  0  0  0  0  0  0  0  0  0  0  0
     5  4  4  3  2  1  1  0  0  0  0  0  0  0  0  0  0  0  0  0  0
     5  5  4  3  2  2  1  0  0  0  0  0  0  0  0  0  0  0  0  0  0
     5  5  4  3  3  2  1  0  0  0  0  0  0  0  0  0  0  0  0  0  0
     5  5  4  4  3  2  1  0  0  0  0  0  0  0  0  0  0  0  0  0  0
     5  5  5  4  3  2  1  0  0  0  0  0  0  0  0  0  0  0  0  0  0
     5  5  5  4  3  2  1  1  0  0  0  0  0  0  0  0  0  0  0  0  0
     5  5  5  4  3  2  2  1  1  0  0  0  0  0  0  0  0  0  0  0  0
     5  5  5  4  3  3  2  2  1  1  1  1  0  0  0  0  0  0  0  0  0
     5  5  5  4  4  3  3  2  2  2  2  1  1  1  1  1  0  0  0  0  0
     5  5  5  5  4  4  3  3  3  3  2  2  2  2  2  1  1  1  0  0  0
"""


def assert_jacks_optimum(found):
    assert list(found.policy.values()) == list(map(int, JACKS_POLICY.split()))
    corners = [float(found.values[state]) for state in [(0, 0), (20, 20)]]
    assert corners == pytest.approx([421.414063, 636.989607], abs=5e-7)  # from a separate float solver


def test_jacks_car_rental():
    *_, last = textbook.policy_iteration_steps(named("jacks-car-rental"), lambda s: 0)
    assert_jacks_optimum(last)
    assert last.number == 4  # figure 4.2 shows five policies, from the one that never moves a car


@pytest.mark.slow
def test_jacks_car_rental_exactly():
    assert_jacks_optimum(refdp.solve(named("jacks-car-rental")))


# Other libraries' documentation.


def test_the_forest():
    """From the docstring of pymdptoolbox's PolicyIteration."""
    assert_optimum(named("forest"), "26.244 29.484 33.484", 0, [0, 0, 0])


def test_puterman():
    """From the docstring of QuantEcon's DiscreteDP, after Puterman's section 3.1."""
    assert_optimum(named("puterman"), "-8.57142857 -20", "5e-9", [0, 0])
    best = [refdp.solve(examples.puterman(gamma)).optimal_actions[0] for gamma in ("0.909", "10/11", "0.91")]
    assert best == [{1}, {0, 1}, {0}]
