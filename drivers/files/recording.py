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

from ..compiled import kernel
from ..errors import SourceError
from ..packets import Events, ImuSamples, Packet
from ..source import MAX_SIDE_PX, Sensor, Source
from .interleave import NO_IMU, interleave
from .notes import Notes
from .settings import FileSettings

logger = logging.getLogger(__name__)

MAX_HEADER_BYTES = 1 << 24
MAX_BLOCK_BYTES = 1 << 27
"""The most that one packet or compressed block of a file may unpack to: eight million events."""
OFF_SENSOR = 0xFFFF
"""A coordinate that gets its event dropped and counted."""
ADDRESS_BITS = (1 << 33) - 1
"""The bits of an event's second word that are not padding."""

_PACKET_EVENTS = 1 << 16
_SECTOR_BYTES = 512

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
                kept = _keep_on_sensor(as_words(events), self.sensor.width, self.sensor.height)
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

    def _read_header_lines(self, prefix: bytes, last: bytes) -> tuple[list[str], int]:
        """The text of the leading lines that start with `prefix`, and where the data starts."""
        lines, position = [], 0
        while (line := self._file.readline(MAX_HEADER_BYTES)).startswith(prefix):
            if b"\0" in line[:4]:  # a first word that happens to start like a comment
                break
            if (position := position + len(line)) >= MAX_HEADER_BYTES:
                raise FormatError(f"its header is over the limit of {MAX_HEADER_BYTES >> 20} MiB")
            if not line.endswith(b"\n"):
                raise FormatError(f"cut inside its header, at byte {position}")
            lines.append(line[len(prefix) :].decode(errors="replace").strip())
            if line.rstrip() == last:
                break
        return lines, position

    def _read_words(self, position: int, dtype: str) -> Iterator[tuple[int, NDArray[Any]]]:
        """Yield the rest of the file as whole words, each chunk with its position.

        All zeros and all ones are valid words, but a sector of them is what a failing disk or card leaves.
        """
        word_bytes = np.dtype(dtype).itemsize
        step = max(self._chunk_bytes // word_bytes, 1) * word_bytes
        while data := self._read_at(position, step + _SECTOR_BYTES):
            blank = _find_blank_sector(data)
            count = min(len(data), step, step if blank < 0 else blank + word_bytes - 1) // word_bytes
            if not count:
                problem = "cut inside a word" if blank < 0 else "damaged: a blank stretch starts"
                raise FormatError(f"{problem} at byte {position}")
            yield position, np.frombuffer(data, dtype, count)
            position += count * word_bytes


def _find_blank_sector(data: bytes) -> int:
    if not _may_be_blank(np.frombuffer(data, np.int64, len(data) // 8)):
        return -1
    starts = [data.find(fill * _SECTOR_BYTES) for fill in (b"\0", b"\xff")]
    return min((start for start in starts if start >= 0), default=-1)


@kernel
def _may_be_blank(words: NDArray[np.int64]) -> bool:
    """Looks at two words of every sector."""
    found = False
    for index in range(0, len(words), _SECTOR_BYTES // 16):
        found |= -1 <= words[index] <= 0
    return found


def as_words(events: Events) -> NDArray[np.int64]:
    """Two words for each event: its time, then x | y << 16 | p << 32. Kernels are fastest on these."""
    return events.view(np.int64)


class ClockUnwrapper:
    """Extends a 32-bit microsecond counter, which overflows every 71.6 minutes."""

    def __init__(self) -> None:
        self._latest_us: int | None = None

    def __call__(self, counts: NDArray[Any]) -> NDArray[np.int64]:
        counts = counts.astype(np.int64)
        start_us = int(counts[0]) if self._latest_us is None else self._latest_us
        steps = np.diff(counts, prepend=start_us % (1 << 32))
        steps[steps < -(3 << 30)] += 1 << 32
        steps[steps > (1 << 32) - 1_000_000] -= 1 << 32  # a late event from just before the overflow
        t_us: NDArray[np.int64] = start_us + steps.cumsum()
        self._latest_us = int(t_us[-1])
        return t_us


@kernel
def _keep_on_sensor(words: NDArray[np.int64], width: int, height: int) -> int:
    """Move the events that lie on the sensor to the front, and count them."""
    count = len(words) // 2
    margins = 0
    for index in range(len(words)):  # over every word, with the times masked out, so that it vectorises
        address = words[index] & -(index & 1)
        margins |= (width - 1 - (address & 0xFFFF)) | (height - 1 - (address >> 16 & 0xFFFF))
    if margins >= 0:
        return count
    kept = 0
    for index in range(count):
        address = words[2 * index + 1]
        words[2 * kept], words[2 * kept + 1] = words[2 * index], address
        kept += (address & 0xFFFF < width) & (address >> 16 & 0xFFFF < height)
    return kept
