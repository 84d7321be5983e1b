"""The public names, which `refdp` offers as its own."""

from refdp.core.errors import (
    AnswerError,
    CertificateError,
    ConvergenceError,
    ModelError,
    RefdpError,
    TooLargeError,
    UndefinedValueError,
)
from refdp.core.mdp import MDP, Grid
from refdp.core.operators import (
    advantages,
    backup,
    backup_q,
    discounted_return,
    end_components,
    greedy_actions,
    q_values,
    residual,
)
from refdp.core.policy import Policy
from refdp.core.values import Values
from refdp.oracle.certificate import Certificate
from refdp.oracle.judging import Verdict, judge
from refdp.oracle.solving import evaluate, solve
from refdp.oracle.verification import Solution, verify

__all__ = [
    "MDP",
    "AnswerError",
    "Certificate",
    "CertificateError",
    "ConvergenceError",
    "Grid",
    "ModelError",
    "Policy",
    "RefdpError",
    "Solution",
    "TooLargeError",
    "UndefinedValueError",
    "Values",
    "Verdict",
    "advantages",
    "backup",
    "backup_q",
    "discounted_return",
    "end_components",
    "evaluate",
    "greedy_actions",
    "judge",
    "q_values",
    "residual",
    "solve",
    "verify",
]
