"""Known faults of the backup, each as a wrong Bellman equation."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean
from typing import TypeAlias

from refdp.testing.cases import Case, Row, Step, q_of

V: TypeAlias = Sequence[float]
Qs: TypeAlias = Callable[[Case, int, V], list[float]]
"""The q-values of one state."""


def right(case: Case, s: int, v: V) -> list[float]:
    return [q_of(row, case.gamma, v) for row in case.P[s]]


def backed_up(case: Case, s: int, v: V, qs: Qs = right, pick: Callable[[V], float] = max) -> float:
    """The new value of a state: the best q, or under a policy that is being evaluated, their mean."""
    if not (q := qs(case, s, v)):
        return 0.0
    if case.policy is None or pick is not max:
        return pick(q)
    return sum(w * x for w, x in zip(case.policy[s], q, strict=False))


@dataclass(frozen=True)
class Fault:
    name: str
    title: str
    how: str  # completes "the values of this model ..."
    qs: Qs = right
    pick: Callable[[V], float] = max


def _rows(edit: Callable[[Row], Iterable[Step]]) -> Qs:
    return lambda case, s, v: [q_of(edit(row), case.gamma, v) for row in case.P[s]]


def _steps(edit: Callable[[Step, Case, int], Step]) -> Qs:
    return lambda case, s, v: [q_of([edit(o, case, s) for o in row], case.gamma, v) for row in case.P[s]]


def _rewards(edit: Callable[[Step, float], float]) -> Qs:
    return _steps(lambda o, case, s: o._replace(reward=edit(o, case.gamma)))


def _gamma(edit: Callable[[float], float]) -> Qs:
    return lambda case, s, v: [q_of(row, edit(case.gamma), v) for row in case.P[s]]


@lru_cache(maxsize=16)
def _entered_done(case: Case) -> frozenset[int]:
    return frozenset(o.next for o in case.steps() if o.done)


def _any_done(rows: Iterable[Row]) -> bool:
    return any(o.done for row in rows for o in row)


def _endings() -> Iterator[Fault]:
    yield Fault(
        "done-ignored", "done is ignored", "with done ignored", _steps(lambda o, *_: o._replace(done=False))
    )
    by_state = _steps(lambda o, case, s: o._replace(done=o.next in _entered_done(case)))
    ways: dict[str, Qs] = {
        "if nothing follows any step into a state that some done outcome enters": by_state,
        "if every state that some done outcome enters is worth 0": lambda case, s, v: (
            [0.0] * len(case.P[s]) if s in _entered_done(case) else by_state(case, s, v)
        ),
        "if every state with a done outcome is worth 0": lambda case, s, v: (
            [0.0] * len(case.P[s]) if _any_done(case.P[s]) else right(case, s, v)
        ),
        "if nothing follows any outcome of an action that has a done one": _rows(
            lambda row: [o._replace(done=_any_done([row])) for o in row]
        ),
    }
    for how, qs in ways.items():
        yield Fault("done-misplaced", "done is not taken as a property of one outcome", how, qs)
    yield Fault(
        "last-reward-dropped",
        "the reward of a done outcome is dropped",
        "with no reward for done outcomes",
        _rewards(lambda o, _: 0 if o.done else o.reward),
    )
    for how, again in (("twice", lambda gamma: 1), ("again a step later", lambda gamma: gamma)):
        yield Fault(
            "last-reward-twice",
            "the reward of a done outcome is counted twice",
            f"if a done outcome pays {how}",
            _rewards(lambda o, gamma, again=again: o.reward * (1 + o.done * again(gamma))),  # type: ignore[misc]
        )
    for how, qs in {
        "if done is ignored where a state leads to itself": _steps(
            lambda o, case, s: o._replace(done=o.done and o.next != s)
        ),
        "if a done outcome pays for ever": _rewards(
            lambda o, gamma: o.reward / (1 - gamma * o.done or 1e-99)
        ),
    }.items():
        yield Fault("terminal-earns", "a terminal state keeps earning", how, qs)


def _discounts() -> Iterator[Fault]:
    yield Fault("discount-dropped", "the discount is dropped", "with gamma 1", _gamma(lambda _: 1))
    yield Fault(
        "discount-twice", "the discount is applied twice", "with gamma squared", _gamma(lambda g: g * g)
    )
    yield Fault(
        "reward-discounted",
        "the reward is discounted too",
        "with gamma * (reward + v) for reward + gamma * v",
        _rewards(lambda o, gamma: gamma * o.reward),
    )
    yield Fault(
        "discount-misplaced",
        "the reward is discounted, and the next value is not",
        "with gamma * reward + v for reward + gamma * v",
        lambda case, s, v: [
            q_of([o._replace(reward=case.gamma * o.reward) for o in row], 1, v) for row in case.P[s]
        ],
    )

    def using(x: float) -> Iterator[Fault]:
        how = f"with gamma {x}"
        yield Fault("gamma-ignored", f"the gamma given is ignored, and {x} is used", how, _gamma(lambda _: x))
        yield Fault("gamma-zero-replaced", f"gamma 0 is replaced by {x}", how, _gamma(lambda g: g or x))
        yield Fault("gamma-capped", f"gamma is lowered to {x}", how, _gamma(lambda g: min(g, x)))

    for x in (0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999, 0.9999, 0.99999, 0.999999, 0.9999999, 1):
        yield from using(x)


def _unweighted(share: Callable[[Row], float]) -> Qs:
    return lambda case, s, v: [
        q_of([o._replace(reward=0) for o in row], case.gamma, v) + share(row) * sum(o.reward for o in row)
        for row in case.P[s]
    ]


def _matrix_overwritten(case: Case, s: int, v: V) -> list[float]:
    """T[s, a, next] = p, beside an expected reward that is summed rightly."""
    return [
        sum(o.p * o.reward for o in row)
        + case.gamma * sum(p * v[to] for to, p in {o.next: o.p for o in row if not o.done}.items())
        for row in case.P[s]
    ]


def _transposed(case: Case, s: int, v: V) -> list[float]:
    return [
        sum(o.p * o.reward for o in row)
        + case.gamma
        * sum(o.p * v[t] for t, rows in enumerate(case.P) for o in rows[a] if o.next == s and not o.done)
        for a, row in enumerate(case.P[s])
    ]


def _outcomes() -> Iterator[Fault]:
    yield Fault(
        "outcomes-overwritten",
        "outcomes overwrite each other instead of adding up",
        "if only the last outcome of each action counts",
        _rows(lambda row: row[-1:]),
    )
    for which, qs in {
        "first": _rows(lambda row: [row[0]._replace(p=1)]),
        "last": _rows(lambda row: [row[-1]._replace(p=1)]),
        "likeliest": _rows(lambda row: [max(row, key=lambda o: o.p)._replace(p=1)]),
    }.items():
        yield Fault(
            "one-outcome", "each action is taken to have one outcome", f"if the {which} one is sure", qs
        )
    for how, qs in {
        "if of the outcomes with one next state only the last counts": _rows(
            lambda row: {o.next: o for o in row}.values()
        ),
        "if of the outcomes with one next state and one done only the last counts": _rows(
            lambda row: {(o.next, o.done): o for o in row}.values()
        ),
        "if the probabilities of one next state overwrite each other": _matrix_overwritten,
        "if outcomes with one next state all pay the last one's reward": _rows(
            lambda row: [o._replace(reward={x.next: x.reward for x in row}[o.next]) for o in row]
        ),
        "if equal outcomes count once": _rows(set),
    }.items():
        yield Fault("repeats-lost", "outcomes with the same next state do not add up", how, qs)
    for how, qs in {
        "if the rewards of an action's outcomes are summed": _unweighted(lambda row: 1),
        "if the rewards of an action's outcomes are averaged evenly": _unweighted(lambda row: 1 / len(row)),
        "if every outcome pays the first one's reward": _rows(
            lambda r: [o._replace(reward=r[0].reward) for o in r]
        ),
        "if every outcome pays the last one's reward": _rows(
            lambda r: [o._replace(reward=r[-1].reward) for o in r]
        ),
    }.items():
        yield Fault("rewards-unweighted", "rewards are not weighted by probability", how, qs)
    yield Fault(
        "probabilities-ignored",
        "probabilities are ignored",
        "if all outcomes of an action are equally likely",
        _rows(lambda row: [o._replace(p=1 / len(row)) for o in row]),
    )
    yield Fault(
        "transposed", "the transition matrix is transposed", "with p(s | s') for p(s' | s)", _transposed
    )

    def dropping(least: float) -> Fault:
        how = "without its least likely outcomes"
        return Fault(
            "rare-dropped",
            "unlikely outcomes are dropped",
            how,
            _rows(lambda r: [o for o in r if o.p > least]),
        )

    def clipping(most: float) -> Fault:
        clipped = _rewards(lambda o, _: min(max(o.reward, -most), most))
        return Fault("rewards-clipped", "rewards are clipped", f"with rewards clipped to {most:g}", clipped)

    yield from (dropping(10.0**-digits) for digits in range(1, 13))
    yield from (clipping(10.0**digits) for digits in range(7))
    yield Fault(
        "integer-truncation",
        "rewards are truncated to integers",
        "with each expected reward truncated",
        _rows(lambda row: [o._replace(reward=math.trunc(sum(x.p * x.reward for x in row))) for o in row]),
    )


def _actions() -> Iterator[Fault]:
    yield Fault(
        "max-from-zero",
        "the maximum over actions starts at 0, so no value is negative",
        "if every state may also stop for 0",
        lambda case, s, v: [*right(case, s, v), 0.0],
    )
    yield Fault(
        "missing-action-zero",
        "an action that a state lacks is valued at 0",
        "if each missing action ends for 0",
        lambda case, s, v: right(case, s, v) + [0.0] * (case.width - len(case.P[s])),
    )
    yield Fault(
        "actions-from-state-0",
        "every state is taken to have as many actions as state 0",
        "without the actions that state 0 lacks",
        lambda case, s, v: right(case, s, v)[: len(case.P[0])],
    )
    yield Fault(
        "last-action-skipped",
        "the last action is never tried",
        "without each state's last action",
        lambda case, s, v: right(case, s, v)[: max(1, len(case.P[s]) - 1)],
    )
    yield Fault(
        "last-state-skipped",
        "the last state is never updated",
        "if the last state is worth 0",
        lambda case, s, v: right(case, s, v) if s < len(case.P) - 1 else [0.0] * len(case.P[s]),
    )

    def floored(floor: float) -> Fault:
        title = f"the maximum over actions starts at {floor:.12g}, where it should start at -inf"
        how = f"if every state may also stop for {floor:.12g}"
        return Fault("max-from-sentinel", title, how, lambda case, s, v: [*right(case, s, v), floor])

    yield from (floored(less - 10.0**digits) for digits in range(19) for less in (0, 1) if less <= digits)
    yield Fault("minimises", "it minimises", "if the worst action is taken", pick=min)
    yield Fault(
        "actions-averaged", "actions are averaged evenly", "if each action is equally likely", pick=fmean
    )


FAULTS = (*_endings(), *_discounts(), *_outcomes(), *_actions())
