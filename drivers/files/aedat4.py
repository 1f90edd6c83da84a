"""iniVation AEDAT4: a header that lists the streams, their compressed packets, then an index."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import lz4.frame
import numpy as np
import zstandard
from numpy.typing import NDArray

from ..imu.inivation import imu_from_device
from ..packets import EVENT_DTYPE, Events, Floats, ImuSamples
from .event_words import clear_padding
from .flatbuffers import Table
from .notes import NOTES_KEY, Notes
from .recording import MAX_BLOCK_BYTES, MAX_HEADER_BYTES, FormatError, NoEventsError, Recording, choose_stream

MAGIC = b"#!AER-DAT4.0\r\n"
PACKET_HEADER = struct.Struct("<iI")
"""The stream's number and the packet's size."""
NO_INDEX = -1
_MAX_CHECKED_INDEX_BYTES = 4 << 20  # it is unpacked whole

_IMU_READINGS = ("temperature", "accel_x", "accel_y", "accel_z", "gyro_x", "gyro_y", "gyro_z")
IMU_TABLE = np.dtype([("t", "<i8"), *((name, "<f4") for name in _IMU_READINGS)], align=True)
_DECODING_ERRORS = (struct.error, RuntimeError, zstandard.ZstdError)


def _unpack_lz4(packed: bytes, limit: int) -> bytes:
    unpacked: bytes = lz4.frame.LZ4FrameDecompressor().decompress(packed, max_length=limit)
    return unpacked


def _unpack_zstd(packed: bytes, limit: int) -> bytes:
    return zstandard.ZstdDecompressor().stream_reader(packed).read(limit)


# By the header's number: none, LZ4, LZ4 high, ZSTD, ZSTD high. Each gives at most `limit` bytes.
_UNPACKERS: dict[int, Callable[[bytes, int], bytes]] = {
    0: lambda packed, limit: packed[:limit],
    1: _unpack_lz4,
    2: _unpack_lz4,
    3: _unpack_zstd,
    4: _unpack_zstd,
}


@dataclass(frozen=True)
class _Stream:
    number: int
    attributes: dict[str | None, str]

    @property
    def kind(self) -> str:
        return self.attributes.get("typeIdentifier", "")

    @property
    def camera(self) -> str:
        return self.attributes.get("source", "")


class Aedat4Recording(Recording):
    format = "aedat4"
    _library_errors = (*_DECODING_ERRORS, ElementTree.ParseError, ValueError, LookupError)

    def _open(self) -> tuple[int, int] | None:
        streams = self._read_header()
        self._stream_numbers = {stream.number for stream in streams}
        cameras = [stream for stream in streams if stream.kind == "EVTS"]
        self._events = self._choose(cameras)
        imus = [stream for stream in streams if stream.kind == "IMUS"]
        own_imus = [imu for imu in imus if imu.camera == self._events.camera or len(cameras) == 1]
        if own_imus:
            self._imu = own_imus[0]
            try:  # writers declare the stream even if the IMU is off
                self._has_imu = next(self._read_imu(), None) is not None
            except FormatError as error:  # only the IMU's reader would ever meet damage in its own packet
                self._has_imu = isinstance(error.__cause__, _DECODING_ERRORS)
        attributes = self._events.attributes
        self._notes = Notes.model_validate_json(attributes.get(NOTES_KEY, "{}"))
        return (int(attributes["sizeX"]), int(attributes["sizeY"])) if "sizeX" in attributes else None

    def _read_header(self) -> list[_Stream]:
        header_bytes = int.from_bytes(self._read_at(len(MAGIC), 4), "little")
        if header_bytes > MAX_HEADER_BYTES:
            raise FormatError(
                f"its header claims {header_bytes} bytes; the limit is {MAX_HEADER_BYTES >> 20} MiB"
            )
        self._data_start = len(MAGIC) + 4 + header_bytes
        if self._data_start > self._file_bytes:
            raise FormatError(f"cut inside its header, at byte {self._file_bytes}")
        header = Table(memoryview(self._read_at(len(MAGIC) + 4, header_bytes)))
        compression, self._index_start = header.scalar(0, "<i"), header.scalar(1, "<q", NO_INDEX)
        if compression not in _UNPACKERS:
            raise FormatError(f"its compression, number {compression}, is not LZ4, ZSTD or none")
        self._unpack = _UNPACKERS[compression]
        nodes = ElementTree.fromstring(bytes(header.vector(2, 1))).iterfind("node[@name='outInfo']/node")
        return [
            _Stream(
                int(node.attrib["name"]), {item.get("key"): item.text or "" for item in node.iter("attr")}
            )
            for node in nodes
        ]

    def _choose(self, cameras: list[_Stream]) -> _Stream:
        if not cameras:
            raise NoEventsError("it has no event stream")
        named = {f"{stream.number} ({stream.camera})": stream for stream in cameras}
        self._note("stream", name := choose_stream(named, self._settings.stream))
        return named[name]

    def _read_events(self) -> Iterator[Events]:
        for position, packet in self._read_packets(self._events):
            self._progress = position / self._file_bytes
            with _located(position):
                records = packet.vector(0, EVENT_DTYPE.itemsize)
            stored = np.frombuffer(records, EVENT_DTYPE)  # the very layout of our own events
            step = max(self._chunk_bytes // EVENT_DTYPE.itemsize, 1)
            for start in range(0, len(stored), step):
                yield clear_padding(stored[start : start + step])
        self._check_index()

    def _check_index(self) -> None:
        """Playing needs no index, but the vendor's readers refuse a file that has lost part of its own."""
        packed_bytes = self._file_bytes - self._index_start
        if packed_bytes > _MAX_CHECKED_INDEX_BYTES:
            return
        try:
            self._unpack_packet(self._read_at(self._index_start, packed_bytes), "FTAB", self._index_start)
        except _DECODING_ERRORS as error:
            raise FormatError(
                f"cut or damaged in its index at byte {self._index_start}; no event is missing"
            ) from error

    def _read_imu(self) -> Iterator[ImuSamples]:
        for position, packet in self._read_packets(self._imu):
            with _located(position):
                samples = packet.tables(0, IMU_TABLE)
            if len(samples):
                yield imu_from_device(samples["t"], *imu_vectors(samples))

    def _read_packets(self, stream: _Stream) -> Iterator[tuple[int, Table]]:
        position = self._data_start
        while position != self._index_start:
            header = self._read_at(position, PACKET_HEADER.size)
            if not header and self._index_start == NO_INDEX:
                raise FormatError(
                    f"cut at byte {position}: its recorder was stopped before it could close it"
                )
            if len(header) < PACKET_HEADER.size:
                raise FormatError(f"cut at byte {position}")
            number, packed_bytes = PACKET_HEADER.unpack(header)
            if number not in self._stream_numbers or not packed_bytes:
                raise FormatError(f"damaged at byte {position}: no packet starts there")
            _check_size(packed_bytes, position)
            start = position + PACKET_HEADER.size
            if start + packed_bytes > self._file_bytes:
                raise FormatError(f"cut inside the packet at byte {position}")
            if number == stream.number:
                with _located(position):
                    packet = self._unpack_packet(self._read_at(start, packed_bytes), stream.kind, position)
                yield position, packet
            position = start + packed_bytes

    def _unpack_packet(self, packed: bytes, kind: str, position: int) -> Table:
        size, _, identifier = struct.unpack("<II4s", self._unpack(packed, 12))
        _check_size(size, position)
        data = memoryview(self._unpack(packed, 4 + size + 1))[4:]  # asking for more reaches the checksum
        if len(data) != size or identifier != kind.encode():
            raise struct.error("the packet is not what its header says")
        return Table(data)


def imu_vectors(samples: NDArray[Any]) -> tuple[Floats, Floats]:
    """Views of the gyro and the accelerometer in an array of `IMU_TABLE`."""
    values = samples.view("<f4").reshape(len(samples), -1)
    return values[:, 6:9], values[:, 3:6]


def _check_size(size: int, position: int) -> None:
    if size > MAX_BLOCK_BYTES:
        limit = f"the limit is {MAX_BLOCK_BYTES >> 20} MiB"
        raise FormatError(
            f"the packet at byte {position} is damaged or too large: it claims {size} bytes; {limit}"
        )


@contextmanager
def _located(position: int) -> Iterator[None]:
    try:
        yield
    except _DECODING_ERRORS as error:
        raise FormatError(f"damaged in the packet at byte {position}") from error
