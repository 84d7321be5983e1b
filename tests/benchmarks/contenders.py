"""How each solver is called. A peer is imported only by the process that runs it."""

import subprocess
import sys
from collections import Counter
from functools import cache

import numpy as np
from flint import fmpq

import refdp


def exact_text(values):
    """Exact values as Storm prints them. FLINT has no limit on digits, which `str` has."""
    return [str(fmpq(v.p, v.q)) if v.is_finite else str(float(v)) for v in values]


def solve_and_read(clock, mdp, **objective):
    """refdp's time always counts its checker, and making a sympy number of every value."""
    with clock:
        return list(refdp.solve(mdp, **objective).values.values())


def close(ours, theirs, tolerance=1e-9):
    """Whether two float answers are within a share of their scale."""
    ours, theirs = np.asarray(ours, dtype=float), np.asarray(theirs, dtype=float)
    return ours.shape == theirs.shape and abs(ours - theirs).max() <= tolerance * max(1, abs(ours).max())


def command(clock, *arguments):
    """The whole process of a refdp command. The answer is its exit status and its output."""
    with clock:
        done = subprocess.run([sys.executable, "-m", "refdp", *map(str, arguments)], capture_output=True)
    return done.returncode, done.stdout


def write_drn(path, table, gamma):
    """Storm has no exact discounting, so 1 - gamma, like every ending, goes to a last state "end".

    This is not refdp's writer, so that a fault there cannot hide.
    """
    end = len(table)
    with path.open("w") as file:
        file.write(f"@type: MDP\n@parameters\n\n@reward_models\nr\n@nr_states\n{end + 1}\n")
        file.write(f"@nr_choices\n{1 + sum(map(len, table))}\n@model\n")
        for s, actions in enumerate([*table, [[(1, end, 0, True)]]]):
            file.write(f"state {s} [0]{' init' * (s == 0)}{' end' * (s == end)}\n")
            for a, outcomes in enumerate(actions):
                file.write(f"\taction {a} [{sum(p * reward for p, _, reward, _ in outcomes)}]\n")
                row = Counter()
                for p, t, _, done in outcomes:
                    row[end if done else t] += gamma * p
                    row[end] += (1 - gamma) * p
                file.writelines(f"\t\t{t} : {p}\n" for t, p in sorted(row.items()) if p)
    return path


@cache
def _storm_environment(method):
    """Storm's settings are global, so a process can use only one method."""
    import stormpy

    if method == "default":
        return stormpy.environments.exact()
    # Python's enum lacks vi-to-pi, and environments.exact() does not read the settings.
    stormpy.developer.set_from_exploded_string(
        ["--minmax:method", "topological", "--topological:minmax", method]
    )
    environment = stormpy.developer.EnvironmentBuilder.build_environment()
    environment.solver().force_exact = True
    return environment


def storm(clock, path, query, method):
    """Storm's exact values of all states. Its time counts neither loading nor reading them."""
    import stormpy

    model = stormpy.build_model_from_drn[stormpy.Rational](str(path))
    formula, environment = stormpy.parse_property(query), _storm_environment(method)
    with clock:
        result = stormpy.model_checking(model, formula, environment=environment)
    return [str(result.get_value(s)) for s in range(model.nr_states)]


def quantecon_model(matrix, rewards, gamma):
    from quantecon.markov import DiscreteDP

    states, actions = np.divmod(np.arange(rewards.size), rewards.shape[1])
    return DiscreteDP(rewards.ravel(), matrix, float(gamma), states, actions)
