"""Reads a source into the ring: opens it, opens it again after a fault, loops a recording, records."""

import logging
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

from evlive.drivers import EvliveError, Packet, Source, SourceError, SourceLostError
from evlive.drivers.opening import is_camera, open_source

from ..messages import State
from ..settings import CameraSettings
from .recording import RecordingSink
from .ring import Arrival, Ring

logger = logging.getLogger(__name__)

_MAX_PACKETS_AHEAD = 64
_FIRST_RETRY_S, _MAX_RETRY_S = 0.25, 5.0
_STEADY_S = 10.0
"""A source that streamed for this long is retried quickly again."""


@dataclass(frozen=True)
class Opened:
    """The source has opened, and its packets follow."""

    source: Source


@dataclass(frozen=True)
class Closed:
    """No more packets come on this clock."""


@dataclass(frozen=True)
class Stopped:
    """The source is not being read, and why."""

    state: State
    error: str | None = None


Notice: TypeAlias = Opened | Closed | Stopped


class SourceReader:
    """A camera, or a recording on a loop, is tried again after any fault, with pauses that double."""

    def __init__(self, camera_id: str, settings: CameraSettings) -> None:
        self.name = settings.source
        self.live = is_camera(self.name)
        # A file is always read ahead to the brim, so its ring is the smaller.
        self.ring: Ring[Notice] = Ring(4_000_000, 4096) if self.live else Ring(1_000_000, 64)
        self._send = self.ring.overwrite if self.live else self.ring.put
        self._settings = settings
        self._source: Source | None = None
        self._last_bug: str | None = None
        self._stopping = threading.Event()
        self.recording = RecordingSink(settings, self._stopping)
        self._thread = threading.Thread(target=self._run, name=f"read {camera_id}", daemon=True)

    def start(self) -> None:
        """Begin to read, on a thread of its own."""
        self._thread.start()

    def stop(self) -> None:
        """Ask the thread to end."""
        self._stopping.set()
        self.ring.close()
        if self.live and self._source:
            # A hung camera would keep the reader waiting, and takes a second to close.
            threading.Thread(target=self._source.close, daemon=True).start()

    def join(self, timeout_s: float) -> bool:
        """Wait for the source to close. False if the thread is still running."""
        if self._thread.is_alive():
            self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def _run(self) -> None:
        retry_s = _FIRST_RETRY_S
        while not self._stopping.is_set():
            began_s = time.monotonic()
            outcome = self._try_to_read()
            if not self.live and self._source:
                self.recording.end()  # one lap is the whole recording
            if outcome.state == "ended" and self._settings.loop and not self.live:
                retry_s = _FIRST_RETRY_S
                continue
            self._send(outcome)
            if outcome.state == "ended" or not (self.live or self._settings.loop):
                break
            retry_s = _FIRST_RETRY_S if time.monotonic() - began_s > _STEADY_S else retry_s
            self._stopping.wait(retry_s)
            retry_s = min(2 * retry_s, _MAX_RETRY_S)
        self.recording.end()

    def _try_to_read(self) -> Stopped:
        try:
            self._read()
            return Stopped("ended")
        except (EvliveError, OSError) as error:
            is_awaited = isinstance(error, SourceLostError) and self.name is not None
            cause = str(error)
        except Exception as error:
            is_awaited, cause = False, f"{type(error).__name__}: {error}"
            if cause != self._last_bug:
                logger.exception("reading %s failed", self.name)
            self._last_bug = cause
        if self._source and (self.live or self._settings.loop):
            return Stopped("lost", cause)
        return Stopped("connecting" if is_awaited else "failed", cause)

    def _read(self) -> None:
        """Open the source, and read it to its end."""
        with open_source(self.name, self._settings.for_source()) as source:
            packets = source if self.live else _once_it_has_events(source)
            if self._source and (before := self._source.sensor) != (now := source.sensor):
                raise SourceError(
                    f"{source.name} came back as another sensor ({now.width}x{now.height}, "
                    f"after {before.width}x{before.height}); restart evlive to use it"
                )
            self._source, self.name = source, source.name
            self.recording.begin(source)
            self._send(Opened(source))
            try:
                for packet in packets:
                    if _has_news(packet):
                        self._send(Arrival(packet, time.monotonic()))
                    self.recording.write(packet)
                    if self._stopping.is_set():
                        break
            finally:
                self._send(Closed())


def _has_news(packet: Packet) -> bool:
    """A mere sign of life need not wake the camera's thread."""
    return bool(len(packet.events) or len(packet.imu) or packet.events_dropped or packet.clock_us is not None)


def _once_it_has_events(source: Source) -> Iterator[Packet]:
    """Read up to a recording's first event, so that one with nothing to play fails as it is opened."""
    packets, ahead = iter(source), []
    for packet in packets:
        ahead.append(packet)
        if len(packet.events) or len(ahead) == _MAX_PACKETS_AHEAD:
            return chain(ahead, packets)
    raise SourceError(f"{source.name} holds no events to play")
