"""Reads a source into the ring: opens it, opens a lost camera again, loops a recording, records."""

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
from .recording import Recording
from .ring import Arrival, Ring

logger = logging.getLogger(__name__)

_MAX_PACKETS_AHEAD = 64
_FIRST_RETRY_S, _MAX_RETRY_S = 0.25, 5.0
_STEADY_S = 10.0
"""A camera that streamed for this long is retried quickly again."""


@dataclass(frozen=True)
class Opened:
    source: Source


@dataclass(frozen=True)
class Closed:
    """No more packets come on this clock."""


@dataclass(frozen=True)
class Stopped:
    state: State
    error: str | None = None


Notice: TypeAlias = Opened | Closed | Stopped


class SourceReader:
    def __init__(self, camera_id: str, settings: CameraSettings) -> None:
        self.name = settings.source
        self.live = is_camera(self.name)
        # A file is always read ahead to the brim, so its ring is the smaller.
        self.ring: Ring[Notice] = Ring(4_000_000, 4096) if self.live else Ring(1_000_000, 64)
        self._send = self.ring.overwrite if self.live else self.ring.put
        self._settings = settings
        self.recording = Recording(settings)
        self._source: Source | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"read {camera_id}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self.ring.close()
        if self.live and self._source:
            # A hung camera would keep the reader waiting, and takes a second to close.
            threading.Thread(target=self._source.close, daemon=True).start()

    def join(self, timeout_s: float) -> bool:
        """Wait for the source and the recording to close. False if the thread is still running."""
        if self._thread.is_alive():
            self._thread.join(timeout_s)
        self.recording.close()
        return not self._thread.is_alive()

    def _run(self) -> None:
        try:
            read = self._read_camera if self.live else self._read_recording
            read()
            outcome = Stopped("ended")
        except (EvliveError, OSError) as error:
            outcome = Stopped("failed", str(error))
        except Exception as error:
            logger.exception("reading %s failed", self.name)
            outcome = Stopped("failed", f"{type(error).__name__}: {error}")
        self.recording.close()
        self._send(outcome)

    def _read_recording(self) -> None:
        while self._read_once() and self._settings.loop and not self._stopping.is_set():
            self.recording.close()  # one lap is the whole recording

    def _read_camera(self) -> None:
        retry_s = _FIRST_RETRY_S
        while not self._stopping.is_set():
            began_s = time.monotonic()
            try:
                self._read_once()
                return
            except SourceError as error:
                # A camera on its way back may fail in any way, such as before udev has granted access.
                returning = self._source is not None
                if not returning and not (isinstance(error, SourceLostError) and self.name):
                    raise
                self._send(Stopped("lost" if returning else "connecting", str(error)))
            steady = time.monotonic() - began_s > _STEADY_S
            retry_s = _FIRST_RETRY_S if steady else retry_s
            self._stopping.wait(retry_s)
            retry_s = min(2 * retry_s, _MAX_RETRY_S)

    def _read_once(self) -> bool:
        """Open the source and read it to its end. True if it held any event."""
        had_events = False
        with open_source(self.name, self._settings.for_source()) as source:
            packets = source if self.live else _once_it_has_events(source)
            is_new_lap = self._source is not None and not self.live
            if self._source and source.sensor != self._source.sensor:
                raise SourceError(f"{source.name} came back as another sensor; restart evlive to use it")
            self._source, self.name = source, source.name
            self.recording.begin(source)
            if not is_new_lap:
                self._send(Opened(source))
            try:
                for packet in packets:
                    if self._stopping.is_set():
                        break
                    had_events = had_events or len(packet.events) > 0
                    if _has_news(packet):
                        self._send(Arrival(packet, time.monotonic()))
                    self.recording.write(packet)
            finally:
                self._send(Closed())
        return had_events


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
