"""Every theorem on random models, below gamma 1 and at it, with no tolerance.

With `-rP`, pytest prints how often each theorem applied.
"""

from collections import Counter

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from refdp.testing.strategies import discounts
from refdp.theorems import THEOREMS, Status
from tests.theorems.drawing import BOOLEANS, IN_PLACE, INSTANCES, Drawer, models


def tally(name, gamma, times=1):
    counts, profile = Counter(), settings()
    quick = profile.derandomize

    @settings(max_examples=times * profile.max_examples // (2 if quick else 1))
    @given(models(name, gamma), st.data())
    def never_fails(mdp, data):
        options = {"in_place": data.draw(BOOLEANS)} if name in IN_PLACE else {}
        result = THEOREMS[name](mdp, *INSTANCES[name](Drawer(data.draw, mdp)), **options)
        counts["unmet" if not result.holds else "trivial" if result.trivial else "telling"] += 1
        assert result.status is not Status.FAILS, str(result)

    # A seed for each theorem, so that they do not all meet the same few models.
    (seed(name)(never_fails) if quick else never_fails)()
    return counts


@pytest.mark.parametrize("name", THEOREMS)
def test_theorem(name):
    """It never fails, and in a good share of examples it applies and has something to prove."""
    for label, gamma in (("gamma<1", discounts()), ("gamma=1", 1)):
        counts = tally(name, gamma)
        if counts["telling"] < counts.total() / 10:  # too few examples to tell from bad luck
            counts = tally(name, gamma, times=10)
        print(name, label, *(f"{kind}={counts[kind]}" for kind in ("telling", "trivial", "unmet")))
        assert counts["telling"] >= counts.total() / 10, counts
