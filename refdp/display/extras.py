"""The optional dependencies, and what to say when one is missing."""

from importlib.util import find_spec
from typing import Literal

from refdp.core.errors import RefdpError

_PACKAGES = {"gym": "gymnasium", "plot": "matplotlib"}


class MissingExtraError(RefdpError, ImportError):
    """An optional dependency is not installed."""


def require(extra: Literal["gym", "plot"], purpose: str) -> None:
    """Call this before importing an extra's package. `purpose` is what needs it, such as "a plot"."""
    package = _PACKAGES[extra]
    if find_spec(package) is None:
        raise MissingExtraError(
            f"{purpose} needs {package}, which is not installed. "
            f'Run: pip install {package} (or, in refdp\'s source folder: pip install ".[{extra}]")',
            name=package,
        )
