"""A recording on disk, which grows by whole blocks and is therefore readable at every moment."""

import os
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import SettingsError
from ..files.notes import Notes
from ..packets import Events, ImuSamples
from ..source import Sensor
from .aedat4 import Aedat4Encoder
from .encoder import Encoder
from .raw import RawEncoder

_ENCODERS: dict[str, type[Encoder]] = {".aedat4": Aedat4Encoder, ".raw": RawEncoder}

_BLOCK_EVENTS = 1 << 16
_BLOCKS_TO_GIVE_UP = 1024


class Totals(NamedTuple):
    size_bytes: int
    index_bytes: int = 0
    events: int = 0
    imu_samples: int = 0


def check_new_recording(path: Path) -> None:
    """Refuse a path that cannot become a recording, before any camera is opened."""
    if path.suffix.lower() not in _ENCODERS:
        raise SettingsError(f"cannot record to {path}: the name must end in {' or '.join(_ENCODERS)}")
    if os.path.lexists(path):
        raise SettingsError(f"{path} exists, and a recording never overwrites a file; choose another name")


class RecordingFile:
    def __init__(self, path: Path, sensor: Sensor, notes: Notes, max_bytes: int | None) -> None:
        check_new_recording(path)
        self.encoder = _ENCODERS[path.suffix.lower()](sensor, notes)
        self.is_full = False
        self.unstorable_events = 0
        """Events whose times the format cannot hold."""
        self._max_bytes = float("inf") if max_bytes is None else max_bytes
        self._index = bytearray()
        self._footer_bytes = 0
        header = self.encoder.header()
        self._history = deque([Totals(len(header))], _BLOCKS_TO_GIVE_UP)
        if not self._fits(self.totals):
            raise SettingsError(f"a size cap of {max_bytes} bytes leaves no room for the file's header")
        try:
            self._file = path.open("xb", buffering=0)
            try:
                self._write(0, header)
            except OSError:
                self._file.close()
                path.unlink()
                raise
        except OSError as error:
            raise SettingsError(f"cannot record to {path}: {error.strerror}") from error

    @property
    def totals(self) -> Totals:
        return self._history[-1]

    @property
    def size_bytes(self) -> int:
        return self.totals.size_bytes + self._footer_bytes

    def append(self, events: Events, imu: ImuSamples) -> None:
        """Write as much as the size cap allows. After an `OSError`, `totals` still tell what is saved."""
        if self.is_full or not len(events) + len(imu):
            return
        if len(events) <= _BLOCK_EVENTS and self._append_block(events, imu):
            return
        if len(events) < 2:
            self.is_full = True
            return
        half = len(events) // 2
        imu_half = imu["t"].searchsorted(events["t"][half])
        self.append(events[:half], imu[:imu_half])
        self.append(events[half:], imu[imu_half:])

    def finish(self) -> None:
        """Write the index and close. On a full disk the last blocks make room for it, and then it raises."""
        with self._file:
            try:
                self._write_footer()
            except OSError:
                while len(self._history) > 1:
                    self._history.pop()
                    with suppress(OSError):
                        self._write_footer()
                        break
                raise

    def _write_footer(self) -> None:
        footer = self.encoder.footer(bytes(self._index[: self.totals.index_bytes]))
        self._file.truncate(self.totals.size_bytes)
        self._write(self.totals.size_bytes, footer)
        self._write(0, self.encoder.header(index_start=self.totals.size_bytes))
        self._footer_bytes = len(footer)

    def _append_block(self, events: Events, imu: ImuSamples) -> bool:
        before = self.totals
        block = self.encoder.encode(events, imu, before.size_bytes)
        after = Totals(
            before.size_bytes + len(block.data),
            before.index_bytes + len(block.index_entries),
            before.events + block.events,
            before.imu_samples + block.imu_samples,
        )
        if not self._fits(after):
            return False
        if not before.events:
            self._write(0, self.encoder.header())
        self._write(before.size_bytes, block.data)
        self._index += block.index_entries
        self._history.append(after)
        self.unstorable_events += len(events) - block.events
        return True

    def _fits(self, totals: Totals) -> bool:
        return totals.size_bytes + self.encoder.max_footer_bytes(totals.index_bytes) <= self._max_bytes

    def _write(self, position: int, data: bytes) -> None:
        written = 0
        while written < len(data):
            written += os.pwrite(self._file.fileno(), data[written:], position + written)
