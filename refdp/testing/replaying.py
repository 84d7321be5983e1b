"""Trying a solver on given models: one of the user's, or the failures of a saved report."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Unpack, get_args

from refdp.core.errors import RefdpError, quote
from refdp.core.mdp import MDP
from refdp.core.numbers import Number
from refdp.core.policy import PolicyLike
from refdp.core.table import Table
from refdp.core.values import ValuesLike
from refdp.formats.documents import check_header, parse
from refdp.formats.files import PathLike, about, read_text
from refdp.testing.cases import Case, Form, Task, UsageError
from refdp.testing.investigation import Investigator
from refdp.testing.promises import Promise
from refdp.testing.report import Report, Result
from refdp.testing.running import make_report
from refdp.testing.solvers.sources import Solver
from refdp.testing.subject import Options, Subject, read_options
from refdp.testing.trials import read_part


def _case(
    P: Any, gamma: Any, policy: Any = None, values: Any = None, form: Any = None, seed: Any = 0
) -> Case:
    case = Case.of_mdp(MDP(P, gamma))
    if all(type(step[2]) is int for s in case.states for a in range(len(P[s])) for step in P[s][a]):
        case = case.with_rewards(int)
    if policy is not None:
        case = replace(case, policy=read_part("policy", policy, case))
    if values is not None:
        case = replace(case, values=read_part("values", values, case))
    mixed = any(0 < w < 1 for row in case.policy or () for w in row)
    if form is not None and form not in get_args(Form)[3 * mixed :]:
        raise UsageError(f"the form of this policy must be one of {', '.join(get_args(Form)[3 * mixed :])}")
    if not all(map(math.isfinite, case.values or ())) or (policy is not None and values is not None):
        raise UsageError("give a policy to evaluate, or finite values to improve on, but not both")
    if type(seed) is not int:
        raise UsageError(f"seed must be an integer, not {quote(seed)}")
    return replace(case, form=form or ("matrix" if mixed else "array"), seed=seed % 2**32)


def _task(case: Case) -> Task:
    return "evaluate" if case.policy else "improve" if case.values else "solve"


def _over(defaults: Any, options: Options) -> Options:
    merged: Options = defaults | {name: x for name, x in options.items() if x is not None}
    return merged


def _try(
    solver: Solver, given: Mapping[str, tuple[Case, Sequence[Case]]], options: Options, choose_form: bool
) -> Report:
    tasks = {_task(c) for case, after in given.values() for c in (case, *after)}
    defaults: Any = {"task": min(tasks)} if tasks != {"solve"} else {}
    if all(case.gamma == 1 for case, _ in given.values()):
        defaults["scopes"] = "episodic"  # so that a diagnosis, too, keeps to gamma 1
    subject = Subject(solver, read_options(solver, _over(defaults, options)))
    if tasks != {subject.task}:
        raise UsageError(
            f"the task is to {subject.task}: to evaluate takes a policy, to improve values, to solve neither"
        )
    investigator, results = Investigator(subject), []
    with closing(subject.session):
        subject.calibrate(1.0 if "scopes" in defaults else 0.5, subject.patience())
        for name, (case, after) in given.items():
            if choose_form and case.policy:
                forms = [form for form in subject.forms if case.form == "array" or form in get_args(Form)[3:]]
                case = replace(case, form=forms[0] if forms else case.form)
            trial = subject.afresh(case, subject.patience(4 if len(case.P) > 100 else 1), after)
            results.append(Result(name, "failed" if trial.symptom else "passed", 1))
            if trial.symptom:
                investigator.explain(name, trial, after)
    return make_report(subject, investigator, results, ())


def check_model(
    solver: Solver,
    P: Table,
    gamma: Number,
    *,
    policy: PolicyLike | None = None,
    values: ValuesLike | None = None,
    after: Sequence[Mapping[str, Any]] = (),
    **options: Unpack[Options],
) -> Report:
    """`check_solver` on one table, whose states and actions are numbered from 0. Regression tests call this.

    With `policy` the task is to evaluate it, and with `values` to improve on them. `after` has calls
    to make first in the same process, each as `{"P": ..., "gamma": ...}`.

    >>> check_model(lambda P, gamma: ([2.0], [0]), {0: {0: [(1.0, 0, 1.0, False)]}}, gamma=0.5).passed
    True
    """
    form = options.get("form")
    case = _case(P, gamma, policy, values, form, options.get("seed", 0))
    earlier = [_saved_case({"form": form} | dict(call)) for call in after]
    return _try(solver, {"given model": (case, earlier)}, options, form is None)


def _saved_case(document: Any) -> Case:
    if not isinstance(document, Mapping) or not {"P", "gamma"} <= document.keys():
        raise UsageError(f"a case needs P and gamma, but this is {quote(document)}")
    return _case(
        **{
            key: document[key]
            for key in ("P", "gamma", "policy", "values", "form", "seed")
            if key in document
        }
    )


def replay(solver: Solver, path: PathLike, **options: Unpack[Options]) -> Report:
    """Try again just the failures of a saved report, with its layout and promise unless others are given."""
    with about(path, UsageError):
        document = parse(read_text(path))
        if not isinstance(document, dict) or not isinstance(document.get("failures"), list):
            raise UsageError("this is not the saved report of one solver")
        check_header(document, "report")
        given = {}
        for number, failure in enumerate(document["failures"], 1):
            try:
                if not isinstance(failure, dict) or not isinstance(after := failure.get("after", []), list):
                    raise UsageError("it must be an object with a case")
                given[f"saved failure {number}"] = (
                    _saved_case(failure.get("case")),
                    list(map(_saved_case, after)),
                )
            except RefdpError as error:
                raise UsageError(f"failure {number}: {error}") from None
        if not given:
            raise UsageError("the report has no failure to replay")
        saved: Any = {"layout": document.get("layout")}
        if options.get("tolerance") is None and (promise := document.get("promise")) is not None:
            try:
                saved["promise"] = Promise(**promise)
            except TypeError:
                raise UsageError(f"{quote(promise)} is not a promise") from None
    return _try(solver, given, _over(saved, options), False)
