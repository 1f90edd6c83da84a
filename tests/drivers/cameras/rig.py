"""Cameras to test with: a stand-in OpenEB that a test can unplug or break, and a real DV network server."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.waiting import PATIENCE_S


def put_first_on_python_path(monkeypatch, folder):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / folder), prepend=os.pathsep)


class Rig:
    """Prophesee cameras, one for each of `serials`. `complaint` is logged by the SDK as it looks for them.

    The mode is `moving`, `still`, `stray` (events off the sensor), `silent`, `hang` or `crash`.
    """

    def __init__(self, folder, monkeypatch):
        self._folder = folder
        self._state = {"release": 5, "serials": ["P1"], "complaint": "", "mode": "moving", "clock_starts": 0}
        self.set(has_rate_controller=False, events_per_tick=1)
        monkeypatch.setenv("STAND_IN_FOLDER", str(folder))
        put_first_on_python_path(monkeypatch, "stand_ins")

    def set(self, **changes):
        self._state.update(changes)
        draft = self._folder / "draft.json"
        draft.write_text(json.dumps(self._state))
        draft.replace(self._folder / "state.json")

    def calls(self, prefix=""):
        calls = map(json.loads, (self._folder / "calls.jsonl").read_text().splitlines())
        return [call for call in calls if call[0].startswith(prefix)]

    def child(self):
        """The process that opened a camera last."""
        return psutil.Process(self.calls("opened")[-1][2])


def needs_dv():
    return pytest.importorskip("dv_processing", minversion="2")


class DvServer:
    """Runs dv_server.py. What it is given goes out once it has a client."""

    def __init__(self, kind="events", port=None):
        needs_dv()
        self.port = port or free_port()
        command = [sys.executable, Path(__file__).with_name("dv_server.py"), kind, str(self.port)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self._process.stdout.readline() == "listening\n"

    def send(self, rows):
        print(json.dumps(rows), file=self._process.stdin, flush=True)

    def close(self):
        with self._process:
            self._process.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def read_until(packets, enough):
    """The packets up to the first with which `enough(packets so far)` holds."""
    deadline_s, seen = time.monotonic() + PATIENCE_S, []
    for packet in packets:
        seen.append(packet)
        if enough(seen):
            return seen
        assert time.monotonic() < deadline_s, "the packets never came"
    raise AssertionError("the source ended")


def event_count(packets):
    return sum(len(packet.events) for packet in packets)


def read_events(packets, count):
    return read_until(packets, lambda seen: event_count(seen) >= count)


def read_to_the_end(packets):
    read_until(packets, lambda seen: False)
