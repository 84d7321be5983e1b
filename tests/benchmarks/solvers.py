"""Solvers for timing `refdp check`: a right one, a wrong one and one that hangs."""

import numpy as np


def right(P, gamma):
    """Value iteration as people write it in NumPy."""
    states, actions = len(P), len(P[0])
    T, R = np.zeros((states, actions, states)), np.zeros((states, actions))
    for s, a in np.ndindex(R.shape):
        for p, t, reward, done in P[s][a]:
            R[s, a] += p * reward
            T[s, a, t] += p * (not done)
    v = np.zeros(states)
    while True:
        q = R + gamma * T @ v
        old, v = v, q.max(axis=1)
        if abs(v - old).max() < 1e-10:
            return v, q.argmax(axis=1)


def wrong(P, gamma):
    """A later outcome overwrites an earlier one with the same next state."""
    return right({s: {a: {o[1]: o for o in P[s][a]}.values() for a in P[s]} for s in P}, gamma)


def hanging(P, gamma):
    while True:
        right(P, gamma)
