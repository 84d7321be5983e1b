"""Small random tables that are hard at gamma 1, drawn without refdp's own strategies."""

import random
from fractions import Fraction
from math import inf

import sympy
from hypothesis import strategies as st

REWARDS = [[0, 0, 0, 1, -1], [0, 1, -1, 2, -2], [0, 0, -1, -2], [0, 0, 0, 1], [1, -1, -3, Fraction(1, 2)]]
SPLITS = [[1], [1], [1], [Fraction(1, 2)] * 2, [Fraction(1, 3), Fraction(2, 3)], [0, 1], [Fraction(1, 3)] * 3]


def random_table(rng, n, most_actions=3):
    """Half are shaped by a potential, which turns free cycles into balanced ones."""
    rewards, ending = rng.choice(REWARDS), rng.choice([0, 0.15, 0.3])
    potential = [rng.randint(-2, 2) for _ in range(n)] if rng.random() < 0.5 else [0] * n

    def outcome(s, p, reward):
        t, done = rng.randrange(n), rng.random() < ending
        return Fraction(p), t, reward - potential[s] + (0 if done else potential[t]), done

    def action(s):
        reward = rng.choice(rewards)
        return [
            outcome(s, p, reward if rng.random() < 0.9 else rng.choice(rewards)) for p in rng.choice(SPLITS)
        ]

    return [
        [action(s) for _ in range(0 if rng.random() < 0.1 else rng.randint(1, most_actions))]
        for s in range(n)
    ]


def tables(most_states=4):
    return st.builds(
        lambda seed, n: random_table(random.Random(seed), n), st.integers(), st.integers(1, most_states)
    )


gammas = st.sampled_from([1] * 9 + [0, Fraction(1, 2), 1 - Fraction(1, 10**9)])


def negated(table):
    return [[[(p, t, -r, done) for p, t, r, done in outcomes] for outcomes in actions] for actions in table]


def plain(values):
    """refdp's values as a list of Fractions and float infinities."""
    infinities = {sympy.oo: inf, -sympy.oo: -inf}
    return [infinities.get(x) or Fraction(x.p, x.q) for x in values.values()]


def garnet(n, seed=0, probability=lambda weight, total: Fraction(weight, total), ending=0):
    rng = random.Random(seed)

    def action():
        weights, reward = [rng.randint(1, 30) for _ in range(3)], rng.randint(-20, 20)
        return [
            (probability(w, sum(weights)), rng.randrange(n), reward, rng.random() < ending) for w in weights
        ]

    return [[action() for _ in range(3)] for _ in range(n)]
