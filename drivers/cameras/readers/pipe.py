"""The child's end of the pipe to evlive, and the layout of the frames that cross it."""

import fcntl
import json
import os
import select
import struct
import sys
import time
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

from .reader import NO_CLOCK, Batch

HEADER = struct.Struct("<QQQQq")
"""Counts of message bytes, events, IMU samples and dropped events, and the clock. The first three follow."""

MAX_BACKLOG_S = 10.0
"""Long, so that a pause costs a recording nothing. It is for the reader to skip ahead to the present."""
MAX_BACKLOG_BYTES = 64 << 20
_PIPE_BYTES = 1 << 20
_F_SETPIPE_SZ = 1031  # named in fcntl only from Python 3.10


class _Queued(NamedTuple):
    time_s: float
    batch: Batch
    size_bytes: int


class Pipe:
    """Never makes the camera wait. Beyond the backlog's limits the oldest batches go, and are counted.

    Once evlive has closed its end, every method raises `BrokenPipeError`.
    """

    def __init__(self) -> None:
        """Take over standard output. Whatever an SDK prints from now on goes to standard error."""
        self._fd = os.dup(1)
        os.dup2(2, 1)
        os.set_blocking(self._fd, False)
        if sys.platform == "linux":
            with suppress(PermissionError):  # the user's allowance of pipe memory is spent
                fcntl.fcntl(self._fd, _F_SETPIPE_SZ, _PIPE_BYTES)
        self._backlog: deque[_Queued] = deque()
        self._backlog_bytes = 0
        self._events_dropped = 0
        self._unsent = memoryview(b"")

    def send_batch(self, batch: Batch) -> None:
        """Queue a batch for `write_until`, first dropping the oldest if the backlog is over its limits."""
        now_s = time.monotonic()
        while self._backlog and (
            self._backlog_bytes > MAX_BACKLOG_BYTES or now_s - self._backlog[0].time_s > MAX_BACKLOG_S
        ):
            oldest = self._pop()
            self._events_dropped += len(oldest.events) + oldest.events_dropped
        self._backlog.append(_Queued(now_s, batch, batch.events.nbytes + batch.imu.nbytes))
        self._backlog_bytes += self._backlog[-1].size_bytes

    def send_message(self, **fields: Any) -> None:
        """Send a message after everything queued, however long that takes."""
        self._flush()
        message = json.dumps(fields).encode()
        self._unsent = memoryview(HEADER.pack(len(message), 0, 0, 0, NO_CLOCK) + message)
        self._flush()

    def write_until(self, deadline_s: float) -> None:
        """Write what is queued, as the pipe makes room for it, and sleep out the rest of the time."""
        while True:
            done = self._write()
            wait_s = deadline_s - time.monotonic()
            if wait_s <= 0 or not select.select([], [] if done else [self._fd], [], wait_s)[1]:
                return

    def _flush(self) -> None:
        while not self._write():
            select.select([], [self._fd], [])

    def _write(self) -> bool:
        """Write as much as fits. True if that was everything."""
        while self._unsent or self._backlog:
            if not self._unsent:
                events, imu, clock_us, dropped = self._pop()
                header = HEADER.pack(0, len(events), len(imu), self._events_dropped + dropped, clock_us)
                self._unsent, self._events_dropped = memoryview(b"".join([header, events, imu])), 0
            try:
                self._unsent = self._unsent[os.write(self._fd, self._unsent) :]
            except BlockingIOError:
                return False
        return True

    def _pop(self) -> Batch:
        queued = self._backlog.popleft()
        self._backlog_bytes -= queued.size_bytes
        return queued.batch
