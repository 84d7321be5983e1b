"""Write a model and an answer as a certificate for the Lean checker.

Only `table` and `claim` are trusted, and they only copy. A wrong witness can get a right answer
rejected, but never a wrong one accepted.
"""

import sympy
from flint import fmpq, fmpq_mat, fmpz


def text(x):
    """FLINT prints integers of any length, which `str` does not."""
    if x in (sympy.oo, -sympy.oo):
        return "+inf" if x > 0 else "-inf"
    return str(fmpq(fmpz(x.p), fmpz(x.q)))


def table(mdp, sign=1):
    """P[s][a], with states and actions by position."""
    position = {s: i for i, s in enumerate(mdp.states)}
    return [
        [
            [[text(p), position[t], text(sign * r), bool(done)] for p, t, r, done in mdp.outcomes(s, a)]
            for a in mdp.actions(s)
        ]
        for s in mdp.states
    ]


def claim(mdp, values, policy, *, minimize=False):
    """The checker maximises, so to minimise is to negate rewards and values."""
    sign = -1 if minimize else 1
    return {
        "gamma": text(mdp.gamma),
        "P": table(mdp, sign),
        "values": [text(sign * values[s]) for s in mdp.states],
        "policy": [mdp.actions(s).index(policy[s]) if mdp.actions(s) else None for s in mdp.states],
    }


def certificate(mdp, values, policy, *, minimize=False):
    document = claim(mdp, values, policy, minimize=minimize)
    return document | {"witness": witness(document)} if mdp.gamma == 1 else document


class Step:
    """One action: its expected reward, and the moves after which the episode goes on."""

    def __init__(self, outcomes):
        self.reward = sum((fmpq(p) * fmpq(r) for p, _, r, _ in outcomes), fmpq())
        self.moves = [(fmpq(p), t) for p, t, _, done in outcomes if not done]

    def expect(self, v):
        return sum((p * v[t] for p, t in self.moves), fmpq())

    def merit(self, gain, bias, tie):
        """Near gamma 1, actions are ordered as these tuples are."""
        return self.expect(gain), self.reward + self.expect(bias), self.expect(tie)


def kernel(A):
    """A basis of the null space, as columns."""
    X, nullity = A.numer_denom()[0].nullspace()
    return fmpq_mat(A.nrows(), nullity, [X[i, j] for i in range(A.nrows()) for j in range(nullity)])


def analyse(steps):
    """A policy's (gain, bias, tie), and its expected number of steps in transient states.

    With the limiting matrix P* and the deviation matrix H = (I - P + P*)^-1 - P*, the three are
    P* r, H r and -H H r (Puterman, section 8.2).
    """
    n = len(steps)
    A = fmpq_mat(n, n)
    for s, step in enumerate(steps):
        A[s, s] += 1
        for p, t in step.moves:
            A[s, t] -= p
    right, left = kernel(A), kernel(A.transpose()).transpose()
    limit = right * (left * right).solve(left) if right.ncols() else fmpq_mat(n, n)
    r = fmpq_mat(n, 1, [step.reward for step in steps])
    gain = limit * r
    bias = (A + limit).solve(r - gain)
    tie = (A + limit).solve(-bias)
    duration = (A + limit).solve(fmpq_mat(n, 1, [int(limit[s, s] == 0) for s in range(n)]))
    return [x.entries() for x in (gain, bias, tie)], duration.entries()


def best_expansion(choices, steps, expansion):
    """Policy iteration on the three coefficients; ties keep the old action, so it ends."""
    while True:
        merits = {step: step.merit(*expansion) for options in choices for step in options}
        better = [max([old, *options], key=merits.get) for old, options in zip(steps, choices, strict=True)]
        if better == steps:
            return expansion
        steps, (expansion, _) = better, analyse(better)


def written(expansion, sign=1):
    names = "gain", "bias", "tie"
    return {name: [str(sign * x) for x in v] for name, v in zip(names, expansion, strict=True)}


def witness(document):
    """The evidence at gamma 1, from the model and the policy. The claimed values play no part."""
    choices = [[Step(outcomes) for outcomes in actions or [[]]] for actions in document["P"]]
    steps = [options[a or 0] for options, a in zip(choices, document["policy"], strict=True)]
    expansion, duration = analyse(steps)
    scale = max(map(abs, expansion[1])).ceil()
    return {
        "upper": written(best_expansion(choices, steps, expansion)),
        "lower": written(expansion, -1),
        "weight": [str(scale * t) for t in duration],
        "rate": str(1 - fmpq(1, max(1, max(duration).ceil()))),
    }
