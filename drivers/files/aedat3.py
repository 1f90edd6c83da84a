"""AEDAT 3.1, as cAER wrote it and DVS128 Gesture is stored: a text header, then packets of one type each."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..imu.inivation import imu_from_device
from ..packets import Events, ImuSamples, make_events
from .aedat2 import chip_size
from .errors import FormatError
from .file_source import choose_stream
from .limits import MAX_BLOCK_BYTES
from .sizes import Size
from .word_stream import WordSource

_PACKET_HEADER = struct.Struct("<hhiiiiii")
"""Type, source, bytes an event, the time's offset in it, overflows of the time, and three counts."""
_POLARITY_TYPE, _IMU_TYPE = 1, 3
POLARITY_RECORD = np.dtype([("data", "<u4"), ("t", "<i4")])
_IMU_RECORD = np.dtype(
    [("data", "<u4"), ("t", "<i4"), ("accel", "<f4", 3), ("gyro", "<f4", 3), ("heat", "<f4")]
)
_RECORDS = {_POLARITY_TYPE: POLARITY_RECORD, _IMU_TYPE: _IMU_RECORD}
_IMU_SEARCH_BYTES = 1 << 22


class Aedat3Source(WordSource):
    """The polarity and IMU packets of one of the header's sources."""

    format = "aedat3"

    def _open(self) -> Size | None:
        lines, self._data_start = self._read_header_lines(b"#", b"#!END-HEADER")
        if lines[-1] != "!END-HEADER":
            raise FormatError(f"cut or damaged inside its header, at byte {self._data_start}")
        header = "\n".join(lines)
        if (encoding := re.search(r"^Format: *(.*)", header, re.MULTILINE)) and encoding[1] != "RAW":
            raise FormatError(
                f"its packets are compressed ({encoding[1][:40]}); convert it to AEDAT4 with DV"
            )
        chips = dict(re.findall(r"^Source (\d{1,5}): *(.*)", header, re.MULTILINE))
        self._source, chip = None, next(iter(chips.values()), "")
        if len(chips) > 1 or self._settings.stream:
            stream = choose_stream(
                [f"{number} ({name})" for number, name in chips.items()], self._settings.stream
            )
            self._source, chip = int(number := stream.split()[0]), chips[number]
            self._note("stream", stream)
        with suppress(FormatError):  # reported when the events get there
            self._has_imu = any(len(t_us) for _, _, t_us in self._read_records(_IMU_TYPE, _IMU_SEARCH_BYTES))
        if size := chip_size(chip):
            self._note("size", f"its chip, {chip}")
        return size

    def _read_packets(self, wanted: int, end: int) -> Iterator[tuple[int, int, bytes]]:
        """Yield the position, the overflows and the records of each packet of one type."""
        position = self._data_start
        while position < min(end, self._file_bytes):
            if len(header := self._read_at(position, _PACKET_HEADER.size)) < _PACKET_HEADER.size:
                raise FormatError(f"cut at byte {position}")
            kind, source, record_bytes, _, overflows, capacity, count, valid = _PACKET_HEADER.unpack(header)
            if (
                min(kind, overflows, record_bytes - 1) < 0
                or not 0 <= valid <= count <= capacity <= MAX_BLOCK_BYTES // record_bytes
                or (kind in _RECORDS and record_bytes != _RECORDS[kind].itemsize)
            ):
                raise FormatError(f"damaged at byte {position}: no packet starts there")
            start = position + _PACKET_HEADER.size
            if kind == wanted and self._source in (None, source):
                data = self._read_at(start, count * record_bytes)
                yield position, overflows, data[: len(data) // record_bytes * record_bytes]
            if start + capacity * record_bytes > self._file_bytes:
                raise FormatError(f"cut inside the packet at byte {position}")
            position = start + capacity * record_bytes

    def _read_records(self, wanted: int, end: int) -> Iterator[tuple[int, NDArray[Any], NDArray[np.int64]]]:
        """Yield a position, valid records and their times. Packets are small, so several are joined."""
        data, position, overflows = bytearray(), self._data_start, 0

        def flush() -> tuple[int, NDArray[Any], NDArray[np.int64]]:
            records = np.frombuffer(bytes(data), _RECORDS[wanted])
            data.clear()
            if not (is_valid := records["data"] & 1 == 1).all():
                records = records[is_valid]
            return position, records, records["t"].astype(np.int64) + (overflows << 31)

        try:
            for next_position, next_overflows, packet in self._read_packets(wanted, end):
                if next_overflows != overflows or next_position - position >= self._chunk_bytes:
                    yield flush()
                    position, overflows = next_position, next_overflows
                data += packet
        except FormatError:
            yield flush()
            raise
        yield flush()

    def _read_events(self) -> Iterator[Events]:
        for position, records, t_us in self._read_records(_POLARITY_TYPE, self._file_bytes):
            self._progress = position / self._file_bytes
            yield polarity_events(records, t_us)

    def _read_imu(self) -> Iterator[ImuSamples]:
        for _, records, t_us in self._read_records(_IMU_TYPE, self._file_bytes):
            yield imu_from_device(t_us, records["gyro"], records["accel"])


def polarity_events(records: NDArray[Any], t_us: NDArray[np.int64]) -> Events:
    """Events from libcaer's `POLARITY_RECORD`s, whose rows count from the top."""
    data = records["data"]
    return make_events(t_us, data >> 17, data >> 2 & 0x7FFF, data >> 1 & 1)
