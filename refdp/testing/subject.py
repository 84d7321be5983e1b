"""A solver under test: its options, the conventions that it turns out to have, and trials of it."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from random import Random
from typing import Any, TypedDict, get_args

from refdp.core.errors import quote
from refdp.testing.cases import Case, Form, Task, UsageError, certain, shares
from refdp.testing.models.checks import CHECKS, DEFAULT_SCOPES, SCOPES, Check, checks_of
from refdp.testing.models.fixed import probe
from refdp.testing.promises import Promise, read_promise
from refdp.testing.solvers.calling import Convention, Layout, task_of
from refdp.testing.solvers.session import Process, Session, default_process
from refdp.testing.solvers.sources import TEXTBOOK, Command, Located, Solver, name_of
from refdp.testing.trials import Roles, Trial, find_roles, judge_reply


class Options(TypedDict, total=False):
    """The keyword arguments of `check_solver`, `check_model` and `conformance_tests`."""

    task: Task | None
    layout: Layout | None
    promise: Promise | str | Sequence[str] | None
    tolerance: float | None
    scopes: str | Sequence[str] | None
    seed: int
    budget: float
    timeout: float
    arguments: Mapping[str, object] | None
    skip: str | Sequence[str]
    expected_failures: Mapping[str, str] | None
    process: Process | None
    form: Form | None


@dataclass(frozen=True)
class Plan:
    """Options that have been checked, with their defaults filled in."""

    convention: Convention
    promise: Promise
    scopes: tuple[str, ...]
    seed: int
    budget: float
    timeout: float
    skipped: frozenset[str]
    excused: Mapping[str, str]
    process: Process
    form: Form | None

    def __post_init__(self) -> None:
        if all(check.name in self.skipped for check in self.checks):
            raise UsageError("every check is skipped, so nothing would be checked")

    @property
    def checks(self) -> list[Check]:
        return checks_of(self.scopes)


def _one_of(name: str, given: Any, choices: Sequence[str]) -> Any:
    if given not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, not {quote(given)}")
    return given


def _positive(name: str, given: Any, most: float) -> float:
    if isinstance(given, bool) or not isinstance(given, (int, float)) or not 0 < given <= most:
        raise UsageError(f"{name} must be a number above 0 and at most {most:,}, not {quote(given)}")
    return given


def _listed(given: str | Sequence[str]) -> list[str]:
    return list(given) if isinstance(given, (list, tuple, set, frozenset)) else [given]  # type: ignore[list-item]


def _matching(pattern: str) -> list[str]:
    names = [check.name for check in CHECKS if fnmatchcase(check.name, str(pattern))]
    if not names:
        raise UsageError(f"no check is named {quote(pattern)}; `refdp check --list` gives the names")
    return names


def read_scopes(given: str | Sequence[str] | None) -> tuple[str, ...]:
    chosen = [
        _one_of("a scope", x, [*SCOPES, "all"]) for x in _listed(DEFAULT_SCOPES if given is None else given)
    ]
    if not chosen:
        raise UsageError("no scope is chosen, so nothing would be checked")
    return tuple(scope for scope in SCOPES if scope in chosen or "all" in chosen)


def read_search(seed: Any, budget: Any) -> tuple[int, float]:
    if isinstance(seed, bool) or not hasattr(seed, "__index__"):
        raise UsageError(f"seed must be an integer, not {quote(seed)}")
    return int(seed), _positive("budget", budget, 1000)


def survey(
    source: Located, arguments: Mapping[str, object], process: Process, timeout: float
) -> dict[str, Any]:
    """For each function of a file or module, its "task", and the arguments that it "takes"."""
    convention = Convention("solve", "table", arguments)
    with closing(Session(Located(source.place), convention, process, timeout)) as session:
        return session.start()


def _default_task(solver: Solver, process: Process, timeout: float) -> Task:
    name = name_of(solver)
    if callable(solver):
        return task_of(name, solver)
    task = TEXTBOOK.get(name, "solve")
    if isinstance(solver, Located) and task == "improve":  # only its parameters can tell
        with suppress(UsageError, KeyError):  # the check itself will say what is wrong with the file
            task = survey(solver, {}, process, timeout)[name]["task"]
    return task


def read_options(solver: Solver, options: Options) -> Plan:
    if not callable(solver) and not isinstance(solver, (Command, Located)):
        raise UsageError(f"the solver must be a function or a Command, not {quote(solver)}")
    for name in options:
        _one_of("an option", name, list(Options.__annotations__))
    given: dict[str, Any] = {name: x for name, x in options.items() if x is not None}
    own = getattr(solver, "refdp_options", {})  # an adapter knows its library's convention and promise
    own = {name: x for name, x in own.items() if x and (name != "promise" or "tolerance" not in given)}
    given = own | given
    process = _one_of("process", given.get("process", default_process()), get_args(Process))
    timeout = _positive("timeout", given.get("timeout", 10), 86_400)
    task = given["task"] if "task" in given else _default_task(solver, process, timeout)
    layout = _one_of("layout", given.get("layout", "table"), get_args(Layout))
    arguments, excuses = given.get("arguments", {}), given.get("expected_failures", {})
    if not isinstance(arguments, Mapping) or not isinstance(excuses, Mapping):
        raise UsageError("arguments must be {name: value}, and expected_failures {check: reason}")
    if isinstance(solver, Command) and (layout != "table" or arguments):
        raise UsageError("a command is always sent a table, and takes its arguments on its own line")
    return Plan(
        Convention(_one_of("task", task, get_args(Task)), layout, dict(arguments)),
        read_promise(given.get("promise"), given.get("tolerance"), task),
        read_scopes(given.get("scopes")),
        *read_search(given.get("seed", 0), given.get("budget", 1)),
        timeout,
        frozenset(name for pattern in _listed(given.get("skip", ())) for name in _matching(pattern)),
        {name: str(reason) for pattern, reason in excuses.items() for name in _matching(pattern)},
        process,
        _one_of("form", given["form"], get_args(Form)) if "form" in given else None,
    )


class Subject:
    def __init__(self, solver: Solver, plan: Plan) -> None:
        self.solver, self.plan, self.task = solver, plan, plan.convention.task
        self.session = Session(solver, plan.convention, plan.process, plan.timeout)
        self.roles: Roles | None = None
        self.forms: Sequence[Form] = ()

    def patience(self, slowness: int = 1) -> float:
        """Seconds for a call. Models grow by steps, so a solver that is merely slow earns more time."""
        return self.plan.timeout * slowness + 20 * self.session.slowest

    def seen(self, case: Case) -> Case:
        """The model as the solver gets it."""
        return case if self.plan.convention.layout in ("table", "mdp") else case.as_arrays_hold_it()

    def attempt(self, case: Case, limit: float, hurried: bool = False) -> Trial:
        case = self.seen(case)
        reply = self.session.ask(case, limit, meanwhile=lambda: Trial(case).solution, hurried=hurried)
        return judge_reply(case, reply, self.roles, self.plan.promise)

    def afresh(self, case: Case, limit: float, after: Sequence[Case] = ()) -> Trial:
        """An attempt in a new process, with no calls before it but these."""
        self.session.close()
        for earlier in after:
            self.session.ask(self.seen(earlier), limit)
        return self.attempt(case, limit)

    def calibrate(self, gamma: float, limit: float, hurried: bool = False) -> tuple[Case, Trial]:
        """Learn from an easy model where the results are, and in which forms a policy is understood."""
        forms: Sequence[Form] = get_args(Form) if self.task == "evaluate" else ["array"]
        if self.task == "evaluate" and (
            given := "matrix" if isinstance(self.solver, Command) else self.plan.form
        ):
            forms = [given]
        tried: list[tuple[Case, Trial]] = []
        for form in forms:
            case = self.furnished(probe(gamma), form, plain=True)
            seen = self.seen(case)
            reply = self.session.ask(seen, limit, hurried=hurried)
            roles = find_roles(reply, seen, self.plan.promise.parts)
            trial = judge_reply(seen, reply, roles, self.plan.promise)
            tried.append((case, trial))
            self.roles = roles if roles and not (self.roles and trial.symptom) else self.roles
            if trial.symptom == "hung":
                break
        best = min(
            tried, key=lambda pair: (bool(pair[1].symptom), pair[1].symptom == "raised", pair[1].error)
        )
        self.forms = [case.form for case, trial in tried if not trial.symptom] or [best[0].form]
        return best

    def questions(self, case: Case) -> list[Case]:
        """For an improvement, near ties show at the optimal values, and most other faults at others."""
        return [self.furnished(case, plain=True)] * (self.task == "improve") + [self.furnished(case)]

    def furnished(self, case: Case, form: Form | None = None, plain: bool = False) -> Case:
        """The case with the policy or the values that the task calls for, drawn by the case's seed.

        If `plain`, the policy mixes no actions, and the values are the optimal ones.
        """
        rng = Random(case.seed)
        if self.task == "evaluate":
            form = form or rng.choice(self.forms or ["array"])
            mixed = not plain and form in ("matrix", "nested dict") and rng.random() < 0.6
            policy = tuple(_mixture(rng, len(rows), mixed) for rows in case.P)
            return replace(case, policy=policy, form=form)
        if self.task == "improve":
            optimal = Trial(case)
            if optimal.finite and plain:
                return replace(case, values=tuple(optimal.expected.tolist()))
            size = 2 ** math.ceil(math.log2(optimal.scale))
            return replace(
                case, values=tuple(size * rng.randint(-40, 40) / 8 * bool(rows) for rows in case.P)
            )
        return case


def _mixture(rng: Random, actions: int, mixed: bool) -> tuple[float, ...]:
    """Probabilities in eighths, or those of an epsilon-greedy policy. Floats hold both exactly."""
    if not actions or not mixed:
        return certain(rng.randrange(actions or 1), actions)
    picks = [rng.randrange(actions) for _ in range(8)]
    if rng.random() < 0.25:
        return tuple(1 - (actions - 1) / 4096 if a == picks[0] else 1 / 4096 for a in range(actions))
    return shares([picks.count(a) for a in range(actions)])
