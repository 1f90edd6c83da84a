"""A recording on disk, which grows by whole blocks and is therefore readable at every moment."""

import itertools
import os
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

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
_Answer = TypeVar("_Answer")


class Totals(NamedTuple):
    """What a file holds after some block, without its footer."""

    size_bytes: int
    index_bytes: int = 0
    events: int = 0
    imu_samples: int = 0


def encoder_for(path: Path) -> type[Encoder]:
    """The format that a name asks for. Raises `SettingsError` if there is none."""
    if path.suffix.lower() not in _ENCODERS:
        raise SettingsError(f"cannot record to {path}: the name must end in {' or '.join(_ENCODERS)}")
    return _ENCODERS[path.suffix.lower()]


class RecordingFile:
    """Touches the disk only in `create`, `append` and `finish`, which raise `OSError`."""

    def __init__(self, path: Path, sensor: Sensor, notes: Notes, max_bytes: int | None) -> None:
        self.path = path
        self.encoder = encoder_for(path)(sensor, notes)
        self.is_full = False
        self.beyond_cap = (0, 0)
        """The events and IMU samples that the size cap left out."""
        self._max_bytes = float("inf") if max_bytes is None else max_bytes
        self._descriptor: int | None = None
        self._busy_since_s: float | None = None
        self._index = bytearray()
        self._footer_bytes = 0
        self._history = deque([Totals(len(self.encoder.header()))], _BLOCKS_TO_GIVE_UP)
        if not self._fits(self.totals):
            raise SettingsError(f"a size cap of {max_bytes} bytes leaves no room for the file's header")

    @property
    def busy_s(self) -> float:
        """How long the disk has kept it waiting, just now."""
        since_s = self._busy_since_s
        return 0.0 if since_s is None else time.monotonic() - since_s

    @property
    def totals(self) -> Totals:
        """What has reached the file so far."""
        return self._history[-1]

    @property
    def size_bytes(self) -> int:
        """The file's length, with its footer once it is finished."""
        return self.totals.size_bytes + self._footer_bytes

    def create(self, next_free_name: bool) -> None:
        """Never overwrites. With `next_free_name`, `a.raw` may become `a-2.raw`, `a-3.raw` and so on."""
        wanted, numbers = self.path, itertools.count(2)
        while next_free_name and self._on_disk(os.path.lexists, self.path):
            self.path = wanted.with_stem(f"{wanted.stem}-{next(numbers)}")
        self._descriptor = self._on_disk(os.open, self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        try:
            self._write(0, self.encoder.header())
        except OSError:
            self._close()
            self.path.unlink()
            raise

    def append(self, events: Events, imu: ImuSamples) -> None:
        """Write as much as the size cap allows. After an `OSError`, `totals` still tell what is saved."""
        if not len(events) + len(imu):
            return
        if not self.is_full and len(events) <= _BLOCK_EVENTS and self._append_block(events, imu):
            return
        if self.is_full or len(events) < 2:
            self.is_full = True
            self.beyond_cap = (self.beyond_cap[0] + len(events), self.beyond_cap[1] + len(imu))
            return
        half = len(events) // 2
        imu_half = imu["t"].searchsorted(events["t"][half])
        self.append(events[:half], imu[:imu_half])
        self.append(events[half:], imu[imu_half:])

    def finish(self) -> None:
        """Write the index and close. On a full disk the last blocks make room for it, and then it raises."""
        if self._descriptor is None:
            return
        try:
            self._write_footer()
        except OSError:
            while len(self._history) > 1:
                self._history.pop()
                with suppress(OSError):
                    self._write_footer()
                    break
            raise
        finally:
            self._close()

    def _write_footer(self) -> None:
        footer = self.encoder.footer(bytes(self._index[: self.totals.index_bytes]))
        self._on_disk(os.ftruncate, self._descriptor, self.totals.size_bytes)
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
        return True

    def _fits(self, totals: Totals) -> bool:
        return totals.size_bytes + self.encoder.max_footer_bytes(totals.index_bytes) <= self._max_bytes

    def _write(self, position: int, data: bytes) -> None:
        written = 0
        while written < len(data):
            written += self._on_disk(os.pwrite, self._descriptor, data[written:], position + written)

    def _close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        self._on_disk(os.close, descriptor)

    def _on_disk(self, call: Callable[..., _Answer], *arguments: object) -> _Answer:
        self._busy_since_s = time.monotonic()
        try:
            return call(*arguments)
        finally:
            self._busy_since_s = None
