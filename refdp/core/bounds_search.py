"""The float search behind the bounds. Nothing trusts it: if it errs, a bound is wide or is not found.

It is modified policy iteration. A policy is evaluated by sweeps while they converge quickly, and
otherwise by solving for the rest of the way: with LU factors where those are cheap, else by BiCGSTAB.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from refdp.core.arrays import Floats, Ints, first_in_row, gather, lengths_of
from refdp.core.bellman import Bellman
from refdp.core.bounds_blocks import Block, each, split
from refdp.core.linear import float_solver
from refdp.core.linear.floats import Solver
from refdp.core.progress import report

MAX_STEPS = 1000
_NOISE = 2.0**-50  # a residual below this share of the values is rounding
_FOREVER = 2.0**50  # the longest horizon that floats can tell from an endless one


class Search:
    """Solves one model for several sets of rewards, each time from the last policy."""

    def __init__(self, model: Bellman, least_leak: float) -> None:
        self.model = model
        self.policy: Ints = model.first_choice[:-1].copy()
        # A solve looks only `horizon` steps ahead, and further each time, as in Bertsekas and Ioffe's
        # lambda-policy iteration. So a policy that never ends makes no singular system.
        self._horizon = _FOREVER if least_leak > 1e-7 else 256.0
        self._rows: dict[int, Any] = {}  # gamma P for the policy, by each block's first state
        self._solver: Solver | None = None
        self._can_factor = True
        self._blocks = split(model)

    def run(self, r: Floats, v: Floats, accuracy: float, *, offset: bool = False) -> Floats:
        """Values whose residual is within `accuracy`, if floats allow; with `offset`, of a constant."""
        self._r, self._offset = r, offset
        record, idle, solves = np.inf, 0, 0
        for step in range(MAX_STEPS):
            enough = max(accuracy, _NOISE * float(max(v.max(), -v.min())))
            best, changed = self._improve(v, enough / 4)
            residual = self._size(best - v)
            report(f"bounding in floats: residual {residual:.1e}")
            if residual < record / 2 or changed or self._horizon < _FOREVER:
                record, idle = residual, 0
            elif (idle := idle + 1) > (2 if self._solver else 40):
                break
            if not enough < residual < np.inf:
                break
            share = changed / len(v) if step else 1.0
            v, slow = self._sweeps(best, max(enough / 2, residual * min(share, 0.2)))
            if not slow:
                continue
            if self._can_factor and (step >= 50 or self._solver or self._factors_are_small):
                self._look_further(changed)
                v = self._solved(v)
                if (solves := solves + 1) in (4, 8, 16, 32, 64) and changed and self._can_factor:
                    v = np.maximum(v, self._shortcut(v))
            elif share < 0.005 or step >= 25:
                self._look_further(changed)
                v = self._extrapolated(v, 20 + 5 * idle)
        return v

    def _size(self, change: Floats) -> float:
        low, high = float(change.min()), float(change.max())
        return (high - low) / 2 if self._offset else max(high, -low)

    def _improve(self, v: Floats, margin: float) -> tuple[Floats, int]:
        """T v, and the number of states in which the policy was beaten by over `margin`, and so changed."""
        best, scaled = np.empty_like(v), self.model.gamma * v

        def work(block: Block) -> int:
            part, policy = block.model, self.policy[block.states]
            q = part.P @ scaled
            q += self._r[block.choices]
            best[block.states] = top = part.best(q)
            beaten = np.flatnonzero(q[policy - block.choices.start] < top - margin)
            if len(beaten):
                offsets, at = gather(part.first_choice, beaten)
                winners = first_in_row(q[at] == top[beaten].repeat(lengths_of(offsets)), offsets)
                policy[beaten] = at[winners] + block.choices.start
                self._rows.pop(block.states.start, None)
                self._solver = None
            return len(beaten)

        return best, sum(each(work, self._blocks))

    def _product(self, v: Floats, r: Floats | None = None) -> Floats:
        """r + gamma P v, for the policy."""

        def work(block: Block) -> Floats:
            if (rows := self._rows.get(block.states.start)) is None:
                rows = self._rows[block.states.start] = self.model.P[self.policy[block.states]]
                rows.data *= self.model.gamma
            product: Floats = rows @ v
            if r is not None:
                product += r[block.states]
            return product

        return work(self._blocks[0]) if len(self._blocks) == 1 else np.concatenate(each(work, self._blocks))

    def _sweeps(self, v: Floats, goal: float) -> tuple[Floats, bool]:
        """Sweep until the change is down to `goal`, or give up and say that it falls slowly."""
        r, before = self._r[self.policy], np.inf
        for batch in range(1, 100):
            old = self._product(self._product(v, r), r)
            v = self._product(old, r)
            change = self._size(v - old)
            if change <= goal and batch + (change < before / 2) > 1:
                return v, False
            if batch >= 3 and not change < before / 2:
                break
            before = change
        return v, True

    def _look_further(self, changed: int) -> None:
        if self._horizon < _FOREVER:
            self._horizon, self._solver = min(_FOREVER, self._horizon * (2 if changed else 4096)), None

    @cached_property
    def _factors_are_small(self) -> bool:
        """Whether the model is small, deterministic or a chain."""
        P, first = self.model.P, self.model.first_choice
        if len(first) <= 1000 or lengths_of(P.indptr).max() <= 1:
            return True
        stride = abs(
            P.indices - np.arange(len(first) - 1, dtype=P.indices.dtype).repeat(np.diff(P.indptr[first]))
        )
        return bool(
            np.count_nonzero(stride > 20) <= 100 or len(np.unique(P.indices[stride > 20][:10_000])) <= 4
        )

    def _solved(self, v: Floats) -> Floats:
        if self._solver is None:
            self._solver = float_solver(
                self.model.P[self.policy] * (self.model.gamma * (1 - 1 / self._horizon))
            )
        if self._solver is None:
            self._can_factor = False
            return v
        return v + self._solver(self._product(v, self._r[self.policy]) - v)

    def _extrapolated(self, v: Floats, iterations: int) -> Floats:
        from scipy.sparse.linalg import LinearOperator, bicgstab

        r, kept = self._r[self.policy], 1 - 1 / self._horizon
        change = self._product(v, r) - v
        scale = abs(change).max()  # SciPy's tests for a breakdown are absolute
        system: Any = LinearOperator((len(v),) * 2, lambda x: x - kept * self._product(x), dtype=np.float64)
        new = v + scale * bicgstab(system, change / scale, rtol=1e-3, maxiter=iterations)[0]
        for _ in range(6):  # sweeps smooth out what it overshot
            new, old = self._product(new, r), new
        return new if np.linalg.norm((new - old) / scale) < 2 * np.linalg.norm(change / scale) else v

    def _shortcut(self, v: Floats) -> Floats:
        """The values of heading straight for the best states. Down a corridor, improvement only creeps."""
        graph = self.model.graph
        route = graph.reaching(v == v.max(), graph.every_choice()).choices
        process = replace(self.model, r=self._r).under(np.where(route >= 0, route, self.policy))
        solver = float_solver(process.P * (process.gamma * (1 - 1 / _FOREVER)))
        return v if solver is None else v + solver(process.q(v) - v)
