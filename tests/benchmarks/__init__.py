"""Benchmarks beside other solvers: `python -m tests.benchmarks --help`."""
