"""The stand-in SDK's state, which a test sets, and its log of calls, which the test reads."""

import json
import os
import signal
import time
from pathlib import Path

import numpy as np

FOLDER = Path(os.environ["STAND_IN_FOLDER"])
EVENT_PERIOD_US = 100


def state():
    return json.loads((FOLDER / "state.json").read_text())


def record(*call):
    with (FOLDER / "calls.jsonl").open("a") as file:
        file.write(json.dumps(call) + "\n")


class Scene:
    """Event k is at time 100 k and pixel (k mod width, k mod height), with polarity k mod 2."""

    def __init__(self, serial, width, height):
        self._serial, self._width, self._height = serial, width, height
        self._clock_starts = None
        record("opened", serial, os.getpid())

    def is_plugged(self):
        return self._serial in state()["serials"]

    def advance(self):
        """The time span since the last call and its events' columns, or None if the camera sent nothing."""
        now = state()
        if now["clock_starts"] != self._clock_starts:
            self._clock_starts, self._origin_s, self._until_us = now["clock_starts"], time.monotonic(), 0
        if now["mode"] == "crash":
            os.write(2, b"corrupted double-linked list\n")
            os.kill(os.getpid(), signal.SIGKILL)
        while now["mode"] == "hang":
            os.write(2, b"retrying\n")
            time.sleep(0.01)
        start_us, end_us = self._until_us, int((time.monotonic() - self._origin_s) * 1000) * 1000
        if end_us == start_us or now["mode"] == "silent" or self._serial not in now["serials"]:
            return None
        self._until_us = end_us
        k = np.arange(start_us // EVENT_PERIOD_US, 0 if now["mode"] == "still" else end_us // EVENT_PERIOD_US)
        k = k.repeat(now["events_per_tick"])
        x = np.where(k % 10 == 0, self._width, k % self._width) if now["mode"] == "stray" else k % self._width
        return start_us, end_us, (k * EVENT_PERIOD_US, x, k % self._height, k % 2)
