"""iniVation's cameras on USB. The models differ in the controls that they have."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from .dv import DvReader
from .reader import NO_CLOCK, NO_PERMISSION, AbsentError, ReaderError, RefusedError

_DAVIS_IMU_DELAY_US = 2600
"""Of the low-pass filter that the SDK turns on. Ultimate SLAM's calibrations have 2.4 and 2.8 ms."""
_MAX_USB_DELAY_US = 1000
"""The SDK batches again by `batch_us`, so a longer wait in the camera would only add to that."""


class Inivation(DvReader):
    sdk_module = "dv_processing.io.camera"  # which release 1 lacks
    usb_ids = ("152a:84[01]?",)
    queue_batches, queue_drops_oldest = 256, True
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
        super().__init__(camera, camera if camera.isImuStreamAvailable() else None)
        if self.has_imu:  # a flick of the wrist passes the SDK's 500 degrees a second
            camera.setImuGyroRange(type(camera.getImuGyroRange()).RANGE_2000DPS)
        self.imu_delay_us = _DAVIS_IMU_DELAY_US if self._is_davis else 0
        self._last_imu_us = NO_CLOCK

    @staticmethod
    def discover(sdk: Any) -> "list[str]":
        connected = _connected(sdk)
        names = [_name(found) for found in connected if found.serialNumber]
        if connected and not names:
            raise _no_permission(connected[0])
        return names

    def set_biases(self, biases: "dict[str, Any]") -> bool:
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
    only_davis = True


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
            problems.append("it is in use by another program" if is_busy else DvReader.explain(error))
    raise ReaderError("; ".join(dict.fromkeys(problems)))
