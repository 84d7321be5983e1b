"""Making a failing model small. It works on the model itself, so a fixed case shrinks as a drawn one does."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from refdp.testing.cases import Case, Row, Step, certain, shares

_GAMMAS = (0.5, 0.9, 0.99)
Edits = Iterator[Callable[[], Case]]


def _oddness(x: float) -> int:
    plain = (0, 1, -1, 2, -2, 0.5)
    return (
        plain.index(x) if x in plain else len(plain) + len(f"{x:.17g}" if x != float(f"{x:g}") else f"{x:g}")
    )


def size(case: Case) -> tuple[int, ...]:
    """The order in which models count as simpler. Every accepted edit lowers it, so shrinking ends."""
    steps = list(case.steps())
    numbers = [x for step in steps for x in (step.p, step.reward)]
    numbers += [*(case.values or ()), *(w for row in case.policy or () for w in row)]
    gamma = _GAMMAS.index(case.gamma) if case.gamma in _GAMMAS else len(_GAMMAS)
    return len(case.P), sum(map(len, case.P)), len(steps), gamma, sum(map(_oddness, numbers)), case.seed


def _blocks(count: int) -> Iterator[range]:
    """Halves, then quarters, and so on down to single items."""
    length = count // 2
    while length:
        yield from (range(first, min(count, first + length)) for first in range(0, count, length))
        length //= 2


def _settings(case: Case) -> Edits:
    yield partial(replace, case, seed=0)
    yield from (partial(replace, case, gamma=gamma) for gamma in _GAMMAS if case.gamma < 1)


def _fewer_states(case: Case) -> Edits:
    def ends(s: int, step: Step) -> Step:
        return step._replace(next=s, done=True)

    def stays(s: int, step: Step) -> Step:
        return step._replace(next=s)

    def skips(gone: range, s: int, step: Step) -> Step:
        """On to where the lost states lead, which shortens a corridor."""
        beyond = (o.next for t in gone for row in case.P[t] for o in row if not o.done)
        to = next((t for t in beyond if t not in gone and t != s), None)
        return ends(s, step) if to is None or step.done else step._replace(next=to)

    def bare(lost: Callable[[int, Step], Step]) -> Case:
        """All at once to one outcome, which saves many waits on a solver that always hangs."""
        one = case.with_states([0], lost).with_actions(lambda s: range(len(case.P[0]))[:1])
        return one.with_rows(lambda s, a, row: [row[0]._replace(p=1.0, reward=type(row[0].reward)(1))])

    yield from (partial(bare, lost) for lost in (stays, ends))
    if 2 < len(case.P) <= 8:
        yield from (partial(case.with_states, [s], lost) for s in case.states for lost in (stays, ends))
    for gone in _blocks(len(case.P)):
        kept = [s for s in case.states if s not in gone]
        yield from (partial(case.with_states, kept, lost) for lost in (partial(skips, gone), stays, ends))


def _fewer_actions(case: Case) -> Edits:
    def without(gone: range, only: int | None = None) -> Case:
        return case.with_actions(
            lambda s: [a for a in range(len(case.P[s])) if a not in gone or only not in (None, s)]
        )

    def last_for_first(first: int) -> Case:
        """Actions go from every state at once, so one state may first have to swap its own."""
        return case.with_actions(
            lambda s: [a for a in range(len(case.P[s])) if a != (0 if s == first else 1)]
        )

    yield from (partial(without, gone) for gone in _blocks(case.width))
    if case.ragged:
        yield from (partial(without, range(a, a + 1), s) for s, a, _ in case.rows())
    elif case.width > 1:
        yield from (partial(last_for_first, s) for s in case.states[:8])


def _in_row(case: Case, s: int, a: int, new: Sequence[Step]) -> Case:
    return case.with_rows(lambda t, b, row: new if (t, b) == (s, a) else row)


def _reweighted(row: Sequence[Step], weights: Sequence[float]) -> Row:
    return tuple(step._replace(p=p) for step, p in zip(row, shares(weights), strict=True))


def _fewer_outcomes(case: Case) -> Edits:
    yield partial(case.with_rows, lambda s, a, row: [max(row)._replace(p=1.0)])
    for s, a, row in case.rows():
        for gone in _blocks(len(row)):
            kept = [step for i, step in enumerate(row) if i not in gone]
            yield partial(_in_row, case, s, a, _reweighted(kept, [step.p for step in kept]))


def _plainer(x: float) -> list[float]:
    """Simpler numbers of the same type, since a fault may need integers."""
    near = [math.copysign(1, x), *(float(f"{x:.{digits}g}") for digits in (1, 2, 4, 8))]
    return [type(x)(y) for y in dict.fromkeys([0, 1, *near]) if _oddness(y) < _oddness(x)]


def _plainer_numbers(case: Case) -> Edits:
    for digits in (1, 3):
        yield partial(case.with_rewards, lambda r, digits=digits: type(r)(float(f"{r:.{digits}g}")))  # type: ignore[misc]
    for s, a, row in case.rows():
        if len(row) > 1:
            for weights in ([1.0] * len(row), [round(step.p, 1) for step in row]):
                yield partial(_in_row, case, s, a, _reweighted(row, weights))
        for i, step in enumerate(row):
            for reward in _plainer(step.reward):
                yield partial(_in_row, case, s, a, (*row[:i], step._replace(reward=reward), *row[i + 1 :]))
    if v := case.values:
        for s in case.states:
            yield from (partial(replace, case, values=(*v[:s], x, *v[s + 1 :])) for x in _plainer(v[s]))
    if policy := case.policy:
        for s, a, _ in case.rows():
            yield partial(replace, case, policy=(*policy[:s], certain(a, len(policy[s])), *policy[s + 1 :]))


def shrink(case: Case, fails: Callable[[Case], bool], go_on: Callable[[], bool]) -> Case:
    """A model on which `fails` still holds, and that no single edit makes simpler, if `go_on` lasts."""
    tried, before = {case}, None
    while case != before:
        before = case
        for edits in (_settings, _fewer_states, _fewer_actions, _fewer_outcomes, _plainer_numbers):
            place = 0  # after a success, the edits that came before it are not tried again in this round
            pending, bar = edits(case), size(case)
            while (edit := next(pending, None)) is not None:
                if not go_on():
                    return case
                smaller = edit()
                if smaller not in tried and size(smaller) < bar and fails(smaller):
                    case = smaller
                    place = 0 if edits is _fewer_states else place
                    pending, bar = islice(edits(case), place, None), size(case)
                else:
                    place += 1
                tried.add(smaller)
    return case
