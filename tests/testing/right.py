"""Right solvers, in as many styles as people write them. None may ever fail a default check."""

import copy
import random
from collections import defaultdict, namedtuple
from fractions import Fraction

import numpy as np

import refdp


def backup(outcomes, V, gamma):
    return sum(p * (r + gamma * V[s] * (not done)) for p, s, r, done in outcomes)


def arrays(P):
    T, R = np.zeros((len(P), len(P[0]), len(P))), np.zeros((len(P), len(P[0])))
    for s, actions in P.items():
        for a, outcomes in actions.items():
            for p, t, r, done in outcomes:
                R[s, a] += p * r
                T[s, a, t] += 0 if done else p
    return T, R


def greedy(V, P, gamma):
    return [max(P[s], key=lambda a: backup(P[s][a], V, gamma), default=None) for s in range(len(P))]


def textbook(P, gamma=1.0, theta=1e-10):
    V = np.zeros(len(P))
    while True:
        Q = np.zeros((len(P), len(P[0])))
        for s in range(len(P)):
            for a in range(len(P[s])):
                for p, t, r, done in P[s][a]:
                    Q[s][a] += p * (r + gamma * V[t] * (not done))
        if np.max(np.abs(V - np.max(Q, axis=1))) < theta:
            return V, lambda s, Q=Q: np.argmax(Q[s])
        V = np.max(Q, axis=1)


def vectorised(P, gamma, theta=1e-10):
    T, R = arrays(P)
    V = np.zeros(len(P))
    while True:
        Q = R + gamma * T @ V
        V, old = Q.max(axis=1), V
        if np.abs(V - old).max() < theta:
            return V, Q.argmax(axis=1)


def loose(P, gamma):
    return vectorised(P, gamma, 1e-8)


def tight(P, gamma):
    return vectorised(P, gamma, 1e-13)


def in_place(P, *, discount):
    V, delta = dict.fromkeys(P, 0.0), 1
    while delta > 1e-9:
        delta = 0
        for s in reversed(P):
            best = max((backup(outcomes, V, discount) for outcomes in P[s].values()), default=0)
            delta, V[s] = max(delta, abs(best - V[s])), best
    return V, dict(enumerate(greedy(V, P, discount)))


def linear(P, gamma):
    T, R = arrays(P)
    states, policy = np.arange(len(P)), np.random.randint(len(P[0]), size=len(P))
    while True:
        V = np.linalg.solve(np.eye(len(P)) - gamma * T[states, policy], R[states, policy])
        Q = R + gamma * T @ V
        better = Q.max(axis=1) > Q[states, policy] + 1e-12 * max(1, abs(V).max())
        if not better.any():
            return V, policy
        policy = np.where(better, Q.argmax(axis=1), policy)


def policy_evaluation(pi, P, gamma=1.0, theta=1e-10):
    V = [0.0] * len(P)
    while True:
        V, old = [backup(P[s][pi(s)], V, gamma) for s in P], V
        if max(abs(x - y) for x, y in zip(V, old, strict=True)) < theta:
            return V


def policy_improvement(V, P, gamma=1.0):
    return greedy(V, P, gamma).__getitem__


def policy_iteration(P, gamma=1.0, theta=1e-10):
    policy = [0] * len(P)
    while True:
        V = policy_evaluation(policy.__getitem__, P, gamma, theta)
        better = {
            s: a
            for s, a in enumerate(greedy(V, P, gamma))
            if backup(P[s][a], V, gamma) > backup(P[s][policy[s]], V, gamma) + 1e-8
        }
        if not better:
            return V, policy
        policy = [better.get(s, a) for s, a in enumerate(policy)]


def fixed_sweeps(gamma, P):
    T, R = arrays(P)
    Q = np.zeros_like(R)
    for _ in range(2000):
        Q = R + gamma * T @ Q.max(axis=1)
    return Q, Q.max(axis=1, keepdims=True), np.eye(len(P[0]))[Q.argmax(axis=1)], 2000


def swapped_and_chatty(env, theta=1e-9, discount_factor=1.0):
    print("solving", env.nS, "states")
    V, policy = vectorised(copy.deepcopy(env.P), discount_factor, theta)
    return policy.astype(float), V


def shares_ties(P, nS, nA, gamma, tol):
    T, R = arrays(P)
    Q = R + gamma * T @ vectorised(P, gamma, tol)[0]
    best = Q.max(axis=1, keepdims=True) - 1e-10 <= Q
    assert Q.shape == (nS, nA)
    return {"policy": best / best.sum(axis=1, keepdims=True), "V": Q.max(axis=1)}


def asynchronous(P, gamma):
    V, order, delta = defaultdict(random.random), list(P), 1
    while delta > 1e-10:
        delta = 0
        random.shuffle(order)
        for s in order:
            best = max(backup(outcomes, V, gamma) for outcomes in P[s].values())
            delta, V[s] = max(delta, abs(best - V[s])), best
    return namedtuple("Result", "sweeps policy values")(0, greedy(V, P, gamma), V)


def programme(P, gamma):
    from scipy.optimize import linprog

    T, R = arrays(P)
    rows = (gamma * T - np.eye(len(P))[:, None]).reshape(-1, len(P))
    V = linprog(np.ones(len(P)), rows, -R.ravel(), bounds=(None, None)).x
    return V, (R + gamma * T @ V).argmax(axis=1)


def exact(P, gamma):
    solution = refdp.solve(refdp.MDP(P, gamma))
    return solution.values, solution.policy


def in_fractions(P, gamma):
    V, policy = linear(P, gamma)
    return list(map(Fraction, V)), [{a} for a in policy]


SOLVERS = [
    textbook,
    vectorised,
    loose,
    tight,
    in_place,
    linear,
    policy_iteration,
    policy_evaluation,
    policy_improvement,
    fixed_sweeps,
    swapped_and_chatty,
    shares_ties,
    asynchronous,
    programme,
    exact,
    in_fractions,
]
