"""The command line, timed as whole processes."""

import json

from tests.benchmarks import solvers
from tests.benchmarks.contenders import command


def check(bench, report):
    report.table(
        "Checking a solver",
        "The whole process of `refdp check` with its defaults, shrinking included, on NumPy value iteration. "
        "The exit status must be 0 for the right solver and 1 for the others.",
        *("solver", "time", "target", "answers"),
    )
    cases = [("right", 0, 5), ("wrong", 1, 15), ("hanging", 1, 60)]
    for name, status, goal in bench.size(cases, cases[:2]):
        run = bench.measure(command, "check", f"{solvers.__file__}:{name}", "--json")

        def expected(answer, status=status):
            # A traceback also exits with 1, but prints no report.
            return answer[0] == status and answer[1] and json.loads(answer[1])["passed"] == (status == 0)

        outcome = report.outcome(f"at most {goal} s", run.seconds <= goal, expected, run)
        report.row(name, report.time(run), *outcome)


def start(bench, report):
    report.table(
        "Starting the command line",
        "Whole processes, with so little to solve that the time is that of starting.",
        *("command", "time", "answers"),
    )
    for line, expected in [
        ("--help", b"solve"),
        ("solve frozen-lake --gamma 1", b"14/17"),
        ("solve frozen-lake --gamma 1 --json", b"14/17"),
        ("solve gym:FrozenLake-v1 --gamma 1", b"14/17"),
    ]:
        run = bench.measure(command, *line.split())
        agreement = report.agreement(lambda answer, text=expected: answer[0] == 0 and text in answer[1], run)
        report.row(f"`refdp {line}`", report.time(run), agreement)
