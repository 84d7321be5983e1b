"""The names of states and actions, and their positions in the arrays."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from refdp.core.arrays import Frozen, Ints, owners, read_only
from refdp.core.errors import RefdpError, quote

State: TypeAlias = Any
"""Any hashable label."""
Action: TypeAlias = Any
"""Any hashable label."""

NO_ACTION = -1
"""The action number of a terminal state's only choice."""


class UnknownLabelError(RefdpError, KeyError):
    """A state or an action that the model does not have."""

    def __str__(self) -> str:
        return str(self.args[0])


def plain(label: Hashable) -> Hashable:
    """A NumPy scalar as the equal Python one, which prints and saves as people expect."""
    return label.item() if isinstance(label, np.generic) else label


def compact(labels: Iterable[Hashable]) -> Sequence[Hashable]:
    """The labels as a range if they are 0, 1, 2 and so on, else as a tuple."""
    if isinstance(labels, range) and labels == range(len(labels)):
        return labels
    listed = tuple(map(plain, labels))
    counting = all(type(label) is int and label == i for i, label in enumerate(listed))
    return range(len(listed)) if counting else listed


@dataclass(frozen=True, eq=False)
class Labels(Frozen):
    """State i is states[i]. Choice c takes the action actions[action_of[c]].

    `actions` is every action of any state, and orders the columns of an [S, A] matrix.
    """

    states: Sequence[State]
    actions: Sequence[Action]
    first_choice: Ints
    action_of: Ints

    @cached_property
    def state_of(self) -> Ints:
        return read_only(owners(self.first_choice))

    @cached_property
    def _positions(self) -> dict[State, int]:
        return {state: i for i, state in enumerate(self.states)}

    def position(self, state: State) -> int:
        if type(state) is int and type(self.states) is range and 0 <= state < len(self.states):
            return state
        try:
            return self._positions[state]
        except (KeyError, TypeError):
            raise UnknownLabelError(f"{quote(state)} is not a state of the model") from None

    def action(self, choice: int) -> Action:
        """The action of a choice; None in a terminal state."""
        number = self.action_of[choice]
        return None if number == NO_ACTION else self.actions[number]

    def choices(self, position: int) -> dict[Action, int]:
        """The actions of the state at a position, each with its choice."""
        first = int(self.first_choice[position])
        numbers = self.action_of[first : self.first_choice[position + 1]].tolist()
        return {self.actions[a]: first + i for i, a in enumerate(numbers) if a != NO_ACTION}

    def choice(self, state: State, action: Action) -> int:
        choices = self.choices(self.position(state))
        try:
            return choices[action]
        except (KeyError, TypeError):
            raise UnknownLabelError(f"state {quote(state)} has no action {quote(action)}") from None

    def named(self, positions: Iterable[int] | Ints) -> tuple[State, ...]:
        return tuple(self.states[i] for i in positions)

    def state_place(self, position: int) -> str:
        return f"state {quote(self.states[position])}"

    def place(self, choice: int) -> str:
        return f"{self.state_place(self.state_of[choice])}, action {quote(self.action(choice))}"

    def _each_action(self) -> Iterator[Action]:
        return map(self.action, range(len(self.action_of)))

    def same(self, other: "Labels") -> bool:
        return self is other or (
            tuple(self.states) == tuple(other.states)
            and np.array_equal(self.first_choice, other.first_choice)
            and np.array_equal(self.action_of == NO_ACTION, other.action_of == NO_ACTION)
            and list(self._each_action()) == list(other._each_action())
        )
