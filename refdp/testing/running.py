"""`check_solver`: run the checks of the chosen scopes, and report."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Unpack

from refdp.core.progress import report
from refdp.testing.cases import Case
from refdp.testing.investigation import Investigator
from refdp.testing.models.checks import CHECKS, SCOPES, Check
from refdp.testing.report import Report, Result
from refdp.testing.solvers.sources import Solver, name_of
from refdp.testing.subject import Options, Plan, Subject, read_options
from refdp.testing.trials import Trial

_MOST_STALLS = 5


def check_solver(solver: Solver, **options: Unpack[Options]) -> Report:
    """Try a solver on hard and random models, against exact answers. A wrong one gives a failed report.

    By default `solver(P, gamma)` gets a Gymnasium table and returns `(V, policy)`. It runs in a child
    process, so it may hang or crash, but that is no security sandbox.

    - `scopes`: of "discounted" and "episodic" (the default), "ragged", "extreme", "large", "total", "all".
    - `task`: "solve"; "evaluate" for `f(policy, P, gamma) -> V`; "improve" for `f(V, P, gamma) -> policy`.
    - `layout`: "table"; "sas" or "ass" for `f(P, R, gamma)` on arrays; those with "-sparse"; "mdp".
    - `promise`: of "values" and "policy" (the default), "residual" and "differences"; or a `Promise`.
    - `tolerance`: a share of max(1, largest finite |v*|); 1e-6.
    - `seed`, `budget`: which random models, and a multiple of their number; 0 and 1.
    - `timeout`: seconds for one call; 10.
    - `arguments`: more keyword arguments for the solver, such as `{"theta": 1e-10}`.
    - `skip`, `expected_failures`: names or patterns of checks; the second as `{name: reason}`.
    - `form`: how a policy to evaluate is given; by default, in every form that the function understands.
    - `process`: "fork" or "spawn".

    >>> report = check_solver(lambda P, gamma: ([0] * len(P), [0] * len(P)), scopes="discounted")
    >>> report.passed, report.failures[0].mdp
    (False, <MDP: 1 state, 1 state-action pair, gamma 1/2>)
    """
    plan = read_options(solver, options)
    return Run(solver, plan).through(plan.checks)


class Run:
    """Once a solver has hung it has failed, so a later slow call just leaves its check untried."""

    def __init__(self, solver: Solver, plan: Plan) -> None:
        self.solver, self.plan = solver, plan
        self.hung = False
        self._stalls = 0

    def through(self, checks: Sequence[Check]) -> Report:
        subject = Subject(self.solver, self.plan)
        investigator, results = Investigator(subject), {}
        with closing(subject.session):
            for number, check in enumerate(checks, 1):
                report(f"{name_of(self.solver)}: {check.name} ({number} of {len(checks)})")
                results[check.name] = self._result(check, subject, investigator)
        for check in CHECKS:
            if check.scope in self.plan.scopes and check not in self.plan.checks:
                results[check.name] = Result(check.name, "untried", note="needs the scope episodic too")
        every = [results.get(check.name, Result(check.name, "untried")) for check in CHECKS]
        return make_report(subject, investigator, every, self.plan.scopes)

    def _trials(self, check: Check, subject: Subject) -> Iterator[tuple[Case, Trial]]:
        def limit() -> float:
            hurried = min(self.plan.timeout, 1) * check.slowness + 5 * subject.session.slowest
            return hurried if self.hung else subject.patience(check.slowness)

        probe = None
        if not subject.forms:
            gamma = 1.0 if check.needs & {"episodic", "total"} else 0.5
            probe, trial = subject.calibrate(gamma, limit(), self.hung)
            if trial.symptom == "hung":
                yield probe, trial
            # Any other failure on the probe counts once, and last, so that it hides no check's own.
            first = next(c for c in self.plan.checks if c.name not in self.plan.skipped)
            probe = probe if trial.symptom and check is first else None
        for model in check.cases(self.plan.seed, self.plan.budget):
            for case in subject.questions(model):
                yield case, subject.attempt(case, limit(), self.hung)
        if probe:
            yield probe, subject.attempt(probe, limit(), self.hung)

    def _result(self, check: Check, subject: Subject, investigator: Investigator) -> Result:
        if check.name in self.plan.skipped:
            return Result(check.name, "untried", note="skipped")
        stalled = Result(check.name, "untried", note="the solver had hung, and was not waited for again")
        if self._stalls >= _MOST_STALLS:
            return stalled
        excuse, count = self.plan.excused.get(check.name), 0
        for count, (case, trial) in enumerate(self._trials(check, subject), 1):
            if trial.symptom is None:
                continue
            if excuse is not None:
                return Result(check.name, "expected failure", count, excuse or "no reason given")
            if trial.symptom == "hung" and self.hung:
                self._stalls += 1
                return stalled
            self.hung |= trial.symptom == "hung"
            investigator.look_into(check, case, trial)
            return Result(check.name, "failed", count)
        return Result(check.name, "passed", count, excuse or "")


def make_report(
    subject: Subject, investigator: Investigator, results: Sequence[Result], scopes: Sequence[str]
) -> Report:
    plan, notes = subject.plan, []
    if subject.task == "evaluate" and subject.forms:
        notes.append(f"Policies were given as: {', '.join(subject.forms)}.")
    if subject.session.printed:
        notes.append(f"It prints, which is no failure: {subject.session.printed!r}")
    tried = {result.name.partition("/")[0] for result in results if result.status != "untried"}
    return Report(
        name_of(subject.solver),
        subject.task,
        plan.convention.layout,
        plan.promise,
        tuple(scope for scope in scopes if scope in tried),
        tuple(scope for scope in SCOPES if scope not in scopes or scope not in tried),
        plan.seed,
        plan.budget,
        tuple(results),
        investigator.failures,
        tuple(notes),
    )
