"""Choosing the way to an exact solution: densely, by lifting, or component by component."""

import numpy as np
from flint import fmpq

from refdp.core.arrays import Ints, Vector, objects, offsets_of, owners
from refdp.core.graph import strong_components
from refdp.core.linear.elimination import eliminate
from refdp.core.linear.lifting import bits_needed, lift
from refdp.core.linear.system import MAX_BITS, System, refuse_size
from refdp.core.progress import report
from refdp.core.rational import ZERO, Extended, RationalMatrix

TINY = 20
"""Up to this many states, FLINT's dense solver is the fastest."""
_SHORT = 400  # bits of precision that are always worth a try: large models often have short answers


def solve_exactly(P: RationalMatrix, gamma: fmpq, r: Vector) -> Extended:
    """The v with v = r + gamma P v. At gamma 1, every state must be able to end."""
    system = System.of(P, gamma, r)
    if len(system) <= TINY:
        return Extended.finite(system.solve_densely())
    component = strong_components(owners(system.M.indptr), system.M.indices, len(system))
    sizes = np.bincount(component)
    if sizes.max() > TINY and 8 * sizes.max() >= len(system):
        return _connected(system)
    if 8 * sizes[sizes > 1].sum() >= len(system) and (v := lift(system, _SHORT)):
        return v
    return Extended.finite(_by_components(system, component, sizes))


def _connected(system: System) -> Extended:
    needed = bits_needed(system)
    if len(system) * needed <= MAX_BITS:
        return lift(system, needed) or Extended.finite(eliminate(system))
    return lift(system, _SHORT) or refuse_size()


def _by_components(system: System, component: Ints, sizes: Ints) -> Vector:
    """Back-substitution, which keeps each state's own denominator.

    SciPy numbers a component only after all that it leads to (Pearce's algorithm), so counting
    upwards is a topological order. `None` stands for a value not yet known, and no sum survives it.
    """
    report("solving exactly: one component after another")
    order, bounds = np.argsort(component, kind="stable"), offsets_of(sizes)
    M = system.M
    first, successors, weights, totals = (
        M.indptr.tolist(),
        M.indices.tolist(),
        M.weights.tolist(),
        M.totals.tolist(),
    )
    rhs = system.rhs.tolist()
    v = np.full(len(system), None, dtype=object)
    done = bits = 0
    for cyclic in [*np.flatnonzero(sizes > 1).tolist(), len(sizes)]:
        for i in order[done : bounds[cyclic]].tolist():
            x = rhs[i]
            for e in range(first[i], first[i + 1]):
                term = v[successors[e]] if weights[e] == 1 else v[successors[e]] * weights[e]
                x = x + term if x else term
            v[i] = x = x if totals[i] == 1 else x / totals[i]
            if (bits := bits + 2 * x.height_bits()) > MAX_BITS:
                refuse_size()
        if cyclic < len(sizes):
            states = order[bounds[cyclic] : (done := bounds[cyclic + 1])]
            v[states] = ZERO
            part = system.part(states, v)
            v[states] = part.solve_densely() if len(part) <= TINY else _connected(part).numbers
            if (bits := bits + 2 * sum(x.height_bits() for x in v[states])) > MAX_BITS:
                refuse_size()
    return objects(v)
