"""A camera's child process. Its arguments are a reader's module and class, and a request in JSON.

It sends a message once the SDK has loaded, then one that lists the cameras or describes the one that it
opened, then batches until the pipe closes. A message with an `error` may come at any point, and is the last.
"""

import fcntl
import json
import os
import select
import signal
import sys
import time
from contextlib import suppress
from importlib import import_module
from typing import Any

from .pipe import Pipe
from .reader import Batch, Reader, ReaderError

HEARTBEAT_S = 0.005
_START_GRACE_S = 3.0
_LONGEST_TURN_S = 0.05
_IDLE_AFTER_S = 1.0


def main() -> None:
    """Run the reader that the arguments name, until the pipe closes or the camera fails."""
    pipe = Pipe()
    _die_with_parent()
    request = json.loads(sys.argv[3])
    reader_class = getattr(import_module("." + sys.argv[1], __package__), sys.argv[2])
    for name, value in reader_class.sdk_environment:
        os.environ.setdefault(name, value)
    try:
        sdk = import_module(reader_class.sdk_module)
        pipe.send_message(loaded=True)
        if request["address"] is None:
            pipe.send_message(names=reader_class.discover(sdk))
        else:
            _serve(reader_class(sdk, request["address"], request["batch_us"]), request, pipe)
    except Exception as error:
        with suppress(BrokenPipeError):
            pipe.send_message(error=reader_class.explain(error), kind=_kind(error, reader_class.sdk_module))


def _kind(error: Exception, sdk_module: str) -> str:
    if isinstance(error, ModuleNotFoundError) and sdk_module.startswith(str(error.name)):
        return "missing"
    return error.kind if isinstance(error, ReaderError) else ReaderError.kind


def _die_with_parent() -> None:
    """Have Linux kill this process when standard input closes, even if it is stopped or stuck in the SDK."""
    if sys.platform == "linux":
        fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(0, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([0], [], [], 0)[0]:  # it closed already
        sys.exit()


def _serve(reader: Reader, request: "dict[str, Any]", pipe: Pipe) -> None:
    unused = _configure(reader, request)
    reader.start()
    try:
        facts = {key: getattr(reader, key) for key in ("name", "width", "height", "has_imu", "imu_delay_us")}
        pipe.send_message(unused=unused, **facts)
        _stream(reader, pipe, request["batch_us"] / 1e6, request["lost_after_s"])
    finally:
        with suppress(RuntimeError):  # an unplugged camera cannot be stopped
            reader.stop()


def _configure(reader: Reader, request: "dict[str, Any]") -> "list[str]":
    """Apply the settings, and name those that this camera does not have."""
    if request["roi"]:
        left, top, width, height = request["roi"]
        if left + width <= reader.width and top + height <= reader.height:  # if not, the parent refuses it
            reader.set_roi(left, top, width, height)
    unused = []
    if request["biases"] and not reader.set_biases(request["biases"]):
        unused.append("biases")
    if request["max_event_rate_hz"] and not reader.set_max_event_rate_hz(request["max_event_rate_hz"]):
        unused.append("max_event_rate_hz")
    return unused


def _stream(reader: Reader, pipe: Pipe, batch_s: float, lost_after_s: float) -> None:
    silent_s, sent_s, heard_s = -_START_GRACE_S, 0.0, time.monotonic()
    while True:
        now_s = time.monotonic()
        batch = reader.read()
        if batch is not None or now_s - sent_s >= HEARTBEAT_S:
            pipe.send_batch(batch or Batch())
            sent_s = now_s
        heard_s = now_s if batch else heard_s
        pipe.write_until(now_s + _poll_pause_s(now_s - heard_s, batch_s))
        # Time for which this process was not running is no silence of the camera's.
        silent_s = 0.0 if batch else silent_s + min(time.monotonic() - now_s, _LONGEST_TURN_S)
        if reader.always_sends and silent_s > lost_after_s:
            raise ReaderError(f"it has sent nothing for {lost_after_s:g} s")


def _poll_pause_s(since_batch_s: float, batch_s: float) -> float:
    """Short only while the next batch is about due, and long once the source has fallen silent."""
    if since_batch_s > _IDLE_AFTER_S:
        return max(HEARTBEAT_S, batch_s / 2)
    return batch_s / 8 if 0 < since_batch_s < 1.5 * batch_s else batch_s / 2
