"""Faults that show in the answer itself, or that go away when one trait of the model does."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from refdp.testing.cases import Case, Step, certain, shares
from refdp.testing.diagnosis.backups import backed_up, right
from refdp.testing.diagnosis.evidence import Cause, Evidence
from refdp.testing.trials import Trial

_NO_ANSWER = ("raised", "exited", "crashed", "hung", "unreadable")


def changed_input(evidence: Evidence) -> Cause | None:
    if evidence.trial.symptom != "changed":
        return None
    return Cause(
        "changes-input", "it changes its caller's input", "A copy made before the call differs after it."
    )


def _without_zeros(case: Case) -> Case:
    return case.with_rows(lambda s, a, row: [step for step in row if step.p])


def number_for_infinity(evidence: Evidence) -> Cause | None:
    trial = evidence.trial
    if trial.finite:
        return None
    fair = "It may return inf, -inf or NaN as the case may be, or raise an exception."
    if trial.symptom == "hung":
        return Cause("hangs-on-infinity", "it never stops where a value is infinite or undefined", fair)
    if trial.values and (np.isfinite(trial.values) & ~np.isfinite(trial.expected)).any():
        return Cause("number-for-infinity", "an infinite or undefined value is reported as a number", fair)
    return None


def _greedy_gap(trial: Trial) -> float:
    """The most that the policy's action falls short of the best one, for the values given or returned."""
    v = trial.case.values or trial.values or trial.expected.tolist()
    taken = replace(trial.case, policy=trial.policy)
    return max(backed_up(trial.case, s, v) - backed_up(taken, s, v) for s in trial.case.states)


def wrong_fixed_point(evidence: Evidence) -> Cause | None:
    trial, case = evidence.trial, evidence.trial.case
    if trial.symptom != "values" or not (v := trial.values) or not math.isfinite(trial.error):
        return None
    if (
        case.horizon < math.inf
        or max(abs(backed_up(case, s, v) - v[s]) for s in case.states) > trial.error / 1e6
    ):
        return None
    said = "These values solve Bellman's equation, which at gamma 1 can have many solutions"
    if (v - trial.expected).max() < trial.error:
        return Cause(
            "lower-fixed-point", "it stops at a lower fixed point", f"{said}. Never ending earns more."
        )
    return Cause(
        "unattainable-values", "it keeps a reward that no policy earns", f"{said}. No policy attains them."
    )


def free_loop(evidence: Evidence) -> Cause | None:
    trial = evidence.trial
    if trial.symptom != "policy" or not trial.finite or trial.case.horizon < math.inf or trial.case.values:
        return None
    if _greedy_gap(trial) > 1e-8 * trial.scale:
        return None
    said = "Each action is greedy for the optimal values, but at gamma 1 a tie must go to the action that makes progress."
    return Cause("free-loop", "the greedy policy takes a loop that pays nothing", said)


def rounding(evidence: Evidence) -> Cause | None:
    if evidence.trial.symptom != "values" or not math.isfinite(evidence.trial.error):
        return None
    trials = [trial for trial in evidence.answers(evidence.panel.varied) if trial.values]
    v = np.concatenate([trial.values or () for trial in trials])
    said = f"So are all {len(v)} values that it gave on {len(trials)} models."
    if len(set(v)) < 5:
        return None
    for digits in range(7):
        if (np.round(v, digits) == v).all():
            if not digits:
                return Cause(
                    "integer-truncation", "values are held as integers", f"These are whole numbers. {said}"
                )
            return Cause("values-rounded", f"values are rounded to {digits} decimals", f"These are. {said}")
    with np.errstate(over="ignore"):
        single = (v.astype(np.float32) == v).all()
    if single and all(t.error < 1e-4 * t.scale for t in evidence.panel.varied):
        return Cause("float32", "it computes in float32", f"These are float32 numbers. {said}")
    return None


def offset(evidence: Evidence) -> Cause | None:
    if evidence.trial.symptom != "values" or not math.isfinite(evidence.trial.error):
        return None
    trials = [trial for trial in evidence.answers(evidence.panel.varied) if trial.symptom == "values"]
    shifted = [np.ptp((t.values or ()) - t.expected) < t.error / 100 for t in trials]
    if not all(shifted) or sum(len(t.case.P) > 2 for t in trials) < 2:
        return None
    said = f'So they are on {len(trials) - 1} other models. If that is all it promises, use promise="differences".'
    return Cause("constant-offset", "the values are right only up to a constant", said)


def _with_actions_for_all(case: Case) -> Case:
    P = tuple(rows or ((Step(1.0, s, 0.0, True),),) * max(1, case.width) for s, rows in enumerate(case.P))
    policy = case.policy and tuple(row or certain(0, max(1, case.width)) for row in case.policy)
    return replace(case, P=P, policy=policy)


def _nudged(case: Case) -> Case:
    """Every action's rewards move by a different small amount."""
    return case.with_rows(
        lambda s, a, row: [o._replace(reward=o.reward + math.sin(1 + 3 * s + 7 * a) / 20) for o in row]
    )


def _cures(trial: Trial) -> Iterator[tuple[str, str, str, Case]]:
    """A name, a title, the change in words, and the changed case."""
    case, silent = trial.case, trial.symptom in _NO_ANSWER
    if any(not step.p for step in case.steps()):
        yield (
            "zero-probability",
            "an outcome of probability 0 is taken as real",
            "without it",
            _without_zeros(case),
        )
    if not all(case.P):
        title = "a state with no actions is not handled"
        yield "no-actions", title, "once that state has a done action", _with_actions_for_all(case)
    elif case.ragged:
        padded = case.with_actions(lambda s: [min(a, len(case.P[s]) - 1) for a in range(case.width)])
        title = "every state is taken to have the same number of actions"
        yield "same-actions-assumed", title, "once actions are repeated to make that so", padded
    if any(type(step.reward) is int for step in case.steps()):
        yield (
            "integer-truncation",
            "integer rewards are not handled as numbers",
            "with floats",
            case.with_rewards(float),
        )
    if case.gamma == 0:
        yield "gamma-zero", "gamma 0 is not handled", "at gamma 0.01", replace(case, gamma=0.01)
    if case.policy and any(0 < w < 1 for row in case.policy for w in row):
        sure = tuple(
            shares([float(a == row.index(max(row))) for a in range(len(row))]) for row in case.policy
        )
        yield (
            "mixed-policy",
            "a policy that mixes actions is not handled",
            "if it mixes none",
            replace(case, policy=sure),
        )
    if not silent or not trial.solution:
        return
    tied = any(len(actions) > 1 for actions in trial.solution.optimal_actions.values())
    if case.gamma < 1 or case.horizon < math.inf:
        if trial.symptom == "hung" and tied:
            title = "it switches between equally good actions for ever; change an action only for a clearly better one"
            yield "cycles-on-ties", title, "once the ties are broken", _nudged(case)
        elif len({sum(o.p * o.reward for o in row) for _, _, row in case.rows()} - {0}) <= 1:
            yield "constant-rewards", "constant rewards are not handled", "once they differ", _nudged(case)
    if case.gamma == 1:
        discounted, at = replace(case, gamma=0.9), "at gamma 0.9"
        if "singular" in trial.text.lower():
            yield (
                "singular-system",
                "at gamma 1, I - P is singular for a policy that never ends",
                at,
                discounted,
            )
        elif trial.symptom != "hung":
            yield (
                "gamma-one",
                'gamma 1 is not handled; if it need not be, use the scope "discounted"',
                at,
                discounted,
            )
        elif case.horizon == math.inf and any(step.reward for step in case.steps()):
            yield "endless-evaluation", "it never stops on a model where a policy never ends", at, discounted
        else:
            yield "threshold-unreachable", "at gamma 1 its test for stopping is never met", at, discounted


def cured(evidence: Evidence) -> Cause | None:
    for name, title, change, case in _cures(evidence.trial):
        if evidence.passes(case):
            return Cause(name, title, f"It gets this model right {change}.")
    return None


def improvement_left(evidence: Evidence) -> Cause | None:
    """The values are right for what the solver did, but an action is plainly better by those very values."""
    trial, case = evidence.trial, evidence.trial.case
    if trial.symptom not in ("values", "policy") or not trial.finite or not trial.policy:
        return None

    def consistent(t: Trial) -> bool:
        own = Trial(replace(t.case, policy=t.policy), values=t.values)
        return t.values is None or min(t.error, own.error) <= 1e-6 * t.scale

    panel = evidence.answers(evidence.panel.varied)
    if (trial.values and not math.isfinite(trial.error)) or not all(map(consistent, panel)):
        return None
    gap = _greedy_gap(trial)
    if gap <= 1e-9 * trial.scale:
        return None
    said = f"By the solver's own values, another action is better by {gap:.3g}."
    if gap < 2e-3 * trial.scale and not any(_greedy_gap(t) > 0.02 * t.scale for t in panel):
        v = case.values or trial.values or trial.expected.tolist()
        wider = _widened(case, [right(case, s, v) for s in case.states])
        if evidence.passes(wider):
            return Cause(
                "tolerance-hides", "a tolerance hides an improvement", f"{said} With wider gaps it is right."
            )
    if trial.symptom == "values" and any(t.symptom is None or len(t.case.P) > 2 for t in panel):
        title = (
            "policy iteration ends while the policy can still improve, by a cap or a wrong test of stability"
        )
        return Cause(
            "improvement-left", title, f"These are the exact values of the policy that it returns. {said}"
        )
    return None


def _widened(case: Case, q: list[list[float]]) -> Case:
    """Every action but the best of its state pays much less."""
    drop = max(1, *(abs(x) for row in q for x in row)) / 4
    return case.with_rows(
        lambda s, a, row: [o._replace(reward=o.reward - drop * (q[s][a] < max(q[s]))) for o in row]
    )
