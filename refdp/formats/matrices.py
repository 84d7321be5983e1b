"""A model from arrays, dense or sparse.

Either layout is first brought to one form: a matrix with a row for each pair, at s * A + a.
"""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from refdp.core.arrays import Ints, Mask, Vector, mask_of, offsets_of, owner, owners, row_sums
from refdp.core.columns import Column, Distributions
from refdp.core.errors import ModelError, TooLargeError, quote
from refdp.core.labels import NO_ACTION, Labels
from refdp.core.mdp import MDP, Grid
from refdp.core.numbers import Number
from refdp.core.table import Outcomes
from refdp.formats.pruning import Pruning

Layout: TypeAlias = Literal["sas", "ass"]
Matrix: TypeAlias = Any
"""A NumPy array, or one of SciPy's sparse arrays or matrices."""

MAX_TRANSITIONS = 2**31 - 1

_FORMS = {
    "sas": "P[s, a, s'], or one sparse (S*A, S) matrix",
    "ass": "P[a, s, s'], or a list of sparse (S, S) matrices",
}


def check_layout(layout: object) -> None:
    if not isinstance(layout, str) or layout not in _FORMS:
        forms = "; or ".join(f"{name!r} for {form}" for name, form in _FORMS.items())
        raise ModelError(f"the layout is {quote(layout)}, but must be {forms}")


def from_arrays(
    P: Any,
    R: Any,
    gamma: Number,
    *,
    layout: Layout,
    terminal: Iterable[int] | Vector = (),
    start: Mapping[Any, Number] | Sequence[Number] | Vector | None = None,
    grid: Grid | None = None,
) -> MDP:
    """A model with states 0 to S - 1 and actions 0 to A - 1. The arrays are copied.

    With `layout="sas"`, P is P[s, a, s'] or one sparse (S*A, S) matrix. With "ass" it is P[a, s, s'] or
    a list of sparse matrices. In both, R is R[s], R[s, a] or shaped like P, and -inf marks an action
    that a state lacks. The `terminal` states have no actions and are worth 0, whatever P and R say.

    >>> P = [[[0.5, 0.5], [0, 1]], [[0, 1], [0, 1]]]
    >>> mdp = from_arrays(P, [[5, 10], [-1, -np.inf]], gamma=0.95, layout="sas")
    >>> mdp.actions(0), mdp.actions(1)
    ((0, 1), (0,))
    """
    check_layout(layout)
    P, R = _as_matrix(P, "P"), _as_matrix(R, "R")
    n, width = _size(P, layout)
    offsets, successor, p = _entries(_by_pair(P, layout), n)
    ended = _terminal(terminal, n).repeat(width)
    reward, by_outcome, absent = _rewards(R, layout, n, width, offsets, successor, ended)

    first_choice: Ints = np.arange(0, n * width + 1, width)
    action_of = np.tile(np.arange(width, dtype=np.int32), n)
    if absent.any():
        left = Pruning(first_choice, offsets, absent)
        p, successor, offsets, done = left.outcomes(p, 1), left.successors(successor), left.offsets, left.done
        reward = left.outcomes(reward, 0) if by_outcome else left.choices(reward, 0)
        first_choice, action_of = left.first_choice, left.choices(action_of, NO_ACTION)
    else:
        p, offsets, done = p.copy(), offsets.copy(), np.zeros(len(p), dtype=bool)
    labels = Labels(range(n), range(width), first_choice, action_of)

    def place(outcome: int) -> str:
        choice = owner(offsets, outcome)
        return f"{labels.place(choice)}, next state {successor[outcome]}"

    rows = Distributions.of(offsets, Column.of_array(p, lambda i: f"{place(i)}, probability"), labels.place)
    if not absent.any():  # copied only now, into the room that the check of the rows has left
        successor, reward = successor.copy(), reward.copy()
    rewards = Column.of_array(reward, lambda i: f"{place(i) if by_outcome else labels.place(i)}, reward")
    return MDP.of(labels, Outcomes(rows, successor, rewards, done), gamma, start, grid)


def _is_sparse(x: object) -> bool:
    # Nobody holds a sparse matrix without having imported SciPy, which dense input need not wait for.
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(x))


def _as_matrix(x: Any, name: str) -> Matrix | list[Matrix]:
    """One array, dense or sparse, or a list of matrices if some are sparse."""
    if _is_sparse(x):
        return x
    nested = isinstance(x, (list, tuple))
    if (nested or (isinstance(x, np.ndarray) and x.dtype == object and x.ndim == 1)) and len(x):
        if any(map(_is_sparse, x)):
            parts = [_as_matrix(part, name) for part in x]
            if any(isinstance(m, list) or m.shape != parts[0].shape or m.ndim != 2 for m in parts):  # type: ignore[union-attr]
                raise ModelError(f"the matrices in {name} must all have one shape, (S, S)")
            return parts
        x, nested = list(x), True
    try:
        array = np.asarray(x)
        # In a list NumPy would make text of floats that stand beside text, and round long integers.
        if array.dtype.kind in "US" or (
            nested and array.dtype == np.float64 and (abs(array[np.isfinite(array)]) >= 2**53).any()
        ):
            return np.array(x, dtype=object)
    except ValueError:
        raise ModelError(f"{name} is not an array: its rows differ in length") from None
    if array.dtype.kind not in "biufO":
        raise ModelError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def _shape(x: Matrix | list[Matrix]) -> tuple[int, ...]:
    return (len(x), *x[0].shape) if isinstance(x, list) else tuple(x.shape)


def _size(P: Matrix | list[Matrix], layout: Layout) -> tuple[int, int]:
    """S and A."""
    shape = _shape(P)
    if all(shape):
        if len(shape) == 3 and layout == "ass" and shape[1] == shape[2]:
            return shape[1], shape[0]
        if len(shape) == 3 and layout == "sas" and shape[0] == shape[2] and not isinstance(P, list):
            return shape[0], shape[1]
        if len(shape) == 2 and layout == "sas" and shape[0] % shape[1] == 0:
            return shape[1], shape[0] // shape[1]
    found = "is a list of sparse matrices, of" if isinstance(P, list) else "has the"
    raise ModelError(f"P {found} shape {shape}, but the layout {layout!r} is {_FORMS[layout]}")


def _by_pair(x: Matrix | list[Matrix], layout: Layout) -> Matrix:
    """Something shaped like P as an [S, A, S] view if it is dense, or as an (S*A, S) CSR matrix."""
    shape = _shape(x)
    if isinstance(x, np.ndarray):
        return x.transpose(1, 0, 2) if layout == "ass" else x.reshape(shape[-1], -1, shape[-1])
    from scipy import sparse  # imported already, by whoever made x

    try:
        stacked: Any = sparse.vstack(list(map(sparse.csr_array, x))) if isinstance(x, list) else x
        matrix = sparse.csr_array(stacked.reshape(-1, shape[-1]) if stacked.ndim == 3 else stacked)
        matrix.check_format(full_check=True)
    except (ValueError, TypeError) as error:
        raise ModelError(f"a sparse matrix is not valid: {error}") from None
    if layout == "ass":
        matrix = matrix[np.arange(shape[0] * shape[1]).reshape(shape[:2]).T.ravel()]
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()  # so far it may share its arrays with the caller's
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix


def _entries(P: Matrix, n: int) -> tuple[Ints, Ints, Vector]:
    """The offsets, columns and values of all that is not zero. They may be the caller's own arrays."""
    if isinstance(P, np.ndarray):
        there = P != 0
        offsets, p = offsets_of(there.sum(axis=2).ravel()), P[there]
        successor = np.broadcast_to(np.arange(n, dtype=np.int32), P.shape)[there]
    else:
        offsets, successor, p = P.indptr, P.indices, P.data
    if len(p) + n > MAX_TRANSITIONS:
        raise TooLargeError(f"P is past the limit of {MAX_TRANSITIONS:,} transitions")
    return offsets.astype(np.int32, copy=False), successor.astype(np.int32, copy=False), p


def _terminal(terminal: Any, n: int) -> Mask:
    if terminal is None:
        terminal = ()
    if isinstance(terminal, str) or not np.iterable(terminal):
        raise ModelError(f"terminal must be a list of states, not {quote(terminal)}")
    listed = terminal.tolist() if isinstance(terminal, np.ndarray) else list(terminal)
    if len(listed) == n and all(isinstance(x, (bool, np.bool_)) for x in listed):
        return np.array(listed)
    for state in listed:
        if isinstance(state, bool) or not isinstance(state, (int, np.integer)) or not 0 <= state < n:
            raise ModelError(f"terminal: {quote(state)} is not one of the states 0 to {n - 1}")
    return mask_of(np.array(listed, dtype=np.intp), n)


def _minus_infinity(x: Vector) -> Mask:
    found: Mask = x == -np.inf
    return found | (x == "-inf") if x.dtype == object else found


def _rewards(
    R: Any, layout: Layout, n: int, width: int, offsets: Ints, successor: Ints, ended: Mask
) -> tuple[Vector, bool, Mask]:
    """The rewards, whether they go by outcome and not by pair, and the pairs that do not exist."""
    shape = _shape(R)
    if shape in ((n,), (n, width)) or (layout == "sas" and shape == (n * width,)):
        # Where two of these shapes are one, or one of them is P's, A is 1 and they mean the same.
        flat = (R.toarray() if _is_sparse(R) else R).ravel()
        flat = flat.repeat(width) if len(flat) == n else flat
        return flat, False, ended | _minus_infinity(flat)
    like_p = [(width, n, n)] if layout == "ass" else [(n, width, n), (n * width, n)]
    if shape not in like_p or (layout == "sas" and isinstance(R, list)):
        hint = ": transpose it" if shape == (width, n) else ""
        raise ModelError(
            f"R has the shape {shape}, but must be [S] = {(n,)}, [S, A] = {(n, width)} "
            f"or like P, {like_p[0]}{hint}"
        )
    R, pair = _by_pair(R, layout), owners(offsets)
    if isinstance(R, np.ndarray):
        reward = R[pair // width, pair % width, successor]
        marked = _minus_infinity(R).any(axis=2).ravel()
    else:
        reward = R[pair, successor] if len(pair) else R.data[:0]
        marked = row_sums(_minus_infinity(R.data).astype(np.intp), R.indptr) > 0
    # An action is absent if it has a -inf and nothing else can happen. Any other -inf that can is an error.
    others = row_sums((~_minus_infinity(reward)).astype(np.intp), offsets)
    return reward, True, ended | (marked & (others == 0))
