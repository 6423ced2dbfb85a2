"""The `reconcile` command: the only code that reads files, the clock or the terminal.

`main` reads the arguments, `files` loads the input, and `commands` calls the library and prints what it says.
"""

from reconcile.cli.main import main

__all__ = ["main"]
