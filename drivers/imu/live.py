"""Joins a gyro on a serial port or a pipe to a live camera."""

import logging
import os
import select
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from typing_extensions import override

from ..clock_offset import CRYSTAL_DRIFT, ClockOffset
from ..errors import EvliveError, SourceLostError
from ..packets import Packet, make_imu
from ..settings import SourceSettings
from ..source import Source, SourceWrapper
from ..timeline import CLOCK_RESTART_US
from .lines import MAX_LINE_BYTES, GyroLines, Sample, implausible_error, is_plausible

logger = logging.getLogger(__name__)

_MAX_WAITING_SAMPLES = 8192
_MAX_IMPLAUSIBLE_IN_A_ROW = 10
_GYRO_DRIFT = 6000e-6  # microcontrollers often run on a ceramic resonator
_RETRY_S = 0.1


class LiveGyro(SourceWrapper):
    """The gyro's clock and the camera's are each tied to the host's, and so to each other.

    A thread reads the gyro, and opens it again if it goes away; the events go on meanwhile. While the
    packets are not read, only the newest `_MAX_WAITING_SAMPLES` are kept.
    """

    def __init__(self, source: Source, path: Path, settings: SourceSettings) -> None:
        super().__init__(source)
        self._path, self._settings = path, settings
        self._waiting: deque[tuple[float, Sample]] = deque(maxlen=_MAX_WAITING_SAMPLES)
        self._error: EvliveError | None = None
        self._closed = threading.Event()
        self._port = ExitStack()
        try:
            fd = self._open()
        except OSError as error:
            raise SourceLostError(f"cannot open the IMU {path}: {error.strerror or error}") from error
        self._thread = threading.Thread(target=self._run, args=(fd,), name="evlive-imu", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[Packet]:
        camera, gyro = ClockOffset(CRYSTAL_DRIFT), ClockOffset(_GYRO_DRIFT)
        sent_until_us = -(2**62)
        for packet in self._source:
            if self._error:
                raise self._error
            if packet.clock_us is not None:
                camera.observe(packet.clock_us, time.monotonic())
            elif len(packet.events):
                camera.observe(int(packet.events["t"][-1]), time.monotonic())
            times_us, readings = [], []
            while camera.is_known and self._waiting:
                arrival_s, (gyro_us, *reading) = self._waiting.popleft()
                gyro.observe(gyro_us, arrival_s)
                t_us = camera.device_time_us(gyro.host_time_s(gyro_us))
                # A better estimate may move time back a little, and a new camera clock a long way.
                if not sent_until_us - CLOCK_RESTART_US < t_us <= sent_until_us:
                    sent_until_us = t_us
                    times_us.append(t_us)
                    readings.append(reading)
            yield replace(packet, imu=make_imu(times_us, readings or 0.0))

    @override
    def close(self) -> None:
        self._closed.set()
        super().close()
        self._thread.join()

    def _open(self) -> int:
        if self._path.is_char_device():
            import serial

            port = serial.Serial(str(self._path), self._settings.imu_baud)
            return self._port.enter_context(port).fileno()
        fd = os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)  # a named pipe may have no writer yet
        self._port.callback(os.close, fd)
        return fd

    def _run(self, fd: int | None) -> None:
        while not self._closed.is_set():
            try:
                with self._port:
                    self._read(self._open() if fd is None else fd)
            except EvliveError as error:
                self._error = error
                return
            except OSError as error:
                if fd is not None:
                    logger.warning(
                        "lost the IMU %s (%s); waiting for it", self._path, error.strerror or error
                    )
                fd = None
                self._closed.wait(_RETRY_S)

    def _read(self, fd: int) -> None:
        lines, partial, implausible = GyroLines(self._settings), b"", 0
        is_port, poller = os.isatty(fd), select.poll()
        poller.register(fd, select.POLLIN)
        while not self._closed.is_set():
            if not poller.poll(_RETRY_S * 1000):
                continue
            data, arrival_s = os.read(fd, 1 << 16), time.monotonic()
            if not data and is_port:
                raise OSError("unplugged")
            if not data:  # a file may grow, and a pipe may get another writer
                self._closed.wait(0.002 if self._path.is_file() else _RETRY_S)
            *complete, partial = (partial + data).replace(b"\r", b"\n").split(b"\n")
            if len(partial) > MAX_LINE_BYTES:
                complete, partial = [*complete, partial], b""
            for line in complete:
                for sample in lines.feed(line):
                    implausible = 0 if is_plausible(sample) else implausible + 1
                    if implausible > _MAX_IMPLAUSIBLE_IN_A_ROW:
                        raise implausible_error(self._path)
                    if not implausible:
                        self._waiting.append((arrival_s, sample))
