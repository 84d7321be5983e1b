"""A good policy, found in floats."""

from itertools import count

import numpy as np

from refdp.core.arrays import Floats, Ints, Mask
from refdp.core.bellman import Bellman
from refdp.core.graph import Graph
from refdp.core.linear import float_solver
from refdp.core.progress import report

_NOISE = 2.0**-46  # relative to the size of the terms in a q


def magnitudes(model: Bellman, v: Floats) -> Floats:
    """The sum of the sizes of the terms in each q, which is what its rounding error grows with."""
    return model.with_rewards(abs(model.r)).q(abs(v))


def guess(model: Bellman, policy: Ints, *, must_end: bool) -> Ints:
    """Policy iteration, with sweeps between its steps. If `must_end`, `policy` ends, as will the result."""
    graph, v = model.graph, model.zeros()
    with np.errstate(all="ignore"):
        for step in count():
            report(f"searching in floats: step {step + 1}")
            evaluated = v
            for _ in range(min(12 + 4 * step, 200)):
                v = model.optimality(v)
            q = model.q(v)
            if not np.isfinite(q).all():
                return policy
            noise = _NOISE * magnitudes(model, v)[policy]
            better = model.greedy(q, keep=policy, within=noise)
            if must_end:
                better = _made_to_end(graph, better, model.greedy_set(q, noise), graph.choices(policy))
            if step and (better == policy).all():
                return policy
            process = model.under(better)
            solver = float_solver(model.gamma * process.P)
            if solver is None:
                return better
            policy, v = better, solver(process.r)
            noise = _NOISE * magnitudes(process, v)
            stable = (model.optimality(v) <= v + noise).all()
            if stable or (
                step and not (v - evaluated).sum() > 0 and not (v > evaluated + 1000 * noise).any()
            ):
                return policy
            if step > 20 + graph.size:
                return policy
    raise AssertionError


def _made_to_end(graph: Graph, policy: Ints, *preferences: Mask) -> Ints:
    """Reroute the states from which `policy` cannot end, by the first of the `preferences` that can."""
    ends = graph.reaching(np.zeros(graph.size, dtype=bool), graph.choices(policy), or_end=True).states
    for allowed in preferences:
        if ends.all():
            break
        ends, route = graph.reaching(ends, allowed, or_end=True)
        policy = np.where(route >= 0, route, policy)
    return policy
