"""Faults that show in the answer itself."""

import math
from dataclasses import replace

import numpy as np

from refdp.testing.cases import Case
from refdp.testing.diagnosis.equations import backed_up, right
from refdp.testing.diagnosis.evidence import Cause, Evidence
from refdp.testing.trials import Trial


def changed_input(evidence: Evidence) -> Cause | None:
    if evidence.trial.symptom != "changed":
        return None
    return Cause(
        "changes-input", "it changes its caller's input", "A copy made before the call differs after it."
    )


def number_for_infinity(evidence: Evidence) -> Cause | None:
    trial = evidence.trial
    if trial.finite:
        return None
    fair = "It may return inf, -inf or NaN as the case may be, or raise an exception."
    if trial.symptom == "hung":
        return Cause("hangs-on-infinity", "it never stops where a value is infinite or undefined", fair)
    numbers = trial.values and (np.isfinite(trial.values) & ~np.isfinite(trial.expected)).any()
    if numbers or trial.symptom == "undefined":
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
    said = "Each action is greedy for v*, but at gamma 1 a tie must go to an action that makes progress."
    return Cause("free-loop", "the greedy policy takes a loop that pays nothing", said)


def rounding(evidence: Evidence) -> Cause | None:
    if evidence.trial.symptom not in ("values", "residual") or not math.isfinite(evidence.trial.error):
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
    said = f'So it is on {len(trials)} models. If that is all it promises, use promise="differences".'
    return Cause("constant-offset", "the values are right only up to a constant", said)


def improvement_left(evidence: Evidence) -> Cause | None:
    """The values are right for what the solver did, but an action is plainly better by those very values."""
    trial, case = evidence.trial, evidence.trial.case
    if trial.symptom not in ("values", "policy") or not trial.finite or not trial.policy:
        return None

    panel = evidence.answers(evidence.panel.varied)
    if (trial.values and not math.isfinite(trial.error)) or not all(map(_of_some_policy, panel)):
        return None
    v = case.values or trial.values or trial.expected.tolist()
    gap = _greedy_gap(trial)
    if trial.symptom == "values":
        gap = max(backed_up(case, s, v) - v[s] for s in case.states)
    if gap <= 1e-9 * trial.scale:
        return None
    said = f"By the solver's own values, another action is better by {gap:.3g}."
    small = gap < 2e-3 * trial.scale and all(_greedy_gap(t) < 0.02 * t.scale for t in panel)
    if small and evidence.passes(_widened(case, [right(case, s, v) for s in case.states])):
        return Cause(
            "tolerance-hides", "a tolerance hides an improvement", f"{said} With wider gaps it is right."
        )
    if trial.symptom == "values" and any(t.symptom is None or len(t.case.P) > 2 for t in panel):
        title = "it stops at a policy that can still be improved, as after a cap or a wrong test of stability"
        return Cause("improvement-left", title, f"These are the exact values of a policy. {said}")
    return None


def _of_some_policy(trial: Trial) -> bool:
    if not (v := trial.values) or trial.error <= 1e-6 * trial.scale:
        return True
    misses = (min((abs(q - v[s]) for q in right(trial.case, s, v)), default=0) for s in trial.case.states)
    return max(misses) <= min(1e-8 * trial.scale, trial.error / 1e4)


def _widened(case: Case, q: list[list[float]]) -> Case:
    """Every action but the best of its state pays much less."""
    drop = max(1, *(abs(x) for row in q for x in row)) / 4
    return case.with_rows(
        lambda s, a, row: [o._replace(reward=o.reward - drop * (q[s][a] < max(q[s]))) for o in row]
    )
