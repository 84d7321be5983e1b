"""Where a polynomial changes sign, exactly: real algebraic numbers that can be compared.

sympy's `CRootOf` compares by decimal expansions of bounded length, so it is only the result type.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import sympy
from flint import fmpq, fmpq_poly

from refdp.core.numbers import to_sympy


@dataclass(frozen=True)
class Root:
    """The only root from `low` to `high` of a monic irreducible polynomial. If rational, it is both."""

    polynomial: fmpq_poly
    low: fmpq
    high: fmpq

    @staticmethod
    def rational(x: fmpq) -> "Root":
        return Root(fmpq_poly([-x, 1]), x, x)

    def halved(self) -> "Root":
        middle = (self.low + self.high) / 2
        if self.polynomial(self.low) * self.polynomial(middle) < 0:
            return Root(self.polynomial, self.low, middle)
        return Root(self.polynomial, middle, self.high)

    def same(self, other: "Root") -> bool:
        low, high, p = max(self.low, other.low), min(self.high, other.high), self.polynomial
        return bool(p == other.polynomial and low <= high and p(low) * p(high) <= 0)

    def __lt__(self, other: "Root") -> bool:
        if self.same(other):
            return False
        ours, theirs = apart(self, other)
        return bool(ours.high < theirs.low)

    def number(self) -> sympy.Expr:
        """A fraction, an expression in one square root, or a `CRootOf`."""
        if self.low == self.high:
            return to_sympy(self.low)
        # x = low + 1 - 1/y takes the y between 0 and 1 to the x below `low`, whose roots come first.
        below = _reversed(self.polynomial(fmpq_poly([self.low + 1, -1])))
        index = sum(1 for _ in _isolate(below, fmpq(0), fmpq(1)))
        coefficients = [int(c) for c in reversed(self.polynomial.numer().coeffs())]
        root: sympy.Expr = sympy.rootof(sympy.Poly(coefficients, sympy.Symbol("x")), index)
        return root


def apart(a: Root, b: Root) -> tuple[Root, Root]:
    """Two different numbers, in intervals that do not meet."""
    while a.low <= b.high and b.low <= a.high:
        a, b = a.halved(), b.halved()
    return a, b


def _reversed(p: fmpq_poly) -> fmpq_poly:
    """The polynomial whose roots are the reciprocals of p's."""
    return fmpq_poly(p.coeffs()[::-1])


def _variations(p: fmpq_poly, low: fmpq, high: fmpq) -> int:
    """Descartes's rule: at least the number of roots strictly between low and high, and exact if 0 or 1."""
    on_unit_interval = p(fmpq_poly([low, high - low]))
    on_half_line = _reversed(on_unit_interval)(fmpq_poly([1, 1]))
    positive = [c > 0 for c in on_half_line.numer().coeffs() if c]
    return sum(a != b for a, b in pairwise(positive))


def _isolate(p: fmpq_poly, low: fmpq, high: fmpq) -> Iterator[Root]:
    """The roots between low and high of a polynomial that has no rational or repeated one."""
    intervals = [(low, high)]
    while intervals:
        low, high = intervals.pop()
        if (count := _variations(p, low, high)) == 1:
            yield Root(p, low, high)
        elif count:
            intervals += [(low, (low + high) / 2), ((low + high) / 2, high)]


def sign_changes(p: fmpq_poly, low: fmpq, high: fmpq) -> Iterator[Root]:
    """The points strictly between low and high at which p changes sign, in no order."""
    if not _variations(p, low, high):
        return
    for factor, multiplicity in p.factor()[1]:
        monic = factor / factor[factor.degree()]
        if multiplicity % 2 == 0:
            continue
        if monic.degree() > 1:
            yield from _isolate(monic, low, high)
        elif low < -monic[0] < high:
            yield Root.rational(-monic[0])
