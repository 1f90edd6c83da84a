"""What iniVation's cameras and DV's network streams share: they are read through dv-processing 2."""

import re
import sys
from typing import Any

import numpy as np

from .reader import IMU_DTYPE, NO_CLOCK, Batch, Reader, ReaderError, convert_events

# An exception's text is a place in the SDK's source, the type and the message, and a stack trace.
_SDK_MESSAGE = re.compile(r"\.hpp\(\d+\): .*\n.*?: (.*)")


class DvReader(Reader):
    sdk_module = "dv_processing"
    sdk_advice = "run `pip install 'dv-processing>=2'`"
    queue_batches: int
    """How many batches of a stream the SDK holds. When they are not fetched, it drops some without a word."""
    queue_drops_oldest: bool

    def __init__(self, event_input: Any, imu_input: Any) -> None:
        self._event_input, self._imu_input = event_input, imu_input
        self._overflows = Overflows(self.queue_batches, self.queue_drops_oldest)
        self.width, self.height = event_input.getEventResolution()
        # An IMU never rests, whereas a still scene may give no events at all.
        self.has_imu = self.always_sends = imu_input is not None

    @staticmethod
    def explain(error: Exception) -> str:
        found = _SDK_MESSAGE.search(str(error))
        return found.group(1) if found else Reader.explain(error)

    def read(self) -> "Batch | None":
        # Asked first, so that what arrived before the end is still delivered.
        running = self._event_input.isRunning() and (not self.has_imu or self._imu_input.isRunning())
        stores = self._drain(self._event_input.getNextEventBatch)
        imu_batches = self._drain(self._imu_input.getNextImuBatch) if self.has_imu else []
        if not stores and not imu_batches:
            if not running:
                raise ReaderError("it was disconnected")
            return None
        parts = [store.numpy() if len(store) else () for store in stores]
        events = convert_events(_filled(parts), "timestamp", "polarity")
        imu = np.array([_imu_row(sample) for batch in imu_batches for sample in batch], IMU_DTYPE)
        clock_us = self._clock_us(imu, caught_up=len(stores) < self.queue_batches)
        return Batch(events, imu, clock_us, self._overflows.events_lost(parts))

    def _clock_us(self, imu: Any, caught_up: bool) -> int:
        return NO_CLOCK

    def _drain(self, next_batch: Any) -> "list[Any]":
        batches = []
        for _ in range(4 * self.queue_batches):  # more may come meanwhile
            batch = next_batch()
            if batch is None:
                break
            batches.append(batch)
        return batches


class Overflows:
    """Estimates what a full queue cost, from the gaps in time that the missing batches leave.

    A queue that was full held `capacity` batches with none missing between them: the last of a read if it
    drops its oldest, and else the first. They show the stream's own pace and pauses. Only a longer gap
    beside them is a loss.
    """

    def __init__(self, capacity: int, drops_oldest: bool) -> None:
        self._capacity, self._drops_oldest = capacity, drops_oldest
        self._last: list[Any] = []
        self._held: list[Any] = []

    def events_lost(self, parts: "list[Any]") -> int:
        """Takes the events of each batch of one read, in order."""
        lost, capacity, filled = 0, self._capacity, _filled(parts)
        if not filled:
            return 0
        if self._held:  # what the read before had lost at its end shows only now
            lost, self._held = _events_in_gaps(self._last + filled[:1], self._held), []
        if len(parts) >= capacity and not self._drops_oldest:
            self._held = _filled(parts[:capacity])
            lost += _events_in_gaps(self._held[-1:] + _filled(parts[capacity:]), self._held)
        elif len(parts) >= capacity and self._last:  # before the first read, the stream has not begun
            held = _filled(parts[-capacity:])
            lost += _events_in_gaps(self._last + _filled(parts[:-capacity]) + held[:1], held)
        self._last = filled[-1:]
        if lost:
            print("[DV][WARNING] its buffer overflowed; the events lost are an estimate", file=sys.stderr)
        return lost


def _filled(parts: "list[Any]") -> "list[Any]":
    return [part for part in parts if len(part)]


def _events_in_gaps(parts: "list[Any]", held: "list[Any]") -> int:
    usual_us, steps_us = _steps_us(held), _steps_us(parts)
    if usual_us.sum() <= 0:
        return 0
    missing = steps_us[steps_us > 1.5 * usual_us.max()] / usual_us.mean() - 1
    return round(float(missing.sum()) * sum(map(len, held)) / len(held))


def _steps_us(parts: "list[Any]") -> Any:
    return np.diff([part["timestamp"][0] for part in parts])


def _imu_row(sample: Any) -> Any:
    gyro = sample.gyroscopeX, sample.gyroscopeY, sample.gyroscopeZ
    return sample.timestamp, gyro, (sample.accelerometerX, sample.accelerometerY, sample.accelerometerZ)
