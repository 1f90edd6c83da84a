"""evlive's end of a camera's child process. The other end is `readers/__main__.py`."""

import json
import os
import select
import signal
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import numpy as np
from numpy.typing import DTypeLike

from ..packets import EVENT_DTYPE, IMU_DTYPE, Events, ImuSamples
from .readers.pipe import HEADER
from .readers.reader import Reader
from .sdk_log import SdkLog

START_LIMIT_S = 30.0
_MAX_FRAME_BYTES = 1 << 30
_POLL_S = 0.05
_STOP_GRACE_S = 1.0
_NO_SDK_STATUS = 69
# The working directory stays, so that relative paths in PYTHONPATH and MV_HAL_PLUGIN_PATH still hold.
# The SDK is looked for first, or a Python that has neither it nor NumPy would be blamed for the latter.
_LAUNCH = f"""
import importlib.util, sys
sys.path = [sys.argv.pop(), *filter(None, sys.path)]
importlib.util.find_spec(sys.argv.pop()) or sys.exit({_NO_SDK_STATUS})
import readers.__main__
readers.__main__.main()
"""


class ChildError(Exception):
    """The child failed. `kind` is `missing` (no SDK), `absent`, `refused` or `lost`."""

    def __init__(self, reason: str, kind: str = "lost") -> None:
        super().__init__(" ".join(reason.split()))
        self.kind = kind


class PipeFrame(NamedTuple):
    """One unit of the pipe: a message, or else a batch. The IMU is still in the device's axes and units."""

    message: dict[str, Any]
    events: Events
    imu: ImuSamples
    events_dropped: int
    clock_us: int


class Child:
    """The process that reads one camera. One thread reads it, and any thread may close it.

    It cannot outlive this process, which holds its input. If `python` cannot be run, raises `ChildError`.
    """

    def __init__(self, python: str, reader: type[Reader], request: dict[str, Any]) -> None:
        self.closed = False
        self._lock = threading.RLock()
        self.sdk_log = SdkLog()
        module, package = reader.__module__.rpartition(".")[2], reader.sdk_module.partition(".")[0]
        arguments = [module, reader.__name__, json.dumps(request), package, str(Path(__file__).parent)]
        try:
            self._process = subprocess.Popen(
                [python, "-c", _LAUNCH, *arguments],
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,  # so that Ctrl-C reaches only evlive, which stops the camera in order
            )
        except OSError as error:
            raise ChildError(f"cannot be run: {error.strerror}") from error
        self._input, self._frames, self._log = cast(
            tuple[IO[bytes], Any, Any], (self._process.stdin, self._process.stdout, self._process.stderr)
        )
        self._poller = select.poll()
        for stream in (self._frames, self._log):
            os.set_blocking(stream.fileno(), False)
            self._poller.register(stream, select.POLLIN)

    def read_message(self) -> dict[str, Any]:
        """The next message of a child that is starting. Raises `ChildError` as `read_frame` does."""
        return self.read_frame(START_LIMIT_S).message

    def read_frame(self, limit_s: float) -> PipeFrame:
        """The next frame. A child that fails, ends or is silent for `limit_s` raises `ChildError`."""
        with self._lock:
            header = self._read(HEADER.size, np.uint8, limit_s)
            message_bytes, event_count, imu_count, events_dropped, clock_us = HEADER.unpack(header)
            message = json.loads(bytes(self._read(message_bytes, np.uint8, limit_s))) if message_bytes else {}
            if message:
                self._read_log()
            if "error" in message:
                raise self._with_complaints(message["error"], message["kind"])
            events = self._read(event_count, EVENT_DTYPE, limit_s)
            return PipeFrame(
                message, events, self._read(imu_count, IMU_DTYPE, limit_s), events_dropped, clock_us
            )

    def close(self) -> None:
        """Close the pipe, which tells the child to stop the camera, and kill it if it takes too long."""
        self.closed = True
        with self._lock:
            self._frames.close()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_STOP_GRACE_S)
            self._process.kill()
            self._input.close()
            self._log.close()
            with suppress(subprocess.TimeoutExpired):  # stuck in the kernel; it is reaped later
                self._process.wait(_STOP_GRACE_S)

    def _read(self, count: int, dtype: DTypeLike, limit_s: float) -> Any:
        if count * np.dtype(dtype).itemsize > _MAX_FRAME_BYTES:
            raise ChildError("wrote something other than frames to its standard output")
        array = np.empty(count, dtype)
        unfilled = array.view(np.uint8).data
        silent_s = 0.0
        while unfilled:
            if self.closed:
                raise ChildError("closed")
            size = self._frames.readinto(unfilled)
            if size == 0:
                raise self._explain_exit()
            if size:
                unfilled = unfilled[size:]
            elif silent_s < limit_s:
                # Capped, so that a pause of this process or of the whole machine is not taken for a hang.
                silent_s += min(self._wait(), _POLL_S)
            else:
                self._process.kill()
                raise ChildError(f"its driver has hung for {limit_s:g} s")
        return array

    def _wait(self) -> float:
        """Wait a moment for frames or for the SDK's log, and return the seconds that it took."""
        began_s = time.monotonic()
        ready = self._poller.poll(_POLL_S * 1000)
        if not self.closed and any(fd == self._log.fileno() for fd, _ in ready) and self._read_log() == b"":
            self._poller.unregister(self._log)
        return time.monotonic() - began_s

    def _read_log(self) -> bytes | None:
        output: bytes | None = self._log.read(1 << 16)
        self.sdk_log.feed(output or b"")
        return output

    def _with_complaints(self, reason: str, kind: str) -> ChildError:
        if not (complaints := " ".join(self.sdk_log.take_complaints()[-2:])):
            return ChildError(reason, kind)
        # A camera that the SDK complains of is not absent.
        return ChildError(complaints) if kind == "absent" else ChildError(f"{reason} ({complaints})", kind)

    def _explain_exit(self) -> ChildError:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_STOP_GRACE_S)
        self._read_log()
        self.sdk_log.feed(b"\n")
        status, last_line = self._process.returncode or 0, self.sdk_log.last_line
        cause = signal.strsignal(-status) if status < 0 else f"status {status}"
        reason = f"its driver ended ({cause})" + (f": {last_line}" if last_line else "")
        return ChildError(reason, "missing" if status == _NO_SDK_STATUS else "lost")


def start_child(pythons: list[str], reader: type[Reader], request: dict[str, Any]) -> Child:
    """Start a child under the first of `pythons` that can load the reader's SDK, or raise `ChildError`."""
    broken = []
    for python in pythons:
        child = None
        try:
            child = Child(python, reader, request)
            child.read_message()
            return child
        except ChildError as error:
            if child:
                child.close()
            if error.kind != "missing":
                broken.append(f"{python}: {error}")
    cause = f"does not load ({broken[0]})" if broken else "is not installed"
    raise ChildError(f"{reader.sdk_module} {cause}", "missing")
