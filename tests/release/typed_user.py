"""A user's script. It must run, and pass `mypy --strict`, against an installed copy with no extras."""

import sys
from fractions import Fraction
from typing import assert_type

import numpy as np

import refdp

mdp = refdp.MDP({"s": {"go": [(Fraction(1, 2), "s", 1), (0.5, "s", 0, True)]}}, gamma=0.9)
solution = refdp.solve(mdp)
assert_type(solution, refdp.Solution[refdp.Policy])
assert_type(refdp.solve(mdp, horizon=2).policy, tuple[refdp.Policy, ...])
assert_type(refdp.enclose(mdp).lower["s"], float)
assert_type(refdp.value_iteration(mdp).policy, refdp.Policy)
assert_type(refdp.from_arrays(np.ones((1, 1, 1)), [1.0], gamma="1/2", layout="sas"), refdp.MDP)
assert_type(refdp.examples.named("forest"), refdp.MDP)
verdict = refdp.judge(mdp, values=np.asarray(solution.values), policy=solution.policy)
assert assert_type(verdict.passed, bool)
assert refdp.evaluate(mdp, lambda state: "go")["s"] == solution.values["s"] == Fraction(10, 11)
assert not {"hypothesis", "pytest", "matplotlib", "gymnasium"} & set(sys.modules)


def check() -> None:
    from refdp.testing import Report, check_solver

    assert_type(check_solver(lambda P, gamma: ([0.0], [0]), seed=1), Report)
