"""A DAVIS for the camera's child process. Its serial number is an endless clip, and its clock the host's."""

import json
import sys
import time
from enum import Enum
from types import SimpleNamespace

import numpy as np

from evlive.drivers import EVENT_DTYPE
from evlive.drivers.imu.inivation import imu_to_device
from tests.bench.endless import packets_of, size_of

_DV_EVENT = np.dtype([("timestamp", "<i8"), ("x", "<u2"), ("y", "<u2"), ("polarity", "i1")], align=True)
_DV_IMU = [f"{kind}{axis}" for kind in ("gyroscope", "accelerometer") for axis in "XYZ"]
assert _DV_EVENT.itemsize == EVENT_DTYPE.itemsize
_GyroRange = Enum("_GyroRange", "RANGE_2000DPS")


class _Store(np.ndarray):
    def numpy(self):
        return self


class Davis:
    """Has a batch of events and an IMU sample at the end of each millisecond."""

    def __init__(self, found):
        self._clip, self._imu = found.serialNumber, []
        origin_us = time.monotonic_ns() // 1000
        self._packets, self._due_us = packets_of(self._clip, 1, origin_us), origin_us + 1000
        self._next = None

    def __getattr__(self, name):
        answers = {"getSerialNumber": self._clip, "getEventResolution": size_of(self._clip)}
        setattr(self, name, lambda *_: answers.get(name, True))
        return getattr(self, name)

    def getImuGyroRange(self):  # noqa: N802
        return _GyroRange.RANGE_2000DPS

    def getNextEventBatch(self):  # noqa: N802
        if time.monotonic() * 1e6 < self._due_us:
            if not self._imu:  # nothing was delivered in this turn, so making a batch holds nothing up
                self._next = self._next or self._make_batch()
            return None
        events, samples = self._next or self._make_batch()
        self._next, self._due_us = None, self._due_us + 1000
        self._imu.append(samples)
        return events

    def getNextImuBatch(self):  # noqa: N802
        return self._imu.pop(0) if self._imu else None

    def _make_batch(self):
        packet = next(self._packets)
        readings = np.hstack(imu_to_device(packet.imu))[0].tolist()
        sample = SimpleNamespace(timestamp=packet.clock_us, **dict(zip(_DV_IMU, readings, strict=True)))
        return packet.events.view(_DV_EVENT, _Store), [sample]


def discover():
    """Whichever clip the child was asked for is connected."""
    clip = json.loads(sys.argv[3])["address"]
    return [SimpleNamespace(serialNumber=clip, cameraModel=SimpleNamespace(name="DAVIS"))]


sys.modules["dv_processing.io"] = sys.modules["dv_processing.io.camera"] = SimpleNamespace(
    discover=discover, open=Davis, __spec__=None
)
