"""Every everyday operation, on models of many shapes, at a usual size and at ten times its states.

Each operation's answer is whether its result was right.
"""

import math
import pickle
from fractions import Fraction
from typing import NamedTuple

import numpy as np

import refdp
from tests.benchmarks import families
from tests.benchmarks.families import GAMMA
from tests.benchmarks.harness import Measurement
from tests.benchmarks.report import figure


def _lake(states, seed):
    return families.lake(round(math.sqrt(states)), seed)


SHAPES = [
    ("garnet", families.garnet, 100, GAMMA),
    ("dense", families.dense, 20, GAMMA),
    ("chain", families.chain, 200, GAMMA),
    ("deterministic", families.deterministic, 1000, GAMMA),
    ("random floats", families.random_floats, 30, GAMMA),
    ("garnet, gamma 0.999999", families.garnet, 50, Fraction(999_999, 10**6)),
    ("lake, gamma 1", _lake, 100, 1),
    ("chain, gamma 1", families.chain, 1000, 1),
]


class Case(NamedTuple):
    table: list
    gamma: Fraction
    stem: str
    solved: bytes = b""

    def model(self):
        return refdp.MDP(self.table, self.gamma)

    def solution(self):
        """A certificate, float values and a list of actions, with no cache warm."""
        return pickle.loads(self.solved)

    def path(self, kind):
        return f"{self.stem}-{kind}.json"


def _build(clock, case):
    with clock:
        mdp = case.model()
    return len(mdp.states) == len(case.table)


def _save(clock, case):
    mdp = case.model()
    with clock:
        refdp.save(mdp, case.path("model"))
    return True  # loading checks it


def _load(clock, case):
    with clock:
        mdp = refdp.load(case.path("model"))
    return mdp == case.model()


def _solve(clock, case):
    mdp = case.model()
    with clock:
        solution = refdp.solve(mdp)
        list(solution.values.values())
    return pickle.dumps((solution.certificate, np.asarray(solution.values), list(solution.policy.values())))


def _evaluate(clock, case):
    mdp, (_, v, policy) = case.model(), case.solution()
    with clock:
        values = refdp.evaluate(mdp, policy)
        list(values.values())
    return np.array_equal(values, v)


def _judge(clock, case):
    mdp, (_, v, policy) = case.model(), case.solution()
    with clock:
        return refdp.judge(mdp, values=v, policy=policy).passed


def _save_certificate(clock, case):
    certificate, _, _ = case.solution()
    with clock:
        refdp.save(certificate, case.path("certificate"))
    return True  # verifying checks it


def _load_certificate(clock, case):
    with clock:
        certificate = refdp.load_certificate(case.path("certificate"))
    return np.array_equal(certificate.policy, case.solution()[0].policy)


def _verify(clock, case):
    mdp, certificate = case.model(), refdp.load_certificate(case.path("certificate"))
    with clock:
        solution = refdp.verify(mdp, certificate)
    return np.array_equal(solution.values, case.solution()[1])


ON_MODEL = [_build, _save, _load, _solve]
ON_SOLUTION = [_evaluate, _judge, _save_certificate, _load_certificate, _verify]


def _measure_all(bench, case):
    results = [bench.measure(operation, case) for operation in ON_MODEL]
    if results[-1].failure:
        return results + [Measurement(failure="not solved")] * len(ON_SOLUTION)
    return results + [
        bench.measure(operation, case._replace(solved=results[-1].answer)) for operation in ON_SOLUTION
    ]


def wide(bench, report):
    report.table(
        "Every operation, at two sizes",
        "Gamma is 0.99 unless stated. In brackets is the growth from the row above. Ten times the states is "
        "a hundred times the numbers in a dense model; and an exact value's digits grow with the states, so "
        "an exact answer is often a hundred times as long. `evaluate` and `judge` get an optimal policy.",
        *("model", "states"),
        *(operation.__name__.replace("_", " ").strip() for operation in ON_MODEL + ON_SOLUTION),
        "answers",
    )
    for i, (name, family, usual, gamma) in enumerate(SHAPES):
        above = None
        for states in bench.size((usual, 10 * usual), (4, 40)):
            table = family(states, bench.seed)
            results = _measure_all(bench, Case(table, gamma, str(bench.folder / f"wide-{i}-{states}")))
            cells = [report.time(result) for result in results]
            if above:
                growths = [figure(new.seconds / old.seconds) for new, old in zip(results, above, strict=True)]
                cells = [f"{cell} ({growth})" for cell, growth in zip(cells, growths, strict=True)]
            report.row(
                name, f"{len(table):,}", *cells, report.agreement(lambda *answers: all(answers), *results)
            )
            above = results
