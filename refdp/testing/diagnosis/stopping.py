"""Faults of stopping: the values are those of some sweep from 0, and one rule predicts which."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from refdp.testing.cases import Case
from refdp.testing.diagnosis.backups import V, backed_up, right
from refdp.testing.diagnosis.evidence import Cause, Evidence
from refdp.testing.trials import Trial

_WORK = 250_000  # outcomes backed up in following one trial


class Sweep(NamedTuple):
    number: int
    old: V
    new: V
    case: Case

    @property
    def change(self) -> list[float]:
        return [y - x for x, y in zip(self.old, self.new, strict=True)]

    def greedy(self, v: V) -> list[int]:
        return [q.index(max(q)) for s in self.case.states if (q := right(self.case, s, v))]


@dataclass(frozen=True)
class Rule:
    """The solver stops at the first sweep whose `measure` is under some threshold."""

    name: str
    title: str
    when: str
    measure: Callable[[Sweep], float]


def _largest(x: V) -> float:
    return max(map(abs, x))


_SMALL, _SOME = "a small change is taken for a small error", "the change is measured over some states only"
_RULES = (
    Rule("sweep-cap", "it stops silently at a cap on sweeps", "after {k} sweeps", lambda s: 1 / s.number),
    Rule("small-residual", _SMALL, "once no value moves by about {theta}", lambda s: _largest(s.change)),
    Rule(
        "small-residual",
        _SMALL,
        "once no value moves by about {theta} of the largest",
        lambda s: _largest(s.change) / (_largest(s.new) or 1),
    ),
    Rule(
        "span-without-offset",
        "it stops on the span of the change, and does not add the offset that is left",
        "once all values move by nearly the same amount",
        lambda s: max(s.change) - min(s.change),
    ),
    Rule(
        "residual-without-abs",
        "the change is measured without abs",
        "once no value rises",
        lambda s: max(s.change),
    ),
    Rule(
        "residual-without-abs",
        "the change is measured without abs",
        "once no value falls",
        lambda s: -min(s.change),
    ),
    Rule("residual-some-states", _SOME, "once the last state settles", lambda s: abs(s.change[-1])),
    Rule("residual-some-states", _SOME, "once the first state settles", lambda s: abs(s.change[0])),
    Rule("residual-some-states", _SOME, "once any one state settles", lambda s: min(map(abs, s.change))),
    Rule(
        "residual-cancels",
        "rises and falls cancel in the test",
        "once the sum of the values settles",
        lambda s: abs(sum(s.change)),
    ),
    Rule(
        "policy-repeats",
        "it stops when the greedy policy repeats",
        "once a sweep leaves the greedy policy as it was",
        lambda s: float(s.greedy(s.old) != s.greedy(s.new)),
    ),
)


def _follow(trial: Trial, in_place_from: float) -> tuple[list[Sweep], bool]:
    """Sweeps from 0 up to one past the solver's values, or else until they are better; and which it was."""
    case, given, exact = trial.case, trial.values or (), trial.expected.tolist()
    sweeps: list[Sweep] = []
    v, found = [0.0] * len(case.P), False
    for number in range(1, _WORK // max(1, sum(1 for _ in case.steps()))):
        old, v = v, list(v)
        for s in case.states:
            v[s] = backed_up(case, s, v if number >= in_place_from else old)
        sweeps.append(Sweep(number, old, v, case))
        if found:
            break
        found = trial.symptom == "values" and math.dist(v, given) < min(
            1e-11 * trial.scale, trial.error / 1e4
        )
        near = 1e-6 * trial.scale if trial.symptom != "values" else trial.error / 2
        if not found and (v == old or max(abs(x - y) for x, y in zip(v, exact, strict=True)) < max(near, 0)):
            break
    return sweeps, found


def _threshold(rule: Rule, runs: Sequence[tuple[list[Sweep], bool]], late: int) -> float | None:
    """A threshold at which the rule stops every run where the solver stopped, if there is one.

    If `late`, the solver tests a sweep and then returns the values from before it.
    """
    low, high = -math.inf, math.inf
    for sweeps, found in runs:
        stop = len(sweeps) - 2 + late if found else len(sweeps) - 1
        high = min([high, *map(rule.measure, sweeps[:stop])])
        low = max(low, rule.measure(sweeps[stop])) if found else low
    return low if low < high and high > 0 else None


def early_stop(evidence: Evidence) -> Cause | None:
    failure = evidence.trial
    if failure.symptom != "values" or not math.isfinite(failure.error):
        return None
    for in_place_from in (math.inf, 1, 2):  # the last is what `old = new`, with no copy, comes to
        sweeps, found = _follow(failure, in_place_from)
        if not found:
            continue
        trials = [t for t in evidence.answers(evidence.panel.slow) if t.values]
        runs = [_follow(trial, in_place_from) for trial in trials]
        if not all(
            found for trial, (_, found) in zip(trials, runs, strict=True) if trial.symptom == "values"
        ):
            continue
        k = len(sweeps) - 1
        said = f"These are the values after {k} sweep{'s' * (k > 1)} from 0."
        for rule in _RULES:
            for late in (0, 1):
                if (theta := _threshold(rule, runs, late)) is None:
                    continue
                when = rule.when.format(k=k, theta=f"{theta:.1g}").replace("after 1 sweeps", "after 1 sweep")
                said += f" On all {len(runs)} models tried, it stops {when}."
                if rule.name == "sweep-cap" and k <= 2:
                    title = "the loop ends at once, as when old and new values are one array, or a loop is missing"
                    return Cause("stops-at-once", title, said)
                if rule.name == "small-residual":
                    said += " The error can be gamma / (1 - gamma) times the last change."
                return Cause(rule.name, rule.title, said)
        if sum(found for _, found in runs) > 2:
            return Cause(
                "stops-early", "it stops too early", f"{said} No known rule predicts where it stops."
            )
    return None
