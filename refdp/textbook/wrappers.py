"""One call each."""

from dataclasses import dataclass
from typing import Any

from refdp.core.errors import ConvergenceError
from refdp.core.mdp import MDP
from refdp.core.operators import value_vector
from refdp.core.policy import Policy, PolicyLike
from refdp.core.values import Values, ValuesLike
from refdp.textbook import algorithms, steps


@dataclass(frozen=True)
class Result:
    values: Values[Any]
    policy: Any
    error_bound: Any
    steps: int


def _discounted(mdp: MDP, iterator: Any, tolerance: float) -> Result:
    if mdp.discount == 1:
        raise ConvergenceError("at gamma 1, use refdp.solve")
    for step in iterator:
        if step.number and (bound := step.delta * mdp.gamma / (1 - mdp.gamma)) <= tolerance / 2:
            return Result(step.values, step.policy, 2 * bound, step.number)
    return Result(step.values, step.policy, step.residual / (1 - mdp.gamma), step.number)


def policy_evaluation(
    mdp: MDP, policy: PolicyLike, *, tolerance: float = 1e-6, exact: bool = False
) -> Result:
    return _discounted(mdp, steps.policy_evaluation_steps(mdp, policy, exact=exact), tolerance)


def policy_improvement(mdp: MDP, values: ValuesLike, *, exact: bool = False) -> Policy:
    v = value_vector(mdp, values, exact=exact)
    return Policy(mdp.labels, algorithms.policy_improvement(mdp.bellman(exact=exact), v))


def policy_iteration(mdp: MDP, *, tolerance: float = 1e-6, exact: bool = False) -> Result:
    return _discounted(mdp, steps.policy_iteration_steps(mdp, exact=exact), 0)


def value_iteration(mdp: MDP, *, tolerance: float = 1e-6, exact: bool = False) -> Result:
    return _discounted(mdp, steps.value_iteration_steps(mdp, exact=exact), tolerance)
