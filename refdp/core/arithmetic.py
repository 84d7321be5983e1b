"""The two arithmetics. Every operator and algorithm is written once, over this interface."""

from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from flint import fmpq

from refdp.core.arrays import Vector
from refdp.core.errors import ConvergenceError
from refdp.core.numbers import to_float
from refdp.core.rational import RationalMatrix, float_matrix, to_floats

Scalar: TypeAlias = Any
Matrix: TypeAlias = Any
"""Has `shape`, `indptr`, `indices`, rows by `[positions]`, and `@` with a vector or its own kind."""


class Arithmetic(Protocol):
    """Converts exact numbers to its own, and solves a linear system in them."""

    @property
    def ordered(self) -> bool:
        """Whether its numbers can be compared, as a maximum needs."""

    def scalar(self, x: fmpq) -> Scalar: ...

    def vector(self, x: Vector) -> Vector: ...

    def matrix(self, P: RationalMatrix) -> Matrix: ...

    def solve(self, P: Matrix, gamma: Scalar, r: Vector) -> Vector:
        """The v with v = r + gamma P v. At gamma 1, every state must be able to end."""


@dataclass(frozen=True)
class ExactArithmetic:
    ordered = True

    def scalar(self, x: fmpq) -> Scalar:
        return x

    def vector(self, x: Vector) -> Vector:
        return x

    def matrix(self, P: RationalMatrix) -> Matrix:
        return P

    def solve(self, P: Matrix, gamma: Scalar, r: Vector) -> Vector:
        from refdp.core.linear import solve_exactly

        return solve_exactly(P, gamma, r).numbers.copy()


@dataclass(frozen=True)
class FloatArithmetic:
    ordered = True

    def scalar(self, x: fmpq) -> Scalar:
        return to_float(x)

    def vector(self, x: Vector) -> Vector:
        return to_floats(x)

    def matrix(self, P: RationalMatrix) -> Matrix:
        return float_matrix(P.rounded(), P.indices, P.indptr, P.columns)

    def solve(self, P: Matrix, gamma: Scalar, r: Vector) -> Vector:
        from refdp.core.linear import float_solver

        solver = float_solver(gamma * P)
        if solver is None or not np.isfinite(v := solver(r)).all():
            raise ConvergenceError("this linear system is singular or overflows in floats; use exact=True")
        return v


EXACT: Arithmetic = ExactArithmetic()
FLOAT: Arithmetic = FloatArithmetic()
