"""`python -m refdp` is the `refdp` command."""

from refdp.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
