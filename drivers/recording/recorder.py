"""Saves a stream of packets from a thread of its own, so that the disk never delays a camera."""

import logging
import threading
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low
from typing import Literal, TypeAlias

import numpy as np

from ..errors import SettingsError
from ..files.notes import Notes
from ..packets import Events, ImuSamples, Packet, copy_events, join_events, join_imu
from ..source import Sensor
from ..windows import CLOCK_RESTART_US
from .growing_file import RecordingFile

logger = logging.getLogger(__name__)

StopReason: TypeAlias = Literal["duration", "size", "disk"]

_FLUSH_PERIOD_S = 0.2
_FLUSH_BYTES = 1 << 20
_WAITING_WRITER_BYTES = 8 << 20  # a source that can wait gains nothing by running further ahead
_RECENT_TIMES = 5


@dataclass(frozen=True, slots=True)
class RecordingReport:
    path: Path
    events: int
    imu_samples: int
    size_bytes: int
    events_lost: int
    imu_samples_lost: int
    stopped_by: StopReason | None
    problem: str | None
    """Why the recording is not whole, if it is not. Reaching a cap is no problem."""

    @property
    def complete(self) -> bool:
        return self.problem is None

    def __str__(self) -> str:
        text = f"saved {self.events:,} events and {self.imu_samples:,} IMU samples to {self.path}"
        text += f" ({self.size_bytes / 1e6:.1f} MB)"
        if self.stopped_by in ("duration", "size"):
            text += f", up to the {self.stopped_by} cap"
        if self.problem:
            lost = f"{self.events_lost:,} events and {self.imu_samples_lost:,} IMU samples"
            text += f"\nlost {lost}: {self.problem}"
        return text


class Recorder:
    """Records to a new `.aedat4` or `.raw` file. `max_seconds` counts the source's time.

    Up to `buffer_bytes` wait for the disk. A packet that finds the buffer full is lost whole, and counted.
    """

    def __init__(
        self,
        path: str | Path,
        sensor: Sensor,
        max_seconds: float | None = None,
        max_bytes: int | None = None,
        *,
        simulated: bool = False,
        buffer_bytes: int = 1 << 26,
    ) -> None:
        if max_seconds is not None and not max_seconds > 0:
            raise SettingsError(f"a recording's duration must be above 0 seconds, not {max_seconds}")
        self.path = Path(path)
        self.stopped_by: StopReason | None = None
        """Set once nothing more will be saved."""
        self._file = RecordingFile(self.path, sensor, Notes(lens=sensor.lens, simulated=simulated), max_bytes)
        self._span_us = min(max_seconds or np.inf, self._file.encoder.max_seconds, 1e12) * 1e6
        self._end_us: int | None = None
        self._latest_us = 0
        self._recent_us: deque[int] = deque(maxlen=_RECENT_TIMES)
        self._buffer_bytes = buffer_bytes
        self._waiting: list[tuple[Events, ImuSamples]] = []
        self._held_bytes = 0
        self._offered = np.zeros(2, np.int64)  # events, IMU samples
        self._overflowed = np.zeros(2, np.int64)
        self._disk_error: str | None = None
        self._closing = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._save, name="recorder", daemon=True)
        self._thread.start()

    def write(self, packet: Packet, *, wait: bool = False) -> None:
        """Take a copy of the packet. With `wait`, for a source that can wait, a slow disk loses nothing."""
        with self._changed:
            if self._closing or self.stopped_by in ("duration", "size"):
                return
            events, imu = self._within_duration(packet)
            self._offered += (len(events), len(imu))
            size_bytes = events.nbytes + imu.nbytes
            while wait and (self._held_bytes > _WAITING_WRITER_BYTES or not self._has_room(size_bytes)):
                self._changed.wait()
            if not self._has_room(size_bytes):
                if not self._overflowed.any():
                    logger.warning("the disk is too slow for %s; events are being lost", self.path)
                self._overflowed += (len(events), len(imu))
            elif size_bytes and not self._disk_error:
                self._waiting.append((copy_events(events), imu.copy()))
                self._held_bytes += size_bytes
                if self._held_bytes >= _FLUSH_BYTES:
                    self._changed.notify_all()

    def close(self) -> RecordingReport:
        """Save what is waiting and finish the file. Closing twice is harmless."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()
        totals = self._file.totals
        lost = self._offered - (totals.events, totals.imu_samples)
        if self.stopped_by == "size" and not self._disk_error:  # what lies past the cap is not lost
            lost = self._overflowed + np.array([self._file.unstorable_events, 0])
        problem = self._disk_error
        if lost.any() and not problem:
            problem = "the disk was too slow" if self._overflowed.any() else "the format cannot hold them"
        saved = totals.events, totals.imu_samples, self._file.size_bytes
        return RecordingReport(self.path, *saved, int(lost[0]), int(lost[1]), self.stopped_by, problem)

    def _has_room(self, size_bytes: int) -> bool:
        return not self._held_bytes or self._held_bytes + size_bytes <= self._buffer_bytes

    def _within_duration(self, packet: Packet) -> tuple[Events, ImuSamples]:
        events, imu = packet.events, packet.imu
        if len(events):
            self._follow_clock(events["t"][:_RECENT_TIMES].tolist())
            self._follow_clock(events["t"][_RECENT_TIMES:][-_RECENT_TIMES:].tolist())
        elif packet.clock_us is not None:
            self._follow_clock([packet.clock_us])
        if self._end_us is None:
            return events, imu
        if self._latest_us >= self._end_us:
            self.stopped_by = self.stopped_by or "duration"
        if len(events) and events["t"][-1] >= self._end_us:
            events = events[events["t"] < self._end_us]
        return events, imu[imu["t"] < self._end_us] if len(imu) else imu

    def _follow_clock(self, times_us: list[int]) -> None:
        """The present is the median of the last few times, so that a wild one does not end the recording."""
        if not times_us:
            return
        self._recent_us.extend(times_us)
        now_us = median_low(self._recent_us)
        if self._end_us is None:
            self._end_us = min(times_us[0], now_us) + round(self._span_us)
        elif now_us < self._latest_us - CLOCK_RESTART_US:
            self._end_us -= self._latest_us - now_us
        self._latest_us = now_us

    def _save(self) -> None:
        closing = False
        while not closing:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._closing or self._held_bytes >= _FLUSH_BYTES, _FLUSH_PERIOD_S
                )
                batch, self._waiting, closing = self._waiting, [], self._closing
            events = join_events([events for events, _ in batch])
            imu = join_imu([imu for _, imu in batch])
            del batch
            try:
                if not self._disk_error:
                    self._file.append(events, imu)
            except OSError as error:
                self._fail(error)
            with self._changed:
                if self._file.is_full:
                    self.stopped_by = "size"
                self._held_bytes -= events.nbytes + imu.nbytes
                self._changed.notify_all()
        try:
            self._file.finish()
        except OSError as error:
            self._fail(error)

    def _fail(self, error: OSError) -> None:
        self._disk_error, self.stopped_by = f"writing failed: {error.strerror}", "disk"
        if not self._closing:
            logger.warning("stopped recording to %s: %s", self.path, error.strerror)
