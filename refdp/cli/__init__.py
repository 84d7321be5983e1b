"""The `refdp` command.

Command modules import only typer and the standard library at module level, so that `refdp --help`
waits for nothing heavy.
"""

from refdp.cli.program import main

__all__ = ["main"]
