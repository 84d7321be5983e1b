"""Solving v = r + gamma P v, in floats and exactly. This is where the exact arithmetic gets its speed."""

from refdp.core.linear.exact import solve_exactly
from refdp.core.linear.floats import float_solver

__all__ = ["float_solver", "solve_exactly"]
