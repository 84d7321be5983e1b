"""Float speed: guaranteed bounds beside QuantEcon, and a textbook sweep beside one sparse product."""

from functools import partial

import numpy as np
from scipy import sparse

import refdp
from refdp import textbook
from tests.benchmarks import families
from tests.benchmarks.contenders import close, quantecon_model
from tests.benchmarks.families import GAMMA
from tests.benchmarks.report import figure, megabytes

WIDTH = 1e-6
SWEEPS = 20


def _store(path, matrix, rewards):
    """The path, and the matrix's bytes. Through a file, a child gets the arrays with no second copy."""
    np.savez(path, p=matrix.data, columns=matrix.indices, offsets=matrix.indptr, rewards=rewards)
    return path, matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes


def _fetch(path):
    with np.load(path) as file:
        rewards = file["rewards"]
        rows = file["p"], file["columns"], file["offsets"]
    return sparse.csr_matrix(rows, (rewards.size, len(rewards))), rewards


def _refdp_enclose(clock, path):
    matrix, rewards = _fetch(path)
    mdp = refdp.from_arrays(matrix, rewards, gamma=GAMMA, layout="sas")
    with clock:
        bounds = refdp.enclose(mdp, width=WIDTH)
        return np.asarray(bounds.lower), np.asarray(bounds.upper)


def _quantecon_mpi(clock, path):
    model = quantecon_model(*_fetch(path), GAMMA)
    with clock:
        return model.solve("mpi", epsilon=WIDTH, max_iter=10**6).v


def _enclosed(bounds, v):
    """QuantEcon promises v within half its epsilon."""
    lower, upper = bounds
    return (
        (lower <= upper) & (upper - lower <= WIDTH) & (lower - WIDTH / 2 <= v) & (v <= upper + WIDTH / 2)
    ).all()


def enclose(bench, report):
    report.table(
        "Guaranteed bounds, beside QuantEcon",
        "`enclose` to a width of 1e-6 at gamma 0.99, and QuantEcon's modified policy iteration at that "
        "epsilon. Building the model is left out of both times. Added memory counts the input arrays, the "
        "model and the solving.",
        *("model", "refdp", "QuantEcon", "times as fast", "target", "answers"),
        *("refdp's memory", "QuantEcon's", "refdp's added / input matrix", "target"),
    )
    for family, size in [
        (families.garnet_arrays, bench.size(10**6, 2000)),
        (families.grid_arrays, bench.size(316, 30)),
    ]:
        small, _ = _store(bench.folder / "small.npz", *family(40, bench.seed))
        path, matrix_bytes = _store(bench.folder / "arrays.npz", *family(size, bench.seed))
        ours, theirs = (
            bench.measure(each, path, warm_up=[small]) for each in (_refdp_enclose, _quantecon_mpi)
        )
        ratio, memory = theirs.seconds / ours.seconds, ours.added_bytes / matrix_bytes
        report.row(
            f"{family.__name__}({size:,})",
            report.time(ours),
            report.time(theirs),
            figure(ratio),
            *report.outcome(2, ratio >= 2, _enclosed, ours, theirs),
            megabytes(ours.peak_bytes),
            megabytes(theirs.peak_bytes),
            figure(memory),
            report.target("at most 4", memory <= 4),
        )


def _sweeps(clock, path, evaluating):
    mdp = refdp.from_arrays(*_fetch(path), gamma=GAMMA, layout="sas")
    first_actions = np.zeros(len(mdp.states), dtype=int)
    start = partial(textbook.policy_evaluation_steps, policy=first_actions)
    steps = (start if evaluating else textbook.value_iteration_steps)(mdp)
    next(steps)  # step 0 is the start
    with clock:
        for _ in range(SWEEPS):
            step = next(steps)
    return np.asarray(step.values)


def _products(clock, path, evaluating):
    """Only the products are timed. The answer is that of the same sweeps, written out in SciPy."""
    matrix, rewards = _fetch(path)
    if evaluating:
        matrix, rewards = matrix[::4], rewards[:, :1]
    v = np.zeros(len(rewards))
    for _ in range(SWEEPS):
        v = (rewards + float(GAMMA) * (matrix @ v).reshape(rewards.shape)).max(axis=1)
    with clock:
        for _ in range(SWEEPS):
            matrix @ v
    return v


def sweep(bench, report):
    report.table(
        "A textbook sweep, beside one sparse product",
        "One step of the public float iterators on `garnet_arrays`, and SciPy's product of the same rows "
        "with a vector. A sweep should cost about one product, which is taken to mean at most two.",
        *("algorithm", "states", "sweep", "product", "sweep / product", "target", "answers", "memory added"),
    )
    for states in (1000, bench.size(100_000, 5000)):
        path, _ = _store(bench.folder / "arrays.npz", *families.garnet_arrays(states, bench.seed))
        for name, evaluating in [("policy evaluation", True), ("value iteration", False)]:
            ours, theirs = (bench.measure(each, path, evaluating) for each in (_sweeps, _products))
            ratio = ours.seconds / theirs.seconds
            report.row(
                name,
                f"{states:,}",
                report.time(ours, per=SWEEPS),
                report.time(theirs, per=SWEEPS),
                figure(ratio),
                *report.outcome("at most 2", ratio <= 2, close, ours, theirs),
                megabytes(ours.added_bytes),
            )
