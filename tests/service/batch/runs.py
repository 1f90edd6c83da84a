"""Folders of recordings, and ways to run a command on them."""

import contextlib
import json
import logging
import signal
import subprocess

import numpy as np
import psutil

from evlive.service.cli import app
from tests.service.harness import EVLIVE, environment, save_recording
from tests.waiting import wait_until


def save_clips(folder, *names, seconds=0.2):
    """Each has a different number of events."""
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        save_recording(folder / name, np.arange(0, seconds * 1e6, 50 + number))
    return folder


def save_long_clips(folder, count, seconds):
    """Small files that are much work at 1000 Hz."""
    folder.mkdir()
    for number in range(count):
        save_recording(folder / f"{number}.npz", np.arange(0, seconds * 1e6, 100_000 + number))
    return folder


def tree(folder):
    """The files that a user sees, and their content."""
    files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if "/." not in f"/{name}"}


def json_lines(content):
    return [json.loads(line) for line in content.splitlines()]


def drafts_in(folder):
    return list(folder.glob(".evlive-drafts-*/*.part"))


def run_here(*arguments):
    """The exit status and the messages of a command. It runs in this process, which spares its start-up."""
    messages = []
    listener = logging.Handler()
    listener.emit = lambda record: messages.append(record.getMessage())
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    logging.getLogger("evlive").addHandler(listener)
    try:
        return app(list(map(str, arguments)), standalone_mode=False) or 0, "\n".join(messages)
    finally:
        logging.getLogger("evlive").removeHandler(listener)
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def started(*arguments, launcher=EVLIVE, **options):
    """A command in a process and a session of its own."""
    options = {"stderr": subprocess.PIPE, "text": True, "env": environment()} | options
    with psutil.Popen([*launcher, *map(str, arguments)], start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def wait_for_work(process, out, jobs):
    wait_until(lambda: process.poll() is not None or len(list(out.glob(".*/*.progress"))) >= jobs)
    assert process.poll() is None, process.stderr.read()
