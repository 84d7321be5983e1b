"""A faulty solver for each known way of going wrong, with its scope and the cause to be named."""

import random
from typing import NamedTuple

import numpy as np

from tests.testing.right import arrays, backup, exact, greedy, in_place, linear, vectorised


class Faulty(NamedTuple):
    solver: object
    scope: str
    cause: str | None
    options: dict


FAULTY = {}


def fault(cause, scope="discounted", **options):
    def register(solver):
        FAULTY[solver.__name__] = Faulty(solver, scope, cause, options)
        return solver

    return register


def settled(old, new, sweep):
    return np.abs(new - old).max() < 1e-10


def sweeps(P, gamma, q=backup, best=max, stop=settled, dtype=float):
    V = np.zeros(len(P), dtype)
    for sweep in range(1, 10**9):
        V, old = np.array([best([q(row, V, gamma) for row in P[s].values()]) for s in P], dtype), V
        if stop(old, V, sweep):
            return V, [int(np.argmax([q(row, V, gamma) for row in P[s].values()])) for s in P]


def edited(P, edit):
    return {s: {a: edit(s, row) for a, row in actions.items()} for s, actions in P.items()}


def each(P, edit):
    return edited(P, lambda s, row: [edit(*outcome) for outcome in row])


def solved(T, R, gamma, policy):
    states = np.arange(len(R))
    return np.linalg.solve(np.eye(len(R)) - gamma * T[states, policy], R[states, policy])


def improving(P, gamma, by=1e-10, rounds=10**9, evaluate=solved, policy=None):
    T, R = arrays(P)
    policy = np.zeros(len(P), int) if policy is None else policy
    for _ in range(rounds):
        V = evaluate(T, R, gamma, policy)
        Q = R + gamma * T @ V
        better = Q.max(axis=1) > Q[np.arange(len(P)), policy] + by * max(1, abs(V).max())
        if not better.any():
            break
        policy = np.where(better, Q.argmax(axis=1), policy)
    return evaluate(T, R, gamma, policy), policy


def swept(T, R, gamma, policy):
    states, V = np.arange(len(R)), np.zeros(len(R))
    while True:
        V, old = R[states, policy] + gamma * T[states, policy] @ V, V
        if abs(V - old).max() < 1e-12:
            return V


# The backup.


@fault("discount-dropped")
def discount_dropped(P, gamma):
    return sweeps(P, 1, stop=lambda old, new, sweep: sweep > 3000 or settled(old, new, sweep))


@fault("discount-twice")
def discount_doubled(P, gamma):
    return vectorised(P, gamma * gamma)


@fault("reward-discounted")
def discount_on_reward(P, gamma):
    return sweeps(P, gamma, lambda row, V, g: sum(p * g * (r + V[t] * (not d)) for p, t, r, d in row))


@fault("outcomes-overwritten")
def outcomes_overwritten(P, gamma):
    return sweeps(P, gamma, lambda row, V, g: backup(row[-1:], V, g))


@fault("repeats-lost")
def repeated_next_states(P, gamma):
    return vectorised(edited(P, lambda s, row: list({o[1]: o for o in row}.values())), gamma)


@fault("rewards-unweighted")
def rewards_unweighted(P, gamma):
    return sweeps(P, gamma, lambda row, V, g: sum(r + p * g * V[t] * (not d) for p, t, r, d in row))


@fault("transposed")
def axes_transposed(P, gamma):
    T, R = arrays(P)
    V = np.zeros(len(P))
    for _ in range(300):
        Q = R + gamma * T.transpose(2, 1, 0) @ V
        V = Q.max(axis=1)
    return V, Q.argmax(axis=1)


@fault("max-from-zero")
def maximum_from_zero(P, gamma):
    return sweeps(P, gamma, best=lambda q: max(0, *q))


@fault("max-from-zero")
def values_assumed_non_negative(P, gamma):
    return sweeps(P, gamma, best=lambda q: np.clip(q, 0, None).max())


@fault("missing-action-zero", "ragged")
def missing_action_at_zero(P, gamma):
    width = max(1, *map(len, P.values()))
    full = {s: {a: P[s].get(a, [(1, s, 0, True)]) for a in range(width)} for s in P}
    V = vectorised(full, gamma)[0]
    return V, greedy(V, P, gamma)


@fault("actions-from-state-0", "ragged")
def action_count_from_state_0(P, gamma):
    return in_place({s: {a: P[s][a] for a in P[0] if a in P[s]} for s in P}, discount=gamma)


# Endings.


@fault("done-ignored")
def bootstraps_through_done(P, gamma):
    return vectorised(each(P, lambda p, t, r, d: (p, t, r, False)), gamma)


@fault("done-misplaced")
def done_by_state(P, gamma):
    over = {t for actions in P.values() for row in actions.values() for _, t, _, d in row if d}
    return vectorised(each(P, lambda p, t, r, d: (p, t, r, t in over)), gamma)


@fault("last-reward-dropped")
def last_reward_dropped(P, gamma):
    return vectorised(each(P, lambda p, t, r, d: (p, t, r * (not d), d)), gamma)


@fault("last-reward-twice")
def last_reward_twice(P, gamma):
    return vectorised(each(P, lambda p, t, r, d: (p, t, r * (1 + d), d)), gamma)


@fault("terminal-earns")
def terminal_keeps_earning(P, gamma):
    return vectorised(edited(P, lambda s, row: [(p, t, r, d and t != s) for p, t, r, d in row]), gamma)


@fault("no-actions", "ragged")
def no_actions_crashes(P, gamma):
    return sweeps(P, gamma)


# Stopping.


@fault("span-without-offset")
def span_without_offset(P, gamma):
    return sweeps(P, gamma, stop=lambda old, new, _: np.ptp(new - old) < 1e-10)


@fault("small-residual")
def small_residual(P, gamma):
    return vectorised(P, gamma, 1e-7)


@fault("sweep-cap")
def silent_cap(P, gamma):
    return sweeps(P, gamma, stop=lambda old, new, sweep: sweep == 1000 or settled(old, new, sweep))


@fault("stops-early")
def unsound_bound(P, gamma):
    largest = max(abs(arrays(P)[1]).max(), 1e-3)
    bound = np.log(1e-4 / largest) / np.log(gamma) / 2 if gamma else 1
    return sweeps(P, gamma, stop=lambda old, new, sweep: sweep >= bound * (1 + len(P) % 2 / 9))


@fault("residual-without-abs")
def residual_without_abs(P, gamma):
    return sweeps(P, gamma, stop=lambda old, new, _: (new - old).max() < 1e-10)


@fault("residual-some-states")
def residual_of_last_state(P, gamma):
    return sweeps(P, gamma, stop=lambda old, new, _: abs(new[-1] - old[-1]) < 1e-10)


@fault("stops-at-once")
def aliased(P, gamma):
    V = np.zeros(len(P))
    while True:
        old = V
        for s in P:
            V[s] = max(backup(row, old, gamma) for row in P[s].values())
        if abs(V - old).max() < 1e-10:
            return V, greedy(V, P, gamma)


@fault("threshold-unreachable", "episodic")
def threshold_unreachable(P, gamma):
    return vectorised(P, gamma, 1e-8 * (1 - gamma))


@fault("stops-at-once", task="evaluate")
def evaluation_of_one_sweep(pi, P, gamma):
    return [backup(P[s][pi[s]], np.zeros(len(P)), gamma) for s in P]


@fault("improvement-left")
def stability_of_last_state(P, gamma):
    T, R = arrays(P)
    policy = np.zeros(len(P), int)
    while True:
        V = solved(T, R, gamma, policy)
        Q = R + gamma * T @ V
        if Q[-1].max() <= Q[-1, policy[-1]] + 1e-9:
            return V, policy
        policy = Q.argmax(axis=1)


@fault("cycles-on-ties")
def cycles_on_ties(P, gamma):
    T, R = arrays(P)
    policy = np.zeros(len(P), int)
    while True:
        V = solved(T, R, gamma, policy)
        policy, old = (R + gamma * T @ V).argmax(axis=1), policy
        if (policy == old).all():
            return V, policy


@fault("cycles-on-ties", "episodic")
def textbook_policy_iteration(P, gamma):
    T, R = arrays(P)
    policy = np.zeros(len(P), int)
    while True:
        V = swept(T, R, gamma, policy)
        policy, old = (R + gamma * T @ V).argmax(axis=1), policy
        if (policy == old).all():
            return V, policy


@fault("policy-repeats")
def stops_when_policy_repeats(P, gamma):
    return sweeps(P, gamma, stop=lambda old, new, _: greedy(old, P, gamma) == greedy(new, P, gamma))


@fault("improvement-left")
def fifty_improvements(P, gamma):
    return improving(P, gamma, rounds=50)


@fault("improvement-left", "large")
def two_hundred_improvements(P, gamma):
    return improving(P, gamma, rounds=200)


# Gamma 1.


@fault("singular-system", "total")
def singular_at_absorbing_states(P, gamma):
    return linear(P, gamma)


@fault("endless-evaluation", "total", skip=["*/free-loops", "*/phantom*"])
def evaluates_endless_policy(P, gamma):
    return improving(P, gamma, evaluate=swept)


@fault("free-loop", "total")
def takes_free_loop(P, gamma):
    V = np.asarray(exact(P, gamma)[0])
    return V, greedy(V, P, gamma)


@fault("lower-fixed-point", "total", skip=["*/costly-loops", "*/search", "*/infinite", "*/undefined"])
def lower_fixed_point(P, gamma):
    return improving(P, gamma, evaluate=swept)


@fault("unattainable-values", "total", promise="values", skip=["*/infinite", "*/undefined"])
def unattainable_reward(P, gamma):
    return sweeps(P, gamma, stop=lambda old, new, sweep: sweep > 9999 or settled(old, new, sweep))


@fault("number-for-infinity", "total")
def infinity_as_a_number(P, gamma):
    V, policy = exact(P, gamma)
    return np.nan_to_num(np.asarray(V), posinf=1e9, neginf=-1e9), policy


@fault("number-for-infinity", "total")
def undefined_as_a_number(P, gamma):
    try:
        return exact(P, gamma)
    except Exception:
        return exact(P, 0.999999)


@fault("zero-probability", "total")
def zero_probability_edge(P, gamma):
    def real(row):
        total = sum(p or 2**-40 for p, *_ in row)
        return [((p or 2**-40) / total, *rest) for p, *rest in row]

    return exact(edited(P, lambda s, row: real(row)), gamma)


# Numbers.


@fault("tolerance-hides")
def tolerance_hides_improvement(P, gamma):
    return improving(P, gamma, by=1e-6)


@fault("integer-truncation")
def integer_values(P, gamma):
    return sweeps(P, gamma, dtype=int, stop=lambda old, new, sweep: sweep > 300 or (old == new).all())


@fault("integer-truncation", "extreme", layout="sas", skip=["*/near-one", "*/tiny"])
def integer_arrays(P, R, gamma):
    V = np.zeros_like(R[:, 0])
    for _ in range(3000):
        V[:] = (R + gamma * P @ V).max(axis=1)
    return V, (R + gamma * P @ V).argmax(axis=1)


@fault("float32")
def single_precision(P, gamma):
    T, R = (x.astype(np.float32) for x in arrays(each(P, lambda p, t, r, d: (p, t, np.float32(r), d))))
    V = np.zeros(len(P), np.float32)
    for _ in range(3000):
        Q = R + np.float32(gamma) * T @ V
        V, old = Q.max(axis=1), V
        if (old == V).all():
            break
    return V, Q.argmax(axis=1)


@fault("gamma-zero")
def gamma_zero_divides(P, gamma):
    return vectorised(P, gamma, min(1e-9, 1e-8 * (1 - gamma) / gamma))


@fault("constant-rewards")
def constant_rewards_crash(P, gamma):
    R = arrays(P)[1]
    if R.size > 1:
        1 / float(np.ptp(R))
    return vectorised(P, gamma)


@fault("rare-dropped")
def prunes_rare_outcomes(P, gamma):
    return vectorised(edited(P, lambda s, row: [o for o in row if o[0] > 1e-8]), gamma)


@fault("sweep-cap", "extreme")
def generous_cap(P, gamma):
    T, R = arrays(P)
    V = np.zeros(len(P))
    for _ in range(5000):
        Q = R + gamma * T @ V
        V, old = Q.max(axis=1), V
        if (old == V).all():
            break
    return V, Q.argmax(axis=1)


# The interface.


@fault("depends-on-seed")
def depends_on_seed(P, gamma):
    V, policy = vectorised(P, gamma)
    return V, [random.choice(list(P[s])) if random.random() < 0.1 else policy[s] for s in P]


@fault("changes-input")
def changes_input(P, gamma):
    for actions in P.values():
        for row in actions.values():
            row.sort()
    return vectorised(P, gamma)


@fault("gamma-ignored")
def gamma_ignored(P, gamma):
    return vectorised(P, 0.9)


_cache = {}


@fault("keeps-state")
def cache_forgets_gamma(P, gamma):
    if repr(P) not in _cache:
        _cache[repr(P)] = vectorised(P, gamma)
    return _cache[repr(P)]


@fault(None)
def sparse_path_disagrees(P, gamma):
    T, _ = arrays(P)
    sparse = len(P) > 10 and np.count_nonzero(T) < T.size / 5
    return vectorised(edited(P, lambda s, row: [(1, *max(row)[1:])]) if sparse else P, gamma)


# Only the policy is wrong.


@fault("done-ignored")
def policy_ignores_done(P, gamma):
    V = vectorised(P, gamma)[0]
    return V, greedy(V, each(P, lambda p, t, r, d: (p, t, r, False)), gamma)


@fault("discount-dropped", task="improve")
def improvement_drops_gamma(V, P, gamma):
    return greedy(V, P, 1)


@fault("done-ignored", task="evaluate")
def evaluation_ignores_done(policy, P, gamma):
    T, R = arrays(each(P, lambda p, t, r, d: (p, t, r, False)))
    return np.linalg.solve(np.eye(len(P)) - gamma * np.einsum("sa,sat->st", policy, T), (policy * R).sum(1))


@fault("mixed-policy", task="evaluate")
def evaluation_drops_exploration(policy, P, gamma):
    T, R = arrays(P)
    policy = policy * (policy > 1e-3)
    return np.linalg.solve(np.eye(len(P)) - gamma * np.einsum("sa,sat->st", policy, T), (policy * R).sum(1))


# Sizes and scales.


@fault("max-from-sentinel", "extreme")
def minus_a_trillion_for_infinity(P, gamma):
    return sweeps(P, gamma, best=lambda q: max(-1e12, *q))


@fault("tolerance-hides", "extreme")
def fine_tolerance(P, gamma):
    return improving(P, gamma, by=5e-8)


@fault(None)
def actions_in_a_byte(P, gamma):
    V, policy = linear(P, gamma)
    return V, policy.astype(np.int8) % len(P[0])


@fault(None, "large")
def states_in_a_byte(P, gamma):
    return vectorised(each(P, lambda p, t, r, d: (p, t % 256, r, d)), gamma)


@fault("improvement-left")
def as_many_improvements_as_states(P, gamma):
    return improving(P, gamma, rounds=len(P) + 1)


@fault("improvement-left")
def eliminates_actions_too_soon(P, gamma):
    T, R = arrays(P)
    V, change = np.zeros(len(P)), 1
    while change > 1e-10:
        Q = R + gamma * T @ V
        V, change = Q.max(axis=1), abs(Q.max(axis=1) - V).max()
        R = np.where(V[:, None] - gamma * change / (1 - gamma) > Q, -np.inf, R)
    return V, Q.argmax(axis=1)


@fault("tolerance-hides")
def policy_from_float32(P, gamma):
    T, R = arrays(P)
    V = linear(P, gamma)[0]
    return V, (R + gamma * T @ V).astype(np.float32).argmax(axis=1)


@fault("improvement-left")
def twenty_improvements(P, gamma):
    return improving(P, gamma, rounds=20)
