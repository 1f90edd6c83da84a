"""Saves a stream of packets from a thread of its own, so that the disk never delays a camera."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..errors import SettingsError
from ..files.notes import Notes
from ..packets import Events, ImuSamples, Packet, copy_events, join_events, join_imu, make_events, make_imu
from ..source import Sensor
from .duration import DurationCap
from .growing_file import RecordingFile

StopReason: TypeAlias = Literal["duration", "size", "disk"]

_FLUSH_PERIOD_S = 0.2
_FLUSH_BYTES = 1 << 20
_WAITING_WRITER_BYTES = 8 << 20  # a source that can wait gains nothing by running further ahead
_STALLED_S = 1.0
_GIVE_UP_S = 3.0
_LOOK_UP_S = 0.1


@dataclass(frozen=True, slots=True)
class RecordingReport:
    """How a recording stands. Every event so far is saved, lost, or still waiting for the disk."""

    path: Path
    events: int
    imu_samples: int
    size_bytes: int
    events_lost: int
    imu_samples_lost: int
    stopped_by: StopReason | None
    problem: str | None
    """Why the recording is not whole, if it is not. Reaching a cap is no problem."""
    stalled: bool
    """The disk has not answered for a second."""
    finished: bool

    @property
    def complete(self) -> bool:
        """Whether nothing has been lost."""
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
    """Records to a new file, which only its own thread opens, writes and closes.

    The disk's faults raise nothing: they are in the `report`.

    Args:
        path: It ends in `.aedat4` or `.raw`. No file is ever overwritten.
        sensor: That of the packets.
        max_seconds: Stop after this much of the source's time.
        max_bytes: Keep the file within this size.
        simulated: Mark the events as not a camera's.
        next_free_name: Give a name that is taken a number.
        buffer_bytes: How much may wait for the disk. A packet that finds no room is lost whole, and counted.

    Raises:
        SettingsError: The format is unknown or cannot hold this sensor, or a cap leaves no room.
    """

    def __init__(
        self,
        path: str | Path,
        sensor: Sensor,
        max_seconds: float | None = None,
        max_bytes: int | None = None,
        *,
        simulated: bool = False,
        next_free_name: bool = False,
        buffer_bytes: int = 1 << 26,
    ) -> None:
        if max_seconds is not None and not max_seconds > 0:
            raise SettingsError(f"a recording's duration must be above 0 seconds, not {max_seconds}")
        self.stopped_by: StopReason | None = None
        """Set once nothing more will be saved. After the disk has failed, what comes is counted as lost."""
        self._file = RecordingFile(
            Path(path), sensor, Notes(lens=sensor.lens, simulated=simulated), max_bytes
        )
        seconds = min(max_seconds or math.inf, self._file.encoder.max_seconds)
        self._duration = DurationCap(seconds) if seconds < 1e12 else None
        self._buffer_bytes, self._held_bytes = buffer_bytes, 0
        self._waiting: list[tuple[Events, ImuSamples]] = []
        # Events and IMU samples. Settled ones are saved, or lie beyond the size cap.
        self._held, self._saved, self._settled, self._lost = np.zeros((4, 2), np.int64)
        self._problem: str | None = None
        self._ending = self._finished = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(
            target=self._run, args=(next_free_name,), name="recorder", daemon=True
        )
        self._thread.start()

    def write(self, packet: Packet, *, wait: bool = False, stop: threading.Event | None = None) -> None:
        """Take a copy of the packet. A source that can `wait` loses nothing to a slow disk, until `stop`."""
        with self._changed:
            while wait and self._should_wait(packet) and not (stop and stop.is_set()):
                self._changed.wait(_LOOK_UP_S)
            if not self._ending:
                self._accept(packet, is_last=False)

    def end(self) -> None:
        """Take no more packets. The thread then saves what is waiting and finishes the file."""
        with self._changed:
            if not self._ending:
                self._accept(Packet(make_events()), is_last=True)
            self._ending = True
            self._changed.notify_all()

    def close(self, stop: threading.Event | None = None) -> RecordingReport:
        """`end`, and wait for the file. Once `stop` is set, a disk that stays stalled is given up."""
        self.end()
        patient_until_s = math.inf
        with self._changed:
            while not self._changed.wait_for(lambda: self._finished, _LOOK_UP_S):
                if stop and stop.is_set():
                    patient_until_s = min(patient_until_s, time.monotonic() + _GIVE_UP_S)
                if time.monotonic() > patient_until_s and self._file.busy_s > _GIVE_UP_S:
                    self._lose(self._held, "the disk stalled, and the file was left unfinished", grave=True)
                    self._finished = True
            return self.report()

    def report(self) -> RecordingReport:
        """How it stands now. Any thread may ask, and none waits for the disk."""
        with self._changed:
            return RecordingReport(
                self._file.path,
                events=int(self._saved[0]),
                imu_samples=int(self._saved[1]),
                size_bytes=self._file.size_bytes,
                events_lost=int(self._lost[0]),
                imu_samples_lost=int(self._lost[1]),
                stopped_by=self.stopped_by,
                problem=self._problem,
                stalled=not self._finished and self._file.busy_s > _STALLED_S,
                finished=self._finished,
            )

    def _should_wait(self, packet: Packet) -> bool:
        has_room = self._has_room(packet.events.nbytes + packet.imu.nbytes)
        return not self._ending and (self._held_bytes > _WAITING_WRITER_BYTES or not has_room)

    def _has_room(self, size_bytes: int) -> bool:
        return not self._held_bytes or self._held_bytes + size_bytes <= self._buffer_bytes

    def _accept(self, packet: Packet, is_last: bool) -> None:
        events, imu = packet.events, packet.imu
        if self._duration:
            parts, imu = self._duration.admit(packet, is_last=is_last)
            events = join_events(parts)
        if packet.events_dropped:
            self._lose((packet.events_dropped, 0), "the source could not deliver them")
        counts, size_bytes = (len(events), len(imu)), events.nbytes + imu.nbytes
        if self.stopped_by == "disk" or (size_bytes and not self._has_room(size_bytes)):
            self._lose(counts, "the disk was too slow")
        elif size_bytes:
            self._waiting.append((copy_events(events), imu.copy()))
            self._held += counts
            self._held_bytes += size_bytes
        if self._duration and self._duration.is_reached:
            self.stopped_by, self._ending = self.stopped_by or "duration", True
        if self._ending or self._held_bytes >= _FLUSH_BYTES:
            self._changed.notify_all()

    def _lose(self, counts: ArrayLike, problem: str, grave: bool = False) -> None:
        """The first problem stands, until a grave one comes."""
        self._lost += np.asarray(counts)
        self._problem = problem if grave else self._problem or problem

    def _run(self, next_free_name: bool) -> None:
        self._try(self._file.create, next_free_name)
        is_last = False
        while not is_last:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._ending or self._held_bytes >= _FLUSH_BYTES, _FLUSH_PERIOD_S
                )
                batch, self._waiting, is_last = self._waiting, [], self._ending
            events, imu = join_events([part for part, _ in batch]), join_imu([part for _, part in batch])
            del batch
            if self.stopped_by != "disk":
                self._try(self._file.append, events, imu)
            self._account_for(events, imu)
        self._try(self._file.finish)
        with self._changed:
            self._account_for(make_events(), make_imu())  # a full disk gives up blocks for the index
            self._finished = True
            self._changed.notify_all()

    def _try(self, work: Callable[..., None], *arguments: object) -> None:
        try:
            work(*arguments)
        except Exception as error:  # were this thread to die, `close` would wait for ever
            cause = error.strerror if isinstance(error, OSError) else repr(error)
            with self._changed:
                self.stopped_by = "disk"
                self._lose((0, 0), f"writing failed: {cause}", grave=True)

    def _account_for(self, events: Events, imu: ImuSamples) -> None:
        """These have left the buffer. What is neither in the file nor beyond its size cap is lost."""
        file = self._file
        with self._changed:
            if self._finished:  # given up, and counted then
                return
            saved = np.array([file.totals.events, file.totals.imu_samples])
            settled = saved + file.beyond_cap
            if (missing := (len(events), len(imu)) - (settled - self._settled)).any():
                self._lose(missing, "the format cannot hold them")
            self._saved, self._settled = saved, settled
            self._held -= (len(events), len(imu))
            self._held_bytes -= events.nbytes + imu.nbytes
            if file.is_full:
                self.stopped_by, self._ending = "size", True
            self._changed.notify_all()
