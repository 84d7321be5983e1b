"""Optimal values by trying every policy, straight from the definitions. It shares no code with refdp.

Limits as gamma rises to 1 are read off at gamma = 1 - 10^-60, where the tiny models of these tests,
whose numbers have a digit or two, are within 10^-40 of them.
"""

from fractions import Fraction
from itertools import product
from math import inf

EPSILON = Fraction(1, 10**60)
UNDEFINED = None


def policies(table):
    return list(product(*(range(len(actions)) or [None] for actions in table)))


def chain(table, policy):
    """Expected rewards and continuing probabilities. An entry of `policy` is an action or {action: p}."""
    n = len(table)
    r, P = [Fraction(0)] * n, [[Fraction(0)] * n for _ in range(n)]
    for s, entry in enumerate(policy):
        for a, share in (entry if isinstance(entry, dict) else {} if entry is None else {entry: 1}).items():
            for p, t, reward, done in table[s][a]:
                r[s] += share * p * reward
                P[s][t] += 0 if done else share * p
    return r, P


def discounted(r, P, gamma):
    n = len(r)
    rows = [[(i == j) - gamma * P[i][j] for j in range(n)] + [r[i]] for i in range(n)]
    for i in range(n):
        rows[i] = [x / rows[i][i] for x in rows[i]]
        for k in range(n):
            if k != i and rows[k][i]:
                rows[k] = [x - rows[k][i] * y for x, y in zip(rows[k], rows[i], strict=True)]
    return [row[n] for row in rows]


def rounded(x):
    return x.limit_denominator(10**18)


def gain_and_bias(r, P):
    v = discounted(r, P, 1 - EPSILON)
    gain = [rounded(x * EPSILON) for x in v]
    return gain, [rounded(x - g / EPSILON) for x, g in zip(v, gain, strict=True)]


def closure(edges):
    reach = [{s, *successors} for s, successors in enumerate(edges)]
    for middle in range(len(reach)):
        for reached in reach:
            if middle in reached:
                reached |= reach[middle]
    return reach


def kinds_reached(r, P, gain):
    """For each state, the kinds of never-ending recurrent class that it can reach."""
    reach = closure([[t for t, p in enumerate(row) if p] for row in P])
    kind = {}
    for s, reached in enumerate(reach):
        if all(s in reach[t] and sum(P[t]) == 1 for t in reached):
            even = "balanced" if any(r[t] for t in reached) else "free"
            kind[s] = "gaining" if gain[s] > 0 else "losing" if gain[s] < 0 else even
    return [{kind[t] for t in reached if t in kind} for reached in reach]


def total(kinds, bias):
    if {"gaining", "losing"} <= kinds:
        return UNDEFINED
    return (
        inf
        if "gaining" in kinds
        else -inf
        if "losing" in kinds
        else UNDEFINED
        if "balanced" in kinds
        else bias
    )


def value(table, policy, gamma):
    r, P = chain(table, policy)
    if gamma < 1:
        return discounted(r, P, gamma)
    gain, bias = gain_and_bias(r, P)
    return list(map(total, kinds_reached(r, P, gain), bias))


def survey(table):
    """For every policy and state: (gain, bias, kinds of class reached)."""
    found = []
    for policy in policies(table):
        r, P = chain(table, policy)
        gain, bias = gain_and_bias(r, P)
        found.append(list(zip(gain, bias, kinds_reached(r, P, gain), strict=True)))
    return list(zip(*found, strict=True))


def optimal(table, gamma):
    """v*, or UNDEFINED if `solve` must refuse."""
    if gamma < 1:
        return list(map(max, zip(*(value(table, policy, gamma) for policy in policies(table)), strict=True)))
    by_state = survey(table)
    can_gain = [any("gaining" in kinds for _, _, kinds in results) for results in by_state]
    doomed = [all("losing" in kinds for _, _, kinds in results) for results in by_state]
    for actions in table:
        for outcomes in actions:
            successors = [t for p, t, _, done in outcomes if p and not done]
            if any(can_gain[t] for t in successors) and any(doomed[t] for t in successors):
                return UNDEFINED
    v = []
    for results in by_state:
        gain, bias = max(result[:2] for result in results)
        v.append(inf if gain > 0 else -inf if gain < 0 else bias)
        if v[-1] not in [total(kinds, bias) for _, bias, kinds in results]:
            return UNDEFINED
    return v


def optimal_proper(table):
    by_state = survey(table)
    if any("gaining" in kinds for results in by_state for _, _, kinds in results):
        return UNDEFINED
    return [max((bias for _, bias, kinds in results if not kinds), default=-inf) for results in by_state]


def optimal_average(table):
    """The best gain, and with it the best bias."""
    return tuple(map(list, zip(*(max(r[:2] for r in results) for results in survey(table)), strict=True)))


def optimal_horizon(table, gamma, steps, s):
    """By expanding the whole tree of futures."""

    def q(outcomes):
        return sum(
            p * (reward + (0 if done else gamma * optimal_horizon(table, gamma, steps - 1, t)))
            for p, t, reward, done in outcomes
        )

    return max(map(q, table[s]), default=0) if steps else 0
