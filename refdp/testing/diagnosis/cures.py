"""Faults that are found by experiment: the solver is right once one trait of the model is changed."""

import math
from collections.abc import Iterator
from dataclasses import replace

from refdp.testing.cases import Case, Step, certain
from refdp.testing.diagnosis.evidence import Cause, Evidence
from refdp.testing.trials import Trial

_FAULTS = {  # name: the title, and the change
    "zero-probability": ("an outcome of probability 0 is taken as real", "without that outcome"),
    "no-actions": ("a state with no actions is not handled", "once that state has a done action"),
    "same-actions-assumed": ("all states are taken to have the same actions", "once they all have as many"),
    "integer-truncation": ("integer rewards are not handled", "with the same rewards as floats"),
    "gamma-zero": ("gamma 0 is not handled", "at gamma 0.01"),
    "mixed-policy": ("a policy that mixes actions is not handled", "for a policy that mixes none"),
    "cycles-on-ties": (
        "it switches between equally good actions for ever",
        "once the ties are broken. Change an action only for one that is better by more than rounding",
    ),
    "constant-rewards": ("rewards that are all equal, or all 0, are not handled", "once they differ"),
    "singular-system": ("at gamma 1, I - P is singular for a policy that never ends", "at gamma 0.9"),
    "gamma-one": (
        "gamma 1 is not handled",
        'at gamma 0.9. If that is enough, use only the scope "discounted"',
    ),
    "endless-evaluation": ("it never stops on a model where some policy never ends", "at gamma 0.9"),
    "threshold-unreachable": ("at gamma 1 its test for stopping is never met", "at gamma 0.9"),
}
Cures = Iterator[tuple[str, Case]]


def _of_traits(case: Case) -> Cures:
    if any(not step.p for step in case.steps()):
        yield "zero-probability", case.with_rows(lambda s, a, row: [step for step in row if step.p])
    if not all(case.P):
        width = max(1, case.width)
        P = tuple(rows or ((Step(1.0, s, 0.0, True),),) * width for s, rows in enumerate(case.P))
        policy = case.policy and tuple(row or certain(0, width) for row in case.policy)
        yield "no-actions", replace(case, P=P, policy=policy)
    elif case.ragged:
        padded = case.with_actions(lambda s: [min(a, len(case.P[s]) - 1) for a in range(case.width)])
        yield "same-actions-assumed", padded
    if any(type(step.reward) is int for step in case.steps()):
        yield "integer-truncation", case.with_rewards(float)
    if case.gamma == 0:
        yield "gamma-zero", replace(case, gamma=0.01)
    if case.policy and any(0 < w < 1 for row in case.policy for w in row):
        sure = tuple(row and certain(row.index(max(row)), len(row)) for row in case.policy)
        yield "mixed-policy", replace(case, policy=sure)


def _of_silence(trial: Trial) -> Cures:
    case, hung = trial.case, trial.symptom == "hung"
    if not trial.solution or trial.symptom not in ("raised", "exited", "crashed", "hung", "unreadable"):
        return
    nudged = case.with_rows(
        lambda s, a, row: [o._replace(reward=o.reward + math.sin(1 + 3 * s + 7 * a) / 20) for o in row]
    )
    rewards = [sum(o.p * o.reward for o in row) for _, _, row in case.rows()]
    if case.horizon < math.inf:
        if hung and any(len(actions) > 1 for actions in trial.solution.optimal_actions.values()):
            yield "cycles-on-ties", nudged
        elif len(set(rewards)) == 1 and (len(rewards) > 1 or rewards == [0]):
            yield "constant-rewards", nudged
    if case.gamma == 1:
        if not hung:
            name = "singular-system" if "singular" in trial.text.lower() else "gamma-one"
        else:
            name = (
                "endless-evaluation" if case.horizon == math.inf and any(rewards) else "threshold-unreachable"
            )
        yield name, replace(case, gamma=0.9)


def _first_that_works(evidence: Evidence, cures: Cures) -> Cause | None:
    for name, case in cures:
        if evidence.passes(case):
            title, change = _FAULTS[name]
            return Cause(name, title, f"It gets this model right {change}.")
    return None


def trait(evidence: Evidence) -> Cause | None:
    """A trait is not to blame for a wrong answer if the solver gives wrong ones without it too."""

    def blamed(name: str) -> bool:
        wrong = [t for t in evidence.panel.varied if t.symptom == evidence.trial.symptom]
        return all(name in dict(_of_traits(t.case)) for t in wrong)

    return _first_that_works(evidence, (cure for cure in _of_traits(evidence.trial.case) if blamed(cure[0])))


def silence(evidence: Evidence) -> Cause | None:
    return _first_that_works(evidence, _of_silence(evidence.trial))
