"""The theorems of dynamic programming, each a function from an instance to a `Result`, in exact numbers.

>>> from refdp.core.mdp import MDP
>>> mdp = MDP({"s": {"quit": [(1, "s", 1, True)], "stay": [(1, "s", 1)]}}, gamma="1/2")
>>> policy_improvement(mdp, {"s": "quit"}, {"s": "stay"})
<Policy improvement: holds>
>>> policy_improvement(mdp, {"s": "stay"}, {"s": "quit"})
<Policy improvement: the hypothesis does not hold: v_pi <= q_pi(s, pi'(s))>
>>> THEOREMS["contraction"].on(mdp).holds
True
"""

from collections.abc import Mapping
from types import MappingProxyType

from refdp.theorems.bounds import greedy_loss, residual_bound
from refdp.theorems.convergence import (
    agreement,
    asynchronous,
    generalised_policy_iteration,
    policy_evaluation,
    value_iteration,
)
from refdp.theorems.improvement import (
    performance_difference,
    policy_improvement,
    soft_improvement,
    strict_improvement,
)
from refdp.theorems.invariance import relabelling, scaling, shaping
from refdp.theorems.iteration import bellman_optimality, policy_iteration
from refdp.theorems.operators import bellman_expectation, contraction, monotonicity
from refdp.theorems.optimality import (
    greedy_is_optimal,
    no_improvement,
    optimal_advantages,
    unique_solution,
    uniqueness,
)
from refdp.theorems.results import Line, Result, Side, Status
from refdp.theorems.theorem import Theorem

_IN_ORDER: tuple[Theorem[...], ...] = (
    bellman_expectation,
    monotonicity,
    contraction,
    unique_solution,
    policy_evaluation,
    policy_improvement,
    strict_improvement,
    soft_improvement,
    performance_difference,
    no_improvement,
    greedy_is_optimal,
    uniqueness,
    optimal_advantages,
    policy_iteration,
    bellman_optimality,
    value_iteration,
    agreement,
    residual_bound,
    greedy_loss,
    asynchronous,
    generalised_policy_iteration,
    scaling,
    relabelling,
    shaping,
)
THEOREMS: Mapping[str, Theorem[...]] = MappingProxyType({theorem.name: theorem for theorem in _IN_ORDER})
"""Every theorem by its name on the command line, in a teaching order."""

__all__ = [
    "THEOREMS",
    "Line",
    "Result",
    "Side",
    "Status",
    "Theorem",
    "agreement",
    "asynchronous",
    "bellman_expectation",
    "bellman_optimality",
    "contraction",
    "generalised_policy_iteration",
    "greedy_is_optimal",
    "greedy_loss",
    "monotonicity",
    "no_improvement",
    "optimal_advantages",
    "performance_difference",
    "policy_evaluation",
    "policy_improvement",
    "policy_iteration",
    "relabelling",
    "residual_bound",
    "scaling",
    "shaping",
    "soft_improvement",
    "strict_improvement",
    "unique_solution",
    "uniqueness",
    "value_iteration",
]
