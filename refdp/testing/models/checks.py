"""The one list of checks, behind `check_solver`, `conformance_tests`, `refdp check` and the test vectors."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from random import Random
from types import MappingProxyType

from hypothesis.strategies import SearchStrategy, sampled_from

from refdp.core.mdp import MDP
from refdp.testing.answers import has_ties
from refdp.testing.cases import Case
from refdp.testing.models import fixed
from refdp.testing.models.families import (
    GAMMAS,
    Family,
    corridor,
    drawn_from,
    lake,
    planted,
    scaled,
    shaped,
    varied,
)
from refdp.testing.strategies import mdps

SCOPES = MappingProxyType(
    {
        "discounted": "gamma from 0 to 0.99",
        "episodic": "gamma 1, and every policy reaches done",
        "ragged": "states with different numbers of actions, or none",
        "extreme": "gamma near 1, tiny and huge numbers",
        "large": "hundreds of states",
        "total": "gamma 1 with policies that never end",
    }
)
DEFAULT_SCOPES = ("discounted", "episodic")

FAIR_HORIZON = 100.001
"""No policy expects more steps than this by default, so a residual of 1e-8 means an error of 1e-6 at most."""


@dataclass(frozen=True, eq=False)
class Check:
    """Fixed models, then `count` from each family and from the strategy; a budget multiplies `count`."""

    name: str
    why: str
    fixed: Sequence[Case] = ()
    families: Sequence[Family] = ()
    count: int = 1
    strategy: SearchStrategy[MDP] | None = None

    @property
    def scope(self) -> str:
        return self.name.partition("/")[0]

    @property
    def needs(self) -> set[str]:
        """The scopes that must be chosen. Gamma 1 is kept from solvers that were not said to take it."""
        return {self.scope, "episodic"} if self.name.endswith("/episodic") else {self.scope}

    @property
    def slowness(self) -> int:
        """How many times the usual time a call may take."""
        return 4 if self.scope in ("extreme", "large") else 1

    def admits(self, case: Case) -> bool:
        """Whether a model, drawn or shrunk, is one that a solver for this scope has to get right."""
        if self.scope != "ragged" and case.ragged:
            return False
        if self.scope == "total":
            return case.gamma == 1
        if (case.gamma == 1) != ("episodic" in self.needs):
            return False
        return case.horizon < (math.inf if self.slowness > 1 else FAIR_HORIZON)

    def _drawn(self, seed: int, budget: float) -> Iterator[Case]:
        rng, count = Random(f"{self.name} {seed}"), math.ceil(self.count * budget)
        for _ in range(count):
            yield from (family(rng) for family in self.families)
        if self.strategy is not None:
            yield from islice(drawn_from(self.strategy, rng), count)

    def cases(self, seed: int, budget: float) -> Sequence[Case]:
        return _cases(self, seed, budget)


@lru_cache(maxsize=64)  # a grader runs the same checks for every function of every file
def _cases(check: Check, seed: int, budget: float) -> tuple[Case, ...]:
    # By default, chance ties are left to one check, so that skipping it excuses just that one fault.
    untied = check.scope in DEFAULT_SCOPES and not check.name.endswith("/ties")
    drawn = filter(check.admits, check._drawn(seed, budget))
    cases = (*check.fixed, *(case for case in drawn if not (untied and has_ties(case))))
    return tuple(replace(case, seed=(seed * 1009 + i) % 2**32) for i, case in enumerate(cases))


def _undiscounted(cases: Sequence[Case]) -> list[Case]:
    return [case.undiscounted() for case in cases]


def _default_checks(scope: str) -> list[Check]:
    episodic = scope == "episodic"
    at = _undiscounted if episodic else list
    few = 2 if episodic else 3
    shapes = [
        (1, 7),
        (3, 3),
        (4, 4),
        (2, 11),
        (9, 2),
        (3, 18),
        (13, 13),
        (17, 3),
        (2, 260, 1),
        (34, 2),
        (67, 2, 1),
    ]
    lengths = [(6, 1.0), (13, 1.0), (33, 1.0)] if episodic else [(6, 0.9), (13, 0.9), (33, 0.97), (53, 0.99)]
    gamma = sampled_from([1] if episodic else [0, *GAMMAS])
    strategy = mdps(gamma=gamma, ends="always" if episodic else "any", ragged=False)
    return [
        Check(f"{scope}/basics", "one or two states: signs, zeros, constants", at(fixed.BASICS)),
        Check(
            f"{scope}/endings",
            "done belongs to an outcome, and its reward is paid once",
            at(fixed.ENDINGS),
            [varied(episodic, done=[0.3, 0.5], terminal=[0, 0.4])],
            3 * few,
        ),
        Check(
            f"{scope}/outcomes",
            "repeated outcomes, rewards by outcome, probability 0",
            at(fixed.OUTCOMES),
            [varied(episodic, states=[2, 3], actions=[1, 2], outcomes=[5, 9], paid_by="outcome")],
            2 * few,
        ),
        Check(f"{scope}/rare-outcomes", "unlikely outcomes that matter", at(fixed.RARE)),
        Check(
            f"{scope}/reward-sizes",
            "small, large, fractional and cancelling rewards",
            at(fixed.SIZES),
            [scaled(episodic, -5, -2), scaled(episodic, 1, 3), scaled(episodic, 3, 6)],
            few,
        ),
        Check(
            f"{scope}/shapes",
            "from 1 to 67 states, and from 1 to 260 actions",
            families=[shaped(episodic, *shape) for shape in shapes[:: 2 if episodic else 1]],
        ),
        Check(
            f"{scope}/slow-convergence",
            "small changes that add up to a large error",
            at(fixed.SLOW[:3] + fixed.SLOW[-3:-1] if episodic else fixed.SLOW),
            [] if episodic else [varied(False, states=3, actions=2, outcomes=2, gamma=[0.95, 0.97], done=0)],
            2,
        ),
        Check(
            f"{scope}/near-ties",
            "actions that are better by very little",
            at(fixed.NEAR_TIES[: -3 if episodic else None]),
            [planted(episodic, gaps) for gaps in ((1e-2, 1e-3), (2e-4, 5e-5), (3e-6, 8e-6))],
            few,
        ),
        Check(
            f"{scope}/chains",
            "long chains of improvements",
            at(fixed.LADDER),
            [corridor(*length) for length in lengths],
        ),
        Check(
            f"{scope}/random",
            "every trait of a model at random",
            families=[varied(episodic)],
            count=15 * few,
        ),
        Check(
            f"{scope}/ties",
            "equally good actions, which rounding orders either way",
            at((*fixed.TIES, lake(4, 0.8)(Random(0)))),
            [
                planted(episodic, (0,), outcomes=[2, 3]),
                planted(episodic, (0, 0, 0.5)),
                varied(episodic, reward=_whole(0, 0, 0, 1, -1, 2)),
            ],
            2 * few,
            strategy,
        ),
        Check(
            f"{scope}/search",
            "examples of the Hypothesis strategy mdps()",
            count=10 * few,
            strategy=strategy,
        ),
    ]


def _endless(**traits: object) -> Family:
    """Gamma 1 and policies that never end. The numbers are exact in floats, so a gain of 0 is 0 there too."""
    return varied(True, **{"ends": False, "outcomes": [1, 2], "weights": (1,), "paid_by": "action"} | traits)


def _whole(*rewards: int) -> object:
    return lambda rng: rng.choice(rewards)


_DISCOUNTED = _default_checks("discounted")
CHECKS: tuple[Check, ...] = (
    *_DISCOUNTED[:3],
    Check(
        "discounted/gammas",
        "gamma 0, tiny gammas and irregular ones",
        fixed.DISCOUNTS,
        [varied(False, gamma=0), varied(False, gamma=[0.98, 0.99], done=0.3, outcomes=5)],
        4,
    ),
    Check("discounted/repeated-calls", "models in a row that differ in one thing", fixed.REPEATS),
    *_DISCOUNTED[3:],
    *_default_checks("episodic"),
    Check("ragged/counts", "different numbers of actions", fixed.RAGGED, [varied(False, ragged=True)], 30),
    Check(
        "ragged/no-actions",
        "terminal states with no actions",
        fixed.NO_ACTIONS,
        count=25,
        strategy=mdps(gamma=sampled_from(GAMMAS), ragged=True),
    ),
    Check(
        "ragged/episodic",
        "both at gamma 1",
        _undiscounted(fixed.RAGGED + fixed.NO_ACTIONS),
        [varied(True, ragged=True)],
        15,
    ),
    Check("extreme/integers", "rewards that are Python integers", fixed.INTEGERS),
    Check("extreme/huge", "rewards up to 1e200", fixed.HUGE, [scaled(False, 8, 30)], 10),
    Check("extreme/tiny", "tiny rewards, gaps and probabilities", fixed.TINY, [scaled(False, -30, -6)], 5),
    Check("extreme/near-one", "gamma from 0.999 up", fixed.NEAR_ONE),
    Check("extreme/episodic", "episodes of thousands of steps", fixed.LONG_EPISODES),
    Check(
        "large/random",
        "up to 520 states",
        families=[shaped(False, 130, 4, 3), shaped(False, 270, 3), lake(17, 0.9), shaped(False, 520, 2)],
    ),
    Check("large/chains", "up to 300 improvements", families=[corridor(110, 0.99), corridor(300, 0.99)]),
    Check("large/episodic", "both at gamma 1", families=[shaped(True, 270, 3), corridor(270, 1.0)]),
    # These come last, and the infinite ones last of all, because they make many solvers hang.
    Check("total/absorbing", "terminal states written as loops, without done", fixed.ABSORBING),
    Check("total/free-loops", "loops that pay nothing, beside an exit", fixed.FREE_LOOPS),
    Check("total/phantom-rewards", "a reward whose cost can be put off for ever", fixed.PHANTOMS),
    Check("total/costly-loops", "some policies lose without end, but the best does not", fixed.COSTLY_LOOPS),
    Check(
        "total/search",
        "finite examples of the Hypothesis strategy mdps()",
        count=60,
        strategy=mdps(gamma=1, ragged=False, ends=sampled_from(["any", "possibly", "never"])),
    ),
    Check("total/undefined", "values that do not exist", fixed.UNDEFINED),
    Check(
        "total/infinite",
        "infinite values, and cycles of every sign",
        fixed.INFINITE,
        [_endless(reward=_whole(0, 0, 0, -1, -2, 1), done=[0.1, 0.3]), _endless(reward=_whole(0, 0, -1))],
        20,
    ),
)


def checks_of(scopes: Sequence[str]) -> list[Check]:
    return [check for check in CHECKS if check.needs <= set(scopes)]
