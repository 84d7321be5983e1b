"""`judge`: how far anyone's answer is from the exact one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from flint import fmpq

from refdp.core import numbers
from refdp.core.bellman import Rule
from refdp.core.errors import AnswerError, ModelError, UndefinedValueError, quote, quote_all
from refdp.core.labels import State
from refdp.core.mdp import MDP
from refdp.core.numbers import Number, brief
from refdp.core.policy import PolicyLike
from refdp.core.rational import Extended, RationalMatrix
from refdp.core.shown import Shown
from refdp.core.values import ValuesLike, number_text, read_q, read_values
from refdp.oracle.objective import Criterion, Objective
from refdp.oracle.solving import read_plan, solve, value_of
from refdp.oracle.verification import Solution

if TYPE_CHECKING:
    import sympy


@dataclass(frozen=True, repr=False)
class Verdict(Shown):
    """Whether an answer is right, and `str(verdict)` says why.

    `value_error` is the largest |given - optimal| over the values and q-values, and `policy_loss`
    the most that the policy falls short in any state. Both are absolute; each is None if that part
    was not given, and `oo` if it could not be read. They pass up to `tolerance` times `scale`, which
    is max(1, largest finite |v*|). If `method` is "bounds", they are guaranteed upper bounds.
    """

    passed: bool
    value_error: "sympy.Rational | None"
    policy_loss: "sympy.Rational | None"
    worst_state: State
    tolerance: "sympy.Rational"
    scale: "sympy.Rational"
    method: Literal["exact", "bounds"]
    reasons: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return "\n".join(["PASSED" if self.passed else "FAILED", *self.reasons])

    __repr__ = __str__


class Finding(NamedTuple):
    """What was found of one part of an answer. An infinite `size` is None."""

    size: fmpq | None
    position: int | None
    text: str
    disqualified: bool = False


def judge(
    mdp: MDP,
    *,
    values: ValuesLike | None = None,
    policy: PolicyLike | None = None,
    q: ValuesLike | None = None,
    tolerance: Number = 1e-6,
    minimize: bool = False,
    criterion: Criterion = "total",
    horizon: int | None = None,
) -> Verdict:
    """Compare values, q-values or a policy with the optimum, in every state.

    A policy is judged by its value, so ties are legal. `tolerance` is a share of max(1, largest
    finite |v*|). An answer that cannot be read fails; only a bad model or bad arguments raise.

    >>> mdp = MDP([{"wait": [(1, 0, 0)], "go": [(1, 0, 1, True)]}], gamma=1)
    >>> print(judge(mdp, values=[1.0], policy=["wait"]))
    FAILED
    The values are exactly right.
    The policy loses 1 in state 0: it earns 0 there, and the optimum is 1.
    From state 0 this policy never ends: it loops through 0.
    Allowed: 1e-6, the tolerance 1e-6 times max(1, largest finite |v*|) = 1.
    """
    read_tolerance(tolerance)
    if values is None and policy is None and q is None:
        raise AnswerError("there is nothing to judge: give values, q or a policy")
    solution = solve(mdp, minimize=minimize, criterion=criterion, horizon=horizon)
    return judge_against(solution, values=values, policy=policy, q=q, tolerance=tolerance)


def read_tolerance(tolerance: Number) -> fmpq:
    share = numbers.read_number(tolerance, "tolerance")
    if share < 0:
        raise ModelError(f"the tolerance is {brief(share)}, but cannot be negative")
    return share


def judge_against(
    solution: Solution[Any],
    *,
    values: object = None,
    policy: object = None,
    q: object = None,
    tolerance: Number,
) -> Verdict:
    """`judge`, for a model that is already solved."""
    mdp, v = solution.mdp, solution.certificate.values
    scale = max(fmpq(1), fmpq(abs(v.scaled).max()) / v.denominator)
    errors = [
        attempt(find, solution, x) for find, x in ((_value_error, values), (_q_error, q)) if x is not None
    ]
    losses = [] if policy is None else [attempt(_policy_loss, solution, policy)]
    return verdict(mdp, errors, losses, read_tolerance(tolerance), scale, "exact")


def attempt(find: Callable[..., Finding], *arguments: object) -> Finding:
    try:
        return find(*arguments)
    except AnswerError as error:
        return Finding(None, None, f"The answer cannot be read: {error}.")


def verdict(
    mdp: MDP,
    errors: list[Finding],
    losses: list[Finding],
    share: fmpq,
    scale: fmpq,
    method: Literal["exact", "bounds"],
) -> Verdict:
    def worst(findings: list[Finding]) -> Finding:
        return max(findings, key=lambda f: (f.size is None, f.size or fmpq(0), f.disqualified))

    def size(findings: list[Finding]) -> "sympy.Rational | None":
        if not findings:
            return None
        largest = worst(findings).size
        return numbers.infinity(1) if largest is None else numbers.to_sympy(largest)

    findings = errors + losses
    position = worst(findings).position
    allowance = (
        f"Allowed: {brief(share * scale, 3)}, the tolerance {brief(share)} times "
        f"max(1, largest finite |v*|) = {brief(scale, 3)}."
    )
    return Verdict(
        passed=all(f.size is not None and f.size <= share * scale and not f.disqualified for f in findings),
        value_error=size(errors),
        policy_loss=size(losses),
        worst_state=None if position is None else mdp.states[position],
        tolerance=numbers.to_sympy(share),
        scale=numbers.to_sympy(scale),
        method=method,
        reasons=(*"\n".join(f.text for f in findings).splitlines(), allowance),
    )


def _largest_gap(a: Extended, b: Extended) -> tuple[fmpq | None, int]:
    if (apart := a.infinite != b.infinite).any():
        return None, int(apart.argmax())
    gaps = abs(a.scaled * b.denominator - b.scaled * a.denominator)
    at = int(gaps.argmax())
    return fmpq(gaps[at]) / (a.denominator * b.denominator), at


def _size_text(size: fmpq | None) -> str:
    return "an infinite amount" if size is None else brief(size, 3)


def _compare(given: Any, exact: Any, what: str, place: Callable[[int], str]) -> Finding:
    size, at = _largest_gap(given, exact)
    if size == 0:
        return Finding(size, None, f"The {what} are exactly right.")
    said = number_text(given, at).removeprefix("about ")
    text = f"at {place(at)} the answer is {said}, and the optimum is {number_text(exact, at)}"
    return Finding(size, at, f"The largest error in the {what} is {_size_text(size)}: {text}.")


def _value_error(solution: Solution[Any], values: object) -> Finding:
    labels = solution.mdp.labels
    return _compare(
        read_values(labels, values, exact=True), solution.values.data, "values", labels.state_place
    )


def _q_error(solution: Solution[Any], q: object) -> Finding:
    labels = solution.mdp.labels
    found = _compare(read_q(labels, q, exact=True), solution.q.data, "q-values", labels.place)
    return found if found.position is None else found._replace(position=int(labels.state_of[found.position]))


def _policy_loss(solution: Solution[Any], policy: object) -> Finding:
    mdp, objective, best = solution.mdp, solution.certificate.objective, solution.certificate.values
    plan = read_plan(mdp.labels, policy, objective.horizon)
    try:
        earned = value_of(mdp, plan, objective)
    except UndefinedValueError as error:
        return Finding(None, mdp.labels.position(error.state), f"The policy has no value: {error}.")
    size, at = _largest_gap(earned, best)
    if size == 0:
        if objective.criterion == "blackwell" and not isinstance(plan, list):
            return _blackwell(solution, plan)
        return Finding(size, None, "The policy is optimal in every state.")
    text = (
        f"The policy loses {_size_text(size)} in {mdp.labels.state_place(at)}: it "
        f"{'costs' if objective.minimize else 'earns'} {number_text(earned, at)} there, "
        f"and the optimum is {number_text(best, at)}."
    )
    if objective.horizon is None and not isinstance(plan, list):
        text += _why(solution, objective, plan, at)
    return Finding(size, at, text)


def _taken(solution: Solution[Any], rule: Rule) -> Any:
    graph = solution.mdp.bellman(exact=True).graph
    return graph.choices(rule.indices if isinstance(rule, RationalMatrix) else rule)


def _mistake(solution: Solution[Any], choice: int) -> str:
    labels = solution.mdp.labels
    state = int(labels.state_of[choice])
    optimal = solution.optimal_actions.in_order(state)
    return (
        f"In {labels.state_place(state)} it takes action {quote(labels.action(choice))}, "
        f"but only {quote_all(optimal)} {'is' if len(optimal) == 1 else 'are'} optimal."
    )


def _blackwell(solution: Solution[Any], rule: Rule) -> Finding:
    """No number measures a loss in the later terms. There is none just if only optimal actions are taken."""
    wrong = _taken(solution, rule) & ~solution.optimal_actions.choices
    if not wrong.any():
        return Finding(fmpq(0), None, "The policy is optimal for every gamma near 1.")
    choice = int(wrong.argmax())
    text = f"The policy has the best gain, but is not optimal for gamma near 1.\n{_mistake(solution, choice)}"
    return Finding(fmpq(0), int(solution.mdp.labels.state_of[choice]), text, disqualified=True)


def _why(solution: Solution[Any], objective: Objective, rule: Rule, state: int) -> str:
    """What a policy does wrong from `state`: the nearest bad action, and any loop that it never leaves."""
    mdp = solution.mdp
    graph, taken = mdp.bellman(exact=True).graph, _taken(solution, rule)
    reached, lines = graph.reachable(state, taken), [""]
    wrong = taken & ~solution.optimal_actions.choices
    if (erring := graph.states_with(wrong)[reached]).any():
        lines.append(_mistake(solution, int((wrong & (graph.state_of == reached[erring.argmax()])).argmax())))
    if mdp.discount == 1 and not objective.long_run:
        process = mdp.bellman(exact=True).under(rule).graph
        loops = process.end_components(process.every_choice())
        if objective.criterion == "total":  # to rest where nothing more can be earned is no fault
            loops &= (
                (solution.certificate.values.scaled != 0)
                | (solution.certificate.values.infinite != 0)
                | (process.reaching(graph.states_with(wrong), loops).states)
            )
        if loops[reached].any():
            cycle = mdp.labels.named(np.sort(process.nearest_cycle(state, process.every_choice(), loops)))
            ends = "may never end: it can loop" if process.ends[reached].any() else "never ends: it loops"
            lines.append(
                f"From {mdp.labels.state_place(state)} this policy {ends} through {quote_all(cycle)}."
            )
    return "\n".join(lines)
