"""Factoring I - M in floats, unless the factors would fill the memory."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from refdp.core.arrays import Floats, owners
from refdp.core.graph import strong_components

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Solver: TypeAlias = Callable[[Floats], Floats]

MAX_FILL = 60_000_000
"""The most entries that the factors may be feared to have: those of a dense 7,700-state system."""
_DENSE = 250  # up to this size, dense factors are faster than sparse ones


def float_solver(M: "csr_array[np.float64]") -> Solver | None:
    """A function from b to the x with x = b + M x; None if that is singular or too costly to factor."""
    from scipy import sparse
    from scipy.linalg.lapack import dgetrf, dgetrs
    from scipy.sparse.linalg import splu

    n = M.shape[0]
    if n <= _DENSE or M.nnz > n * n // 8:
        factors, pivots, singular = dgetrf(np.identity(n) - M.toarray())
        return None if singular else lambda b: dgetrs(factors, pivots, b)[0]
    if fills_in(M):
        return None
    try:
        # I - M is diagonally dominant, so it needs no pivoting.
        return splu(
            sparse.eye_array(n, format="csc") - M.tocsc(), diag_pivot_thresh=0, relax=1, panel_size=4
        ).solve
    except RuntimeError:
        return None


def fills_in(M: "csr_array[np.float64]") -> bool:
    """Whether I - M has a strongly connected part too large and too tangled to factor.

    Eliminating a state with one successor adds no entry, and neither does work within a band.
    """
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    n = M.shape[0]
    if n * n <= MAX_FILL:
        return False
    source, successor = owners(M.indptr), M.indices
    component = strong_components(source, successor, n)
    within = (component[source] == component[successor]) & (source != successor)
    branching = np.bincount(component, np.bincount(source[within], minlength=n) > 1)
    if branching @ branching <= MAX_FILL:
        return False
    rank = np.empty(n, dtype=np.intp)
    rank[reverse_cuthill_mckee(M)] = np.arange(n)
    here, there = rank[source[within]], rank[successor[within]]
    band = np.zeros(n, dtype=np.intp)
    np.maximum.at(band, np.maximum(here, there), abs(here - there))
    return bool(band.sum() > MAX_FILL)
