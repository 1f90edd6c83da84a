"""Starts a module of ours in a process of its own."""

import sys


def command_for(module: str) -> list[str]:
    """The command that calls a module's `main`.

    The child gets this process's path, so that no file in the working directory is imported.
    """
    program = f"import sys; sys.path[:] = sys.argv[1:]; from {module} import main; main()"
    return [sys.executable, "-c", program, *sys.path]
