"""One question for a solver: a table of floats, a gamma, and any policy or values that go with them."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias

from refdp.core.errors import RefdpError
from refdp.core.mdp import MDP
from refdp.core.numbers import to_float
from refdp.formats.export import to_arrays, to_table
from refdp.oracle.solving import solve

Task: TypeAlias = Literal["solve", "evaluate", "improve"]
Form: TypeAlias = Literal["function", "array", "dict", "matrix", "nested dict"]
"""How a policy is handed to a function that evaluates it. The last two can mix actions."""


class UsageError(RefdpError, ValueError):
    """The check cannot start: an option is not valid, or the solver cannot be loaded or called."""


class Step(NamedTuple):
    p: float
    next: int
    reward: float
    done: bool = False


Row: TypeAlias = tuple[Step, ...]
Weights: TypeAlias = tuple[tuple[float, ...], ...]
"""A policy: for each state, the probability of each of its actions."""


@dataclass(frozen=True)
class Case:
    """The oracle solves `mdp`, which is read from the very floats that the solver is sent.

    `policy` is the input of an evaluation, in the form `form`, and `values` that of an improvement.
    `seed` seeds the global generators of `random` and NumPy in the solver's process.
    """

    P: tuple[tuple[Row, ...], ...]
    gamma: float
    policy: Weights | None = None
    values: tuple[float, ...] | None = None
    form: Form = "array"
    seed: int = 0

    @staticmethod
    def of(table: Iterable[Iterable[Iterable[Sequence[Any]]]], gamma: float) -> "Case":
        def step(p: float, to: int, reward: float, done: bool = False) -> Step:
            return Step(float(p), int(to), float(reward) + 0.0, bool(done))

        return Case(
            tuple(tuple(tuple(step(*o) for o in row) for row in rows) for rows in table), float(gamma)
        )

    @staticmethod
    def of_mdp(mdp: MDP) -> "Case":
        """A model whose states, and each state's actions, are numbered in order from 0."""
        table = to_table(mdp)
        if any(keys != list(range(len(keys))) for keys in (list(table), *map(list, table.values()))):
            raise UsageError("states, and the actions of each state, must be numbered in order from 0")
        return Case.of((actions.values() for actions in table.values()), to_float(mdp.discount))

    @cached_property
    def mdp(self) -> MDP:
        return _read(self.P, self.gamma)

    @property
    def states(self) -> range:
        return range(len(self.P))

    @property
    def width(self) -> int:
        return max(map(len, self.P))

    @property
    def ragged(self) -> bool:
        return any(len(rows) != max(1, self.width) for rows in self.P)

    def rows(self) -> Iterator[tuple[int, int, Row]]:
        return ((s, a, row) for s, rows in enumerate(self.P) for a, row in enumerate(rows))

    def steps(self) -> Iterator[Step]:
        return (step for _, _, row in self.rows() for step in row)

    @cached_property
    def horizon(self) -> float:
        """The most discounted steps that any policy can expect. Error is at most this times residual."""
        if self.gamma < 1:
            return 1 / (1 - self.gamma)
        return float(solve(self.with_rewards(lambda _: 1.0).mdp).certificate.values.floats.max())

    def table(self) -> dict[int, dict[int, list[tuple[Any, ...]]]]:
        """A fresh table, as Gymnasium has it."""
        return {s: {a: list(map(tuple, row)) for a, row in enumerate(rows)} for s, rows in enumerate(self.P)}

    # Cases made from this one.

    def with_rows(self, edit: Callable[[int, int, Row], Iterable[Step]]) -> "Case":
        P = (tuple(tuple(edit(s, a, row)) for a, row in enumerate(rows)) for s, rows in enumerate(self.P))
        return replace(self, P=tuple(P))

    def with_steps(self, edit: Callable[[Step], Step]) -> "Case":
        return self.with_rows(lambda s, a, row: map(edit, row))

    def with_rewards(self, edit: Callable[[float], float]) -> "Case":
        return self.with_steps(lambda step: step._replace(reward=edit(step.reward)))

    def with_actions(self, kept: Callable[[int], Sequence[int]]) -> "Case":
        """State s has only the actions kept(s), which may repeat."""
        P = tuple(tuple(rows[a] for a in kept(s)) for s, rows in enumerate(self.P))
        policy = self.policy and tuple(shares([row[a] for a in kept(s)]) for s, row in enumerate(self.policy))
        return replace(self, P=P, policy=policy)

    def with_states(self, kept: Sequence[int], lost: Callable[[int, Step], Step]) -> "Case":
        """Only these states, renumbered. A step from s to any other is replaced by lost(s, step)."""
        number = {s: i for i, s in enumerate(kept)}

        def moved(s: int, step: Step) -> Step:
            step = step if step.next in number else lost(s, step)
            return step._replace(next=number[step.next])

        return replace(
            self,
            P=tuple(tuple(tuple(moved(s, step) for step in row) for row in self.P[s]) for s in kept),
            policy=self.policy and tuple(self.policy[s] for s in kept),
            values=self.values and tuple(self.values[s] for s in kept),
        )

    def undiscounted(self) -> "Case":
        """The model at gamma 1 with the same values: each step is done with probability 1 - gamma."""
        ends = round(1 - self.gamma, 12)

        def split(step: Step) -> list[Step]:
            if step.done:
                return [step]
            return [step._replace(p=step.p * self.gamma), step._replace(p=step.p * ends, done=True)]

        leaky = self.with_rows(lambda s, a, row: (part for step in row for part in split(step)))
        return replace(leaky, gamma=1.0)

    def as_arrays_hold_it(self) -> "Case":
        """With one outcome for each next state, expected rewards, and an absorbing state for `done`."""
        P, R = to_arrays(self.mdp, layout="sas")
        whole = all(type(step.reward) is int for step in self.steps())

        def merged(s: int, a: int, _: Row) -> list[Step]:
            reward = int(R[s, a]) if whole and R[s, a].is_integer() else R.item(s, a)
            return [Step(P.item(s, a, to), to, reward) for to in P[s, a].nonzero()[0].tolist()]

        case = self.with_rows(merged)
        if len(R) == len(self.P):
            return case
        return replace(
            case,
            P=(*case.P, ((Step(1.0, len(self.P), 0 if whole else 0.0),),) * self.width),
            policy=self.policy and (*self.policy, certain(0, self.width)),
            values=self.values and (*self.values, 0.0),
        )

    # As JSON, for the solver's process and for saved failures.

    def document(self) -> dict[str, Any]:
        document: dict[str, Any] = {"gamma": self.gamma, "P": self.P, "seed": self.seed}
        if self.policy is not None:
            document |= {"policy": self.policy, "form": self.form}
        return document if self.values is None else document | {"values": self.values}

    @staticmethod
    def of_document(document: Mapping[str, Any]) -> "Case":
        """The inverse of `document`, for one that refdp wrote."""
        policy, values = document.get("policy"), document.get("values")
        return Case(
            tuple(tuple(tuple(Step(*step) for step in row) for row in rows) for rows in document["P"]),
            document["gamma"],
            policy and tuple(map(tuple, policy)),
            values and tuple(values),
            document.get("form", "array"),
            document.get("seed", 0),
        )


_read = lru_cache(maxsize=128)(MDP)  # cases that differ only in their seed or their policy share a model


def certain(action: int, actions: int) -> tuple[float, ...]:
    return tuple(float(a == action) for a in range(actions))


def shares(weights: Sequence[float]) -> tuple[float, ...]:
    """Probabilities in proportion to the weights; all on the first if they are all 0."""
    total = math.fsum(weights)
    return tuple(weight / total for weight in weights) if total else certain(0, len(weights))


def q_of(row: Iterable[Step], gamma: float, v: Sequence[float]) -> float:
    """One backup in plain floats. No verdict rests on it but that of an improvement, whose input it is."""
    return sum(p * (reward if done else reward + gamma * v[to]) for p, to, reward, done in row if p)
