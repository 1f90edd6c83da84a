"""iniVation's cameras on USB, through dv-processing 2. The models differ in the controls that they have."""

import re
from contextlib import suppress
from datetime import timedelta
from typing import Any

import numpy as np

from .overflows import OverflowEstimator
from .reader import (
    IMU_DTYPE,
    NO_CLOCK,
    NO_PERMISSION,
    AbsentError,
    Batch,
    Reader,
    ReaderError,
    RefusedError,
    convert_events,
)

# An exception's text is a place in the SDK's source, the type and the message, and a stack trace.
_SDK_MESSAGE = re.compile(r"\.hpp\(\d+\): .*\n.*?: (.*)")
_QUEUE_BATCHES = 256
"""How many batches of a stream the SDK holds. When they are not fetched, it drops the oldest."""
_DAVIS_IMU_DELAY_US = 2600
"""Of the low-pass filter that the SDK turns on. Ultimate SLAM's calibrations have 2.4 and 2.8 ms."""
_MAX_USB_DELAY_US = 1000
"""The SDK batches again by `batch_us`, so a longer wait in the camera would only add to that."""


class Inivation(Reader):
    """Any of the cameras. The address is a serial number."""

    sdk_module = "dv_processing.io.camera"  # which release 1 lacks
    sdk_advice = "run `pip install 'dv-processing>=2'`"
    usb_ids = ("152a:84[01]?",)
    only_davis = False

    def __init__(self, sdk: Any, address: str, batch_us: int) -> None:
        found, camera = _open_first_free(sdk, self._candidates(sdk, address))
        self._camera, self._is_davis, self.name = camera, _is_davis(found), _name(found)
        camera.setTimeInterval(timedelta(microseconds=batch_us))
        if hasattr(camera, "setFramesRunning"):
            camera.setFramesRunning(False)
        # The models with this control are those whose logic merges events and IMU into one USB stream.
        self._has_one_stream = hasattr(camera, "setUSBEarlyPacketDelay")
        if self._has_one_stream:
            camera.setUSBEarlyPacketDelay(timedelta(microseconds=min(batch_us, _MAX_USB_DELAY_US)))
        self.width, self.height = camera.getEventResolution()
        # An IMU never rests, whereas a still scene may give no events at all.
        self.has_imu = self.always_sends = bool(camera.isImuStreamAvailable())
        if self.has_imu:  # a flick of the wrist passes the SDK's 500 degrees a second
            camera.setImuGyroRange(type(camera.getImuGyroRange()).RANGE_2000DPS)
        self.imu_delay_us = _DAVIS_IMU_DELAY_US if self._is_davis else 0
        self._last_imu_us = NO_CLOCK
        self._overflows = OverflowEstimator(_QUEUE_BATCHES)

    @staticmethod
    def discover(sdk: Any) -> "list[str]":
        """The cameras' source names, DAVIS first. Raises `ReaderError` if none may be opened."""
        connected = _connected(sdk)
        names = [_name(found) for found in connected if found.serialNumber]
        if connected and not names:
            raise _no_permission(connected[0])
        return names

    @staticmethod
    def explain(error: Exception) -> str:
        """The SDK's message, without its stack trace."""
        found = _SDK_MESSAGE.search(str(error))
        return found.group(1) if found else Reader.explain(error)

    def read(self) -> "Batch | None":
        """Empty the SDK's queues."""
        running = self._camera.isRunning()  # asked first, so that what came before the end is delivered
        stores = _drain(self._camera.getNextEventBatch)
        imu_batches = _drain(self._camera.getNextImuBatch) if self.has_imu else []
        if not stores and not imu_batches:
            if not running:
                raise ReaderError("it was disconnected")
            return None
        parts = [store.numpy() if len(store) else () for store in stores]
        events = convert_events([part for part in parts if len(part)], "timestamp", "polarity")
        imu = np.array([_imu_row(sample) for batch in imu_batches for sample in batch], IMU_DTYPE)
        clock_us = self._clock_us(imu, caught_up=len(stores) < _QUEUE_BATCHES)
        return Batch(events, imu, clock_us, self._overflows.events_lost(parts))

    def set_biases(self, biases: "dict[str, Any]") -> bool:
        """Set a DAVIS346's biases, each as [coarse, fine]. Other models have none here."""
        if not (self._is_davis and self._camera.getSensorModel() == self._camera.SensorModel.DAVIS346):
            return False
        known = self._camera.Davis346BiasCF.__members__
        for name, value in biases.items():
            if name not in known:
                raise RefusedError(f"it has no bias {name!r}, only {', '.join(sorted(known))}")
            if isinstance(value, int) or not (0 <= value[0] <= 7 and 0 <= value[1] <= 255):
                raise RefusedError(f"{name} takes [coarse, fine], from [0, 0] to [7, 255], not {value}")
            self._camera.setDavis346BiasCoarseFine(known[name], *value)
        return True

    def set_roi(self, left: int, top: int, width: int, height: int) -> None:
        """Crop in the camera, if this model can."""
        with suppress(RuntimeError):  # its logic has no region filter
            self._camera.setCropArea((left, top, width, height))

    def _candidates(self, sdk: Any, serial: str) -> "list[Any]":
        connected = _connected(sdk)
        suitable = [found for found in connected if _is_davis(found) or not self.only_davis]
        matches = [found for found in suitable if found.serialNumber and serial in ("", found.serialNumber)]
        if matches:
            return matches
        for found in suitable:
            if not found.serialNumber:  # reading it takes permission
                raise _no_permission(found)
        if connected:
            raise ReaderError(f"not connected; found {', '.join(map(_name, connected))}")
        raise AbsentError("not connected")

    def _clock_us(self, imu: Any, caught_up: bool) -> int:
        """In one USB stream, all the events before the previous read's IMU are here."""
        clock_us = self._last_imu_us if caught_up and self._has_one_stream else NO_CLOCK
        if len(imu):
            self._last_imu_us = int(imu["t"][-1])
        return clock_us


class Davis(Inivation):
    """The same, but it passes over every camera that is not a DAVIS."""

    only_davis = True


def _drain(next_batch: Any) -> "list[Any]":
    batches = []
    for _ in range(4 * _QUEUE_BATCHES):  # more may come meanwhile
        batch = next_batch()
        if batch is None:
            break
        batches.append(batch)
    return batches


def _imu_row(sample: Any) -> Any:
    gyro = sample.gyroscopeX, sample.gyroscopeY, sample.gyroscopeZ
    return sample.timestamp, gyro, (sample.accelerometerX, sample.accelerometerY, sample.accelerometerZ)


def _connected(sdk: Any) -> "list[Any]":
    return sorted(sdk.discover(), key=lambda found: not _is_davis(found))


def _is_davis(found: Any) -> bool:
    return bool(found.cameraModel.name.startswith("DAVIS"))


def _name(found: Any) -> str:
    return f"{'davis' if _is_davis(found) else 'inivation'}:{found.serialNumber}".rstrip(":")


def _no_permission(found: Any) -> ReaderError:
    return ReaderError(NO_PERMISSION.format(node=f"/dev/bus/usb/{found.busNumber:03}/{found.devAddress:03}"))


def _open_first_free(sdk: Any, candidates: "list[Any]") -> "tuple[Any, Any]":
    problems = []
    for found in candidates:
        try:
            return found, sdk.open(found)
        except RuntimeError as error:
            is_busy = "LIBUSB_ERROR_BUSY" in str(error)
            problems.append("it is in use by another program" if is_busy else Inivation.explain(error))
    raise ReaderError("; ".join(dict.fromkeys(problems)))
