"""AEDAT4's header and packets, which are the same in a file and in a DV server's stream. It does no I/O."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import lz4.frame
import numpy as np
import zstandard
from numpy.typing import NDArray

from ..packets import EVENT_DTYPE, Events, Floats
from .errors import FormatError
from .flatbuffers import Table, pack_tables
from .limits import MAX_BLOCK_BYTES, MAX_HEADER_BYTES

MAGIC = b"#!AER-DAT4.0\r\n"
"""Starts a file, but not a server's stream."""
HEADER_SIZE_BYTES = 4
PACKET_HEADER = struct.Struct("<iI")
"""The stream's number and the packet's size."""
NO_INDEX = -1
DECODING_ERRORS = (struct.error, RuntimeError, zstandard.ZstdError)
"""What a damaged packet raises."""
HEADER_ERRORS = (*DECODING_ERRORS, ElementTree.ParseError, ValueError, LookupError)
"""What a damaged header raises."""

_IMU_READINGS = ("temperature", "accel_x", "accel_y", "accel_z", "gyro_x", "gyro_y", "gyro_z")
IMU_TABLE = np.dtype([("t", "<i8"), *((name, "<f4") for name in _IMU_READINGS)], align=True)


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
class Stream:
    """One of the outputs that a header lists."""

    number: int
    attributes: dict[str | None, str]

    @property
    def kind(self) -> str:
        """The identifier of its packets: `EVTS` for events, `IMUS` for IMU samples."""
        return self.attributes.get("typeIdentifier", "")

    @property
    def camera(self) -> str:
        """The name of the camera that it came from."""
        return self.attributes.get("source", "")

    @property
    def size(self) -> tuple[int, int] | None:
        """Width and height in pixels, if they are stated."""
        stated = self.attributes
        return (int(stated["sizeX"]), int(stated["sizeY"])) if "sizeX" in stated else None


class Header:
    """Lists the streams, and unpacks their packets. It is made from the bytes that follow the header's size.

    Raises:
        FormatError: The compression is unknown. A damaged header raises one of `HEADER_ERRORS`.
    """

    def __init__(self, data: bytes) -> None:
        table = Table(memoryview(data))
        compression = table.scalar(0, "<i")
        if compression not in _UNPACKERS:
            raise FormatError(f"its compression, number {compression}, is not LZ4, ZSTD or none")
        self._unpack = _UNPACKERS[compression]
        self.index_start: int = table.scalar(1, "<q", NO_INDEX)
        nodes = ElementTree.fromstring(bytes(table.vector(2, 1))).iterfind("node[@name='outInfo']/node")
        self.streams = [
            Stream(int(node.attrib["name"]), {item.get("key"): item.text or "" for item in node.iter("attr")})
            for node in nodes
        ]

    def unpack_packet(self, packed: bytes, kind: str, position: int) -> Table:
        """The root table of a packet, whose identifier must be `kind`. `position`, in bytes, is for errors.

        Raises:
            FormatError: It is too large. A damaged packet raises one of `DECODING_ERRORS`.
        """
        size, _, identifier = struct.unpack("<II4s", self._unpack(packed, 12))
        check_packet_size(size, position)
        data = memoryview(self._unpack(packed, 4 + size + 1))[4:]  # asking for more reaches the checksum
        if len(data) != size or identifier != kind.encode():
            raise struct.error("the packet is not what its header says")
        return Table(data)


def header_size(prefix: bytes) -> int:
    """The header's length in bytes, from the `HEADER_SIZE_BYTES` before it. Too long is a `FormatError`."""
    if (size := int.from_bytes(prefix, "little")) > MAX_HEADER_BYTES:
        raise FormatError(f"its header claims {size} bytes; the limit is {MAX_HEADER_BYTES >> 20} MiB")
    return size


def check_packet_size(size: int, position: int) -> None:
    """Raise a `FormatError` if the packet at byte `position` claims more bytes than are allowed."""
    if size > MAX_BLOCK_BYTES:
        limit = f"the limit is {MAX_BLOCK_BYTES >> 20} MiB"
        raise FormatError(
            f"the packet at byte {position} is damaged or too large: it claims {size} bytes; {limit}"
        )


def events_in(packet: Table) -> Events:
    """A read-only view of an `EVTS` packet. It has the layout of our own events, with any padding."""
    return np.frombuffer(packet.vector(0, EVENT_DTYPE.itemsize), EVENT_DTYPE)


def imu_in(packet: Table) -> NDArray[Any]:
    """The samples of an `IMUS` packet, as an array of `IMU_TABLE`."""
    return packet.tables(0, IMU_TABLE)


def imu_vectors(samples: NDArray[Any]) -> tuple[Floats, Floats]:
    """Views of the gyro (deg/s) and the accelerometer (g) in an array of `IMU_TABLE`."""
    values = samples.view("<f4").reshape(len(samples), IMU_TABLE.itemsize // 4)
    return values[:, 6:9], values[:, 3:6]


def warm_up_imu() -> None:
    """Compile or load the kernel of `imu_in` now, so that a live stream does not wait for it."""
    imu_in(Table(memoryview(pack_tables(b"IMUS", np.zeros(1, IMU_TABLE)))[4:]))
