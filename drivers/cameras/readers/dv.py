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

    def __init__(self, event_input: Any, imu_input: Any) -> None:
        self._event_input, self._imu_input = event_input, imu_input
        self._overflows = _Overflows()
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
        was_full = len(stores) >= self.queue_batches
        parts = [store.numpy() for store in stores if len(store)]
        events = convert_events(parts, "timestamp", "polarity")
        imu = np.array([_imu_row(sample) for batch in imu_batches for sample in batch], IMU_DTYPE)
        clock_us = self._clock_us(imu, caught_up=not was_full)
        return Batch(events, imu, clock_us, self._overflows.events_lost(parts, was_full))

    def _clock_us(self, imu: Any, caught_up: bool) -> int:
        return NO_CLOCK

    def _drain(self, next_batch: Any) -> "list[Any]":
        batches = []
        for _ in range(self.queue_batches):
            batch = next_batch()
            if batch is None:
                break
            batches.append(batch)
        return batches


class _Overflows:
    """Estimates what a full queue cost. Batches come at a steady pace, so those that are missing leave a gap.

    A camera's queue drops its oldest, so the gap comes before what it held. A stream's drops the newest.
    """

    def __init__(self) -> None:
        self._previous: list[Any] = []
        self._was_full = False

    def events_lost(self, parts: "list[Any]", is_full: bool) -> int:
        if not parts:
            return 0
        previous, was_full = self._previous, self._was_full
        self._previous, self._was_full = parts, is_full
        if not (is_full or was_full):
            return 0
        held = parts if is_full else previous
        period_us = max(float(np.median(_steps_us(held))), 1.0) if len(held) > 1 else np.inf
        missing = (np.round(_steps_us(previous[-1:] + parts) / period_us) - 1).clip(0).sum()
        lost = round(float(missing) * sum(map(len, held)) / len(held))
        if lost:
            print("[DV][WARNING] its buffer overflowed; the events lost are an estimate", file=sys.stderr)
        return lost


def _steps_us(parts: "list[Any]") -> Any:
    return np.diff([part["timestamp"][0] for part in parts])


def _imu_row(sample: Any) -> Any:
    gyro = sample.gyroscopeX, sample.gyroscopeY, sample.gyroscopeZ
    return sample.timestamp, gyro, (sample.accelerometerX, sample.accelerometerY, sample.accelerometerZ)
