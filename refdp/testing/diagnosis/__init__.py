"""Naming the cause of a failure, from evidence or not at all.

On a tiny model many faults give the same numbers. So a known fault is named only if it also predicts
the solver's answers, right and wrong, on a panel of richer models, or if an experiment bears it out.
"""

from refdp.testing.diagnosis import backups, cures, signs, stopping
from refdp.testing.diagnosis.evidence import Cause, Evidence

__all__ = ["Cause", "Evidence", "diagnose"]

_TESTS = (
    signs.changed_input,
    signs.number_for_infinity,
    backups.faulty_backup,
    signs.wrong_fixed_point,
    backups.faulty_choice,
    signs.rounding,
    stopping.early_stop,
    signs.offset,
    cures.trait,
    signs.free_loop,
    cures.silence,
    signs.improvement_left,
)


def diagnose(evidence: Evidence) -> Cause | None:
    return next(filter(None, (test(evidence) for test in _TESTS)), None)
