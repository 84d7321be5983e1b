"""What a solver is held to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from refdp.core.errors import quote
from refdp.testing.cases import Task, UsageError

Measure: TypeAlias = Literal["values", "policy", "residual", "differences"]
MEASURES: tuple[Measure, ...] = get_args(Measure)
TITLES = {
    "values": "value error",
    "policy": "policy loss",
    "residual": "Bellman residual",
    "differences": "value error up to a constant",
}


@dataclass(frozen=True)
class Promise:
    """A tolerance for each measure that is promised, and None for the others.

    - `values`: the largest |V - v*|.
    - `policy`: the most that the policy's exact value falls short of v*.
    - `residual`: the largest |TV - V|.
    - `differences`: the largest |V - v* - c|, for the best constant c.

    Each is a share of max(1, largest finite |v*|), unless `absolute`.

    >>> print(Promise(values=5e-4, policy=1e-3, absolute=True))
    value error within 0.0005 and policy loss within 0.001, absolute
    """

    values: float | None = None
    policy: float | None = None
    residual: float | None = None
    differences: float | None = None
    absolute: bool = False

    def __post_init__(self) -> None:
        if not self.tolerances:
            raise UsageError(f"a promise needs at least one of {', '.join(MEASURES)}")
        for measure, x in self.tolerances.items():
            if isinstance(x, bool) or not isinstance(x, (int, float)) or not 0 <= x < math.inf:
                raise UsageError(f"the tolerance for {measure} must be a number from 0 up, not {quote(x)}")

    @property
    def tolerances(self) -> dict[Measure, float]:
        return {measure: x for measure in MEASURES if (x := getattr(self, measure)) is not None}

    @property
    def parts(self) -> list[str]:
        """What the solver has to return."""
        return sorted({"policy" if m == "policy" else "values" for m in self.tolerances}, reverse=True)

    def allowed(self, measure: Measure, scale: float) -> float:
        """No promise is taken to be finer than the rounding of floats allows."""
        return max(self.tolerances[measure] * (1 if self.absolute else scale), 1e-13 * scale)

    def __str__(self) -> str:
        tolerances = self.tolerances
        if len(set(tolerances.values())) == 1:
            text = f"{' and '.join(TITLES[m] for m in tolerances)} within {max(tolerances.values()):g}"
        else:
            text = " and ".join(f"{TITLES[m]} within {x:g}" for m, x in tolerances.items())
        return text + (", absolute" if self.absolute else " of max(1, largest |v|)")

    def __repr__(self) -> str:
        fields = [f"{measure}={x!r}" for measure, x in self.tolerances.items()]
        return f"Promise({', '.join(fields + ['absolute=True'] * self.absolute)})"


def read_promise(given: Promise | str | Sequence[str] | None, tolerance: float | None, task: Task) -> Promise:
    possible = {"solve": MEASURES, "evaluate": ("values", "residual", "differences"), "improve": ("policy",)}[
        task
    ]
    if isinstance(given, Promise) and tolerance is None:
        measures: Sequence[str] = list(given.tolerances)
    elif isinstance(given, Promise):
        raise UsageError("a Promise has its own tolerances, so give either it or a tolerance")
    elif given is None:
        measures = [measure for measure in possible if measure in ("values", "policy")]
    else:
        measures = [given] if isinstance(given, str) else given
    for measure in measures:
        if measure not in possible:
            raise UsageError(
                f"to {task}, a function can promise {', '.join(possible)}, but not {quote(measure)}"
            )
    if isinstance(given, Promise):
        return given
    return Promise(**dict.fromkeys(measures, 1e-6 if tolerance is None else tolerance))  # type: ignore[arg-type]
