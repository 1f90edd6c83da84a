"""Runs the `evlive` command in a fork of a process that has already imported it.

That spares each of the suite's hundred starts over a second. The command still has a process of its own,
with its own environment, signals and exit status. FORK_COMMANDS=0 starts a new Python each time instead.
"""

import multiprocessing
import os
import sys
from contextlib import suppress

import psutil

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["pytest", "tests.service.preloaded"])  # a fork imports `__main__` again


def is_on():
    """Only under pytest: the benchmarks and the soak measure real starts."""
    return sys.platform == "linux" and os.environ.get("FORK_COMMANDS") == "1"


class Forked(psutil.Process):
    """Like `psutil.Popen`, but its output goes to the files with these names. `code` runs first."""

    def __init__(self, code, arguments, environment, stdout, stderr):
        self._fork = _context.Process(target=_run, args=(code, arguments, environment, stdout, stderr))
        self._fork.start()
        with suppress(psutil.NoSuchProcess):  # it has ended already, and only `poll` and `wait` can answer
            super().__init__(self._fork.pid)

    def poll(self):
        return self._fork.exitcode

    def wait(self, timeout=None):
        self._fork.join(timeout)
        if self._fork.exitcode is None:
            raise psutil.TimeoutExpired(timeout, self._fork.pid)
        return self._fork.exitcode


def _run(code, arguments, environment, stdout, stderr):
    for descriptor, name in ((1, stdout), (2, stderr)):
        os.dup2(file := os.open(name, os.O_WRONLY), descriptor)
        os.close(file)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["evlive", *arguments]
    exec(code, {"__name__": "__main__"})
