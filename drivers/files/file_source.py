"""What all file formats share: the sensor's size, small packets, the IMU's place, and errors."""

import os
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from typing_extensions import override

from ..errors import SourceError
from ..lens import Lens
from ..packets import Events, ImuSamples, Packet, make_events
from ..source import Sensor, Source
from .calibration import CalibratedCamera
from .errors import FormatError
from .event_words import as_words, keep_on_sensor
from .interleave import NO_IMU, interleave
from .notes import Notes
from .settings import FileSettings
from .sizes import KNOWN_SIZES, Size, size_from_events

_Chunk = TypeVar("_Chunk")

_PACKET_EVENTS = 1 << 16

_EVENTS_TO_JUDGE_DROPS = 1_000_000


class FileSource(Source):
    """A format implements `_open` and `_read_events`, and `_read_imu` if it has an IMU.

    The two readers are cursors of their own, so events and IMU may lie in any order in the file.
    """

    _library_errors: tuple[type[Exception], ...] = ()
    """What this format's libraries raise for a damaged file."""
    _usual_sizes: Sequence[Size] = ()
    """If no size is stated, the first that holds the events is taken."""
    _rows_from_bottom = False
    _calibration: tuple[CalibratedCamera, str] | None = None
    """A lens that came with the file, and where it was."""

    def __init__(self, path: Path, settings: FileSettings, chunk_bytes: int) -> None:
        self.name = str(path)
        self.grounds: dict[str, str] = {}
        self.warnings: list[str] = []
        """The grounds that the user should check."""
        self.companions: list[Path] = []
        """The other files that were read."""
        self._settings = settings
        self._chunk_bytes = chunk_bytes
        self._has_imu = False
        self._notes = Notes()
        self._progress = 0.0
        self._closed = False
        with ExitStack() as self._resources, self._named_errors():
            if not path.is_dir():
                self._file = self._resources.enter_context(path.open("rb"))
                self._file_bytes = path.stat().st_size
            size = self._settle_size(self._open())
            try:
                self.sensor = Sensor(*size, self._has_imu, self._settle_lens(size))
            except SourceError as error:
                raise FormatError(error) from None
            self._resources = self._resources.pop_all()
        if self._has_imu:
            self.grounds.setdefault("imu", "the file holds it")
        self.simulated = self._notes.simulated
        self._progress = 0.0

    @abstractmethod
    def _open(self) -> Size | None:
        """Read the header, and return the width and height if the file states them."""

    @abstractmethod
    def _read_events(self) -> Iterator[Events | int]:
        """Yield fresh, writable arrays from the start of the file, and keep `_progress` up to date.

        A number counts records that cannot be delivered, such as events from before the first time.
        """

    def _read_imu(self) -> Iterator[ImuSamples]:
        return iter(())

    @property
    @override
    def progress(self) -> float:
        return self._progress

    @override
    def close(self) -> None:
        self._closed = True
        self._resources.close()

    def __iter__(self) -> Iterator[Packet]:
        """Each pass starts from the beginning."""
        if self._closed:
            raise SourceError(f"{self.name} is closed; open it again to read it again")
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
        width, height = self.sensor.width, self.sensor.height
        seen = outside = 0
        for chunk in self._with_named_errors(self._read_events()):
            if isinstance(chunk, int):
                if chunk:
                    yield Packet(make_events(), NO_IMU, events_dropped=chunk)
                continue
            for start in range(0, len(chunk), _PACKET_EVENTS):
                events = chunk[start : start + _PACKET_EVENTS]
                kept = events[: keep_on_sensor(as_words(events), width, height)]
                if self._rows_from_bottom:
                    kept["y"] = height - 1 - kept["y"]
                seen, outside = seen + len(events), outside + len(events) - len(kept)
                yield Packet(kept, NO_IMU, events_dropped=len(events) - len(kept))
                if seen >= _EVENTS_TO_JUDGE_DROPS:
                    self._check_most_are_kept(seen, outside)
        self._check_most_are_kept(seen, outside)

    def _check_most_are_kept(self, seen: int, outside: int) -> None:
        if outside * 2 > seen:
            raise SourceError(
                f"{self.name}: {outside / seen:.0%} of its events were dropped, being outside a "
                f"{self.sensor.width}x{self.sensor.height} sensor; check --width, --height and --columns "
                "(the setting roi takes a part of the sensor)"
            )

    def _with_named_errors(self, chunks: Iterator[_Chunk]) -> Iterator[_Chunk]:
        with self._named_errors():
            yield from chunks

    def _note(self, topic: str, grounds: str, *, warn: bool = False) -> None:
        """Keep the grounds for one finding. `warn`: it is a guess, or something is left unused."""
        self.grounds[topic] = grounds = grounds.encode(errors="backslashreplace").decode()  # for file names
        if warn:
            self.warnings.append(grounds)

    def _settle_size(self, stated: Size | None) -> Size:
        width, height = self._settings.width, self._settings.height
        if width and height:
            self._note("size", "--width and --height")
            return width, height
        if stated:
            self.grounds.setdefault("size", "the file states it")
        elif self._calibration and self._calibration[0].size:
            stated = self._calibration[0].size[0], self._calibration[0].size[1]
            self._note("size", self._calibration[1])
        found = stated or size_from_events(self._with_named_errors(self._read_events()), self._usual_sizes)
        size = width or found[0], height or found[1]
        if not stated and found in self._usual_sizes:
            self._note("size", "it is usual for such a file, and holds the events")
        elif not stated:
            guess = f"its events suggest {size[0]}x{size[1]} (--width and --height set it)"
            if size[::-1] in KNOWN_SIZES and size not in KNOWN_SIZES:
                guess += (
                    f". That is a known sensor, {size[1]}x{size[0]}, transposed: if x and y are swapped, "
                    "give their order, as in --columns t,y,x,p"
                )
            self._note("size", f"it does not state its size; {guess}", warn=True)
        return size

    def _settle_lens(self, size: Size) -> Lens | None:
        if self._calibration:
            camera, origin = self._calibration
            try:
                lens = camera.lens(*size)
            except ValueError as error:
                self._note("lens", f"{origin} is not used: it {error}", warn=True)
            else:
                self._note("lens", origin)
                return lens
        if self._notes.lens:
            self._note("lens", "the file holds it")
        return self._notes.lens

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        reading_errors: tuple[type[Exception], ...] = (OSError, *self._library_errors)
        try:
            yield
        except SourceError:
            raise
        except FormatError as error:
            raise SourceError(f"{self.name}: {error}") from error
        except reading_errors as error:
            reason = str(error).partition("\n")[0] or type(error).__name__
            raise SourceError(f"{self.name}: cut or damaged at {self._progress:.0%}: {reason}") from error

    def _read_at(self, position: int, count: int) -> bytes:
        return os.pread(self._file.fileno(), count, position)


def choose_stream(streams: Iterable[str], wanted: str | None) -> str:
    """The only stream, or the one that `wanted` is or is a part of, as `left` is of `davis/left/events`.

    Raises:
        FormatError: That leaves none or several. The message lists them.
    """
    chosen = streams = list(streams)
    if wanted in streams:
        return str(wanted)
    if wanted is not None:
        for edge in ("[/ ()]", r"[\W_]"):  # a whole part of a path, or else a word of one
            part = re.compile(rf"(^|{edge}){re.escape(wanted.strip('/'))}($|{edge})")
            if chosen := list(filter(part.search, streams)):
                break
    if len(chosen) != 1:
        raise FormatError(f"choose its events with --stream: {', '.join(streams[:16])}")
    return chosen[0]


def count_leading(is_good: NDArray[np.bool_]) -> int:
    """How many come before the first that is not good."""
    return len(is_good) if is_good.all() else int(is_good.argmin())
