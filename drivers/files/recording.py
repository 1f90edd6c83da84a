"""What all file formats share: the sensor's size, small packets, the IMU's place, and errors."""

import logging
import os
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import SourceError
from ..packets import Events, ImuSamples, Packet
from ..source import MAX_SIDE_PX, Sensor, Source
from .event_words import as_words, keep_on_sensor
from .interleave import NO_IMU, interleave
from .notes import Notes
from .settings import FileSettings

logger = logging.getLogger(__name__)

MAX_HEADER_BYTES = 1 << 24
MAX_BLOCK_BYTES = 1 << 27
"""The most that one packet or compressed block of a file may unpack to: eight million events."""

_PACKET_EVENTS = 1 << 16

_KNOWN_SIZES = [(128, 128), (240, 180), (304, 240), (320, 240), (346, 260), (640, 480), (1280, 720)]
_SIZE_SLACK = 0.93
_EVENTS_TO_TRUST_SIZE = 1_000_000


class FormatError(Exception):
    """What is wrong with a file's content. `Recording` adds the file's name."""


class Recording(Source):
    """A format implements `_open` and `_read_events`, and `_read_imu` if it has an IMU.

    The two readers are cursors of their own, so events and IMU may lie in any order in the file.
    """

    _library_errors: tuple[type[Exception], ...] = ()
    """What this format's libraries raise for a damaged file."""

    def __init__(self, path: Path, settings: FileSettings, chunk_bytes: int) -> None:
        self.name = str(path)
        self._settings = settings
        self._chunk_bytes = chunk_bytes
        self._has_imu = False
        self._notes = Notes()
        self._progress = 0.0
        self._closed = False
        with ExitStack() as self._resources, self._named_errors():
            self._file = self._resources.enter_context(path.open("rb"))
            self._file_bytes = path.stat().st_size
            width, height = self._settle_size(self._open())
            try:
                self.sensor = Sensor(width, height, self._has_imu, self._notes.lens)
            except SourceError as error:
                raise FormatError(error) from None
            self._resources = self._resources.pop_all()
        self.simulated = self._notes.simulated

    @abstractmethod
    def _open(self) -> tuple[int, int] | None:
        """Read the header, and return the width and height if the file states them."""

    @abstractmethod
    def _read_events(self) -> Iterator[Events]:
        """Yield fresh, writable arrays from the start of the file, and keep `_progress` up to date."""

    def _read_imu(self) -> Iterator[ImuSamples]:
        return iter(())

    @property
    def progress(self) -> float:
        return self._progress

    def close(self) -> None:
        self._closed = True
        self._resources.close()

    def __iter__(self) -> Iterator[Packet]:
        packets = self._event_packets()
        if self._has_imu:
            packets = interleave(packets, self._with_named_errors(self._read_imu()))
        try:
            for packet in packets:
                if self._closed:
                    return
                yield packet
            self._progress = 1.0
        except Exception:
            if not self._closed:  # closing, from any thread, just ends the iteration
                raise

    def _event_packets(self) -> Iterator[Packet]:
        for chunk in self._with_named_errors(self._read_events()):
            for start in range(0, len(chunk), _PACKET_EVENTS):
                events = chunk[start : start + _PACKET_EVENTS]
                kept = keep_on_sensor(as_words(events), self.sensor.width, self.sensor.height)
                yield Packet(events[:kept], NO_IMU, events_dropped=len(events) - kept)

    def _with_named_errors(self, chunks: Iterator[NDArray[Any]]) -> Iterator[NDArray[Any]]:
        with self._named_errors():
            yield from chunks

    def _settle_size(self, stated: tuple[int, int] | None) -> tuple[int, int]:
        width, height = self._settings.width, self._settings.height
        if width and height:
            return width, height
        found = stated or self._size_from_events()
        size = width or found[0], height or found[1]
        if not stated:
            message = "%s does not state its size; its events suggest %dx%d (--width and --height set it)"
            logger.warning(message, self.name, *size)
        return size

    def _size_from_events(self) -> tuple[int, int]:
        """The known sensor that the events all but fill, or else their own extent."""
        width = height = seen = 0
        try:
            for events in self._with_named_errors(self._read_events()):
                x, y = events["x"], events["y"]
                possible = (x < MAX_SIDE_PX) & (y < MAX_SIDE_PX)
                if possible.any():
                    width = max(width, int(x[possible].max()) + 1)
                    height = max(height, int(y[possible].max()) + 1)
                seen += len(events)
                if seen >= _EVENTS_TO_TRUST_SIZE and (width, height) in _KNOWN_SIZES:
                    break
        except SourceError:
            if not width:  # otherwise the good part plays first
                raise
        self._progress = 0.0
        if not width:
            raise FormatError(
                f"it states no size and has no event within the limit of {MAX_SIDE_PX} pixels a side"
            )
        for known in _KNOWN_SIZES:
            if _SIZE_SLACK * known[0] <= width <= known[0] and _SIZE_SLACK * known[1] <= height <= known[1]:
                return known
        return width, height

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        reading_errors: tuple[type[Exception], ...] = (OSError, *self._library_errors)
        try:
            yield
        except FormatError as error:
            raise SourceError(f"{self.name}: {error}") from error
        except reading_errors as error:
            reason = str(error).partition("\n")[0] or type(error).__name__
            raise SourceError(f"{self.name}: cut or damaged at {self._progress:.0%}: {reason}") from error

    def _read_at(self, position: int, count: int) -> bytes:
        return os.pread(self._file.fileno(), count, position)


def count_leading(is_good: NDArray[np.bool_]) -> int:
    """How many come before the first that is not good."""
    return len(is_good) if is_good.all() else int(is_good.argmin())
