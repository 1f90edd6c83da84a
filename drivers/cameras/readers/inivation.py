"""DAVIS cameras and DV's network streams, through dv-processing 2."""

import os
import socket
import sys
from contextlib import suppress
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import numpy as np

from .reader import IMU_DTYPE, NO_CLOCK, AbsentError, Batch, Reader, ReaderError, RefusedError, convert_events

_MAX_BATCHES_PER_READ = 64


class _DvReader(Reader):
    """Cameras and network streams are read through the same calls."""

    sdk_module = "dv_processing"
    sdk_advice = "run `pip install 'dv-processing>=2'`"

    def __init__(self, event_input: Any, imu_input: Any) -> None:
        self._event_input, self._imu_input = event_input, imu_input
        self.width, self.height = event_input.getEventResolution()
        # An IMU never rests, whereas a still scene may give no events at all.
        self.has_imu = self.always_sends = imu_input is not None

    def read(self) -> "Batch | None":
        # Asked first, so that what arrived before the end is still delivered.
        running = self._event_input.isRunning() and (not self.has_imu or self._imu_input.isRunning())
        stores = _drain(self._event_input.getNextEventBatch)
        imu_batches = _drain(self._imu_input.getNextImuBatch) if self.has_imu else []
        if not stores and not imu_batches:
            if not running:
                raise ReaderError("it was disconnected")
            return None
        events = convert_events([store.numpy() for store in stores if len(store)], "timestamp", "polarity")
        imu = np.array([_imu_row(sample) for batch in imu_batches for sample in batch], IMU_DTYPE)
        return Batch(events, imu, self._clock_us(imu, caught_up=len(stores) < _MAX_BATCHES_PER_READ))

    def _clock_us(self, imu: Any, caught_up: bool) -> int:
        return NO_CLOCK


class Davis(_DvReader):
    sdk_module = "dv_processing.io.camera"  # which release 1 lacks
    usb_ids = ("152a:84[01]?",)

    def __init__(self, sdk: Any, address: str, batch_us: int) -> None:
        self._davis = sdk.DAVIS
        found = self._davis.findDevices(address)
        if not found:
            raise AbsentError("not connected")
        self._camera = camera = self._open_first_free(found)
        camera.setFramesRunning(False)
        camera.setTimeInterval(timedelta(microseconds=batch_us))
        camera.setUSBEarlyPacketDelay(timedelta(microseconds=batch_us))
        super().__init__(camera, camera if camera.isImuStreamAvailable() else None)
        self.address = camera.getSerialNumber()
        self._last_imu_us = NO_CLOCK

    @staticmethod
    def discover(sdk: Any) -> "list[str]":
        return [found.serialNumber for found in sdk.DAVIS.findDevices()]

    def set_biases(self, biases: "dict[str, Any]") -> bool:
        if self._camera.getSensorModel() != self._davis.SensorModel.DAVIS346:
            return False
        known = self._davis.Davis346BiasCF.__members__
        for name, value in biases.items():
            if name not in known:
                raise RefusedError(f"it has no bias {name!r}, only {', '.join(sorted(known))}")
            if isinstance(value, int) or not (0 <= value[0] <= 7 and 0 <= value[1] <= 255):
                raise RefusedError(f"{name} takes [coarse, fine], from [0, 0] to [7, 255], not {value}")
            self._camera.setDavis346BiasCoarseFine(known[name], *value)
        return True

    def set_roi(self, left: int, top: int, width: int, height: int) -> None:
        self._camera.setCropAreaEvents((left, top, width, height))

    def _open_first_free(self, found: "list[Any]") -> Any:
        for descriptor in found[:-1]:
            with suppress(RuntimeError):  # in use
                return self._davis(descriptor)
        return self._davis(found[-1])

    def _clock_us(self, imu: Any, caught_up: bool) -> int:
        """Events and IMU share one USB stream, so all the events before the previous read's IMU are here."""
        clock_us = self._last_imu_us if caught_up else NO_CLOCK
        if len(imu):
            self._last_imu_us = int(imu["t"][-1])
        return clock_us


class DvStream(_DvReader):
    """A DV server gives each stream a port of its own: `//HOST:PORT?imu=PORT`."""

    def __init__(self, sdk: Any, address: str, batch_us: int) -> None:
        self.address = address
        host, port, imu_port = _parse_address(address)
        event_input = _connect(sdk, host, port)
        if not event_input.isEventStreamAvailable():
            raise RefusedError(f"port {port} sends no events; give the port of DV's event output")
        imu_input = _connect(sdk, host, imu_port) if imu_port else None
        if imu_input is not None and not imu_input.isImuStreamAvailable():
            raise RefusedError(f"port {imu_port} sends no IMU samples; give the port of DV's IMU output")
        super().__init__(event_input, imu_input)
        _keep_sockets_alive()


def _drain(next_batch: Any) -> "list[Any]":
    batches = []
    for _ in range(_MAX_BATCHES_PER_READ):
        batch = next_batch()
        if batch is None:
            break
        batches.append(batch)
    return batches


def _imu_row(sample: Any) -> Any:
    gyro = sample.gyroscopeX, sample.gyroscopeY, sample.gyroscopeZ
    return sample.timestamp, gyro, (sample.accelerometerX, sample.accelerometerY, sample.accelerometerZ)


def _parse_address(address: str) -> "tuple[str, int, int]":
    with suppress(ValueError):
        url = urlsplit(address)
        options = dict(parse_qsl(url.query, keep_blank_values=True))
        imu_port = int(options.pop("imu", 0))
        if url.hostname and url.port and 0 <= imu_port < 65536 and not options and url.path in ("", "/"):
            return url.hostname, url.port, imu_port
    raise RefusedError("write it as dv://HOST:PORT or dv://HOST:PORT?imu=PORT")


def _connect(sdk: Any, host: str, port: int) -> Any:
    try:
        return sdk.io.NetworkReader(host if ":" in host else socket.gethostbyname(host), port)
    except (RuntimeError, OSError) as error:
        cause = str(error).partition(" [system:")[0]  # what follows is a place in the SDK's source
        raise AbsentError(f"no DV server answers on port {port} ({cause})") from error


def _keep_sockets_alive() -> None:
    """Without probes, a server that loses power looks like a still scene for ever. The SDK sends none."""
    if sys.platform == "linux":
        for fd in map(int, os.listdir("/proc/self/fd")):  # noqa: PTH208
            with suppress(OSError), socket.fromfd(fd, socket.AF_INET, socket.SOCK_STREAM) as connection:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT):
                    connection.setsockopt(socket.IPPROTO_TCP, option, 2)
