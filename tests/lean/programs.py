"""Run Lean and the compiled checker. Without them the tests fail: `.ci/lean` builds both."""

import json
import os
import subprocess
from pathlib import Path

PROJECT = Path(__file__).parents[2] / "proofs" / "lean"
CHECKER = PROJECT / ".lake" / "build" / "bin" / "checker"


def checker(text):
    assert CHECKER.exists(), f"{CHECKER} is not built: run .ci/lean"
    return subprocess.run([CHECKER], input=text, capture_output=True, encoding="utf-8")


def verdicts(certificates):
    """One line for each certificate, from one run."""
    result = checker("".join(json.dumps(each) + "\n" for each in certificates))
    lines = result.stdout.splitlines()
    assert len(lines) == len(certificates) > 0, result.stderr
    return lines


def outcomes(certificates):
    """The set of first words of the verdicts."""
    return {line.partition(":")[0] for line in verdicts(certificates)}


def lean(source):
    """Elaborate a file that may import the proofs."""
    command = [os.environ.get("LAKE", "lake"), "env", "lean", "--stdin"]
    return subprocess.run(command, input=source, cwd=PROJECT, capture_output=True, encoding="utf-8")
