"""The `reconcile` command: the only code that reads files, the clock or the terminal."""

from reconcile.cli.main import main

__all__ = ["main"]
