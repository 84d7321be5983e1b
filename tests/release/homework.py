"""A right solver, for `refdp check` in an installed copy."""


def value_iteration(P, gamma, theta=1e-10):
    V = [0.0] * len(P)
    while True:
        Q = [[sum(p * (r + gamma * V[t] * (not done)) for p, t, r, done in P[s][a]) for a in P[s]] for s in P]
        V, old = [max(q) for q in Q], V
        if max(abs(x - y) for x, y in zip(V, old, strict=True)) < theta:
            return V, [q.index(max(q)) for q in Q]
