"""Writes AEDAT4 as DV does: LZ4 packets of events and of IMU samples, then an index of them."""

import struct
from collections.abc import Mapping
from xml.etree import ElementTree

import lz4.frame
import numpy as np
from typing_extensions import override

from ..files.aedat4_packets import IMU_TABLE, MAGIC, NO_INDEX, PACKET_HEADER, imu_vectors
from ..files.event_words import clear_padding
from ..files.flatbuffers import pack_structs, pack_tables
from ..files.notes import NOTES_KEY
from ..imu.inivation import imu_to_device
from ..packets import Events, ImuSamples
from .encoder import Block, Encoder

_EVENT_STREAM, _IMU_STREAM = range(2)
_LZ4 = 1
_INDEX_TABLE = np.dtype(
    [(name, "<i8") for name in ("start", "packet_header", "count", "first_us", "last_us")]
)
_INDEX_ENTRY = struct.Struct("<q8sqqq")


class Aedat4Encoder(Encoder):
    """A stream of events and, if the sensor has an IMU, a stream of its samples."""

    @override
    def header(self, index_start: int | None = None) -> bytes:
        description = self._describe_streams()
        # The root's offset and identifier; its vtable; then compression, description and index position.
        table = struct.pack("<I4s6x5H", 24, b"IOHE", 10, 20, 4, 12, 8)
        table += struct.pack("<iiIqI", 10, _LZ4, 12, index_start or NO_INDEX, len(description))
        table += description + bytes(4 - len(description) % 4)
        return MAGIC + struct.pack("<I", len(table)) + table

    def _describe_streams(self) -> bytes:
        root = ElementTree.Element("dv", version="2.0")
        streams = _add_node(root, "outInfo", {})
        size = {"sizeX": self._sensor.width, "sizeY": self._sensor.height}
        _add_stream(
            streams, _EVENT_STREAM, "events", "EVTS", {**size, NOTES_KEY: self._notes.model_dump_json()}
        )
        if self._sensor.has_imu:
            _add_stream(streams, _IMU_STREAM, "imu", "IMUS", {})
        return ElementTree.tostring(root, encoding="unicode").encode()

    @override
    def encode(self, events: Events, imu: ImuSamples, position: int) -> Block:
        packets = []
        if len(imu) and self._sensor.has_imu:
            samples = np.zeros(len(imu), IMU_TABLE)
            gyro, accel = imu_vectors(samples)
            samples["t"], (gyro[:], accel[:]) = imu["t"], imu_to_device(imu)
            packets.append((_IMU_STREAM, imu["t"], pack_tables(b"IMUS", samples)))
        if len(events):
            content = pack_structs(b"EVTS", len(events), clear_padding(events).tobytes())
            packets.append((_EVENT_STREAM, events["t"], content))
        data = index = b""
        for stream, t_us, content in packets:
            packed = _compress(content)
            header = PACKET_HEADER.pack(stream, len(packed))
            start = position + len(data) + len(header)
            index += _INDEX_ENTRY.pack(start, header, len(t_us), t_us.min(), t_us.max())
            data += header + packed
        return Block(data, len(events), len(imu) * self._sensor.has_imu, index)

    @override
    def footer(self, index: bytes) -> bytes:
        return _compress(pack_tables(b"FTAB", np.frombuffer(index, _INDEX_TABLE)))

    @override
    def max_footer_bytes(self, index_bytes: int) -> int:
        return 128 + index_bytes * 3 // 2


def _compress(content: bytes) -> bytes:
    packed: bytes = lz4.frame.compress(content, content_checksum=True, store_size=False)
    return packed


def _add_stream(
    streams: ElementTree.Element, number: int, name: str, kind: str, details: Mapping[str, int | str]
) -> None:
    attributes = {
        "compression": "LZ4",
        "originalModuleName": "evlive",
        "originalOutputName": name,
        "typeDescription": name,
        "typeIdentifier": kind,
    }
    _add_node(_add_node(streams, str(number), attributes), "info", {"source": "evlive", **details})


def _add_node(
    parent: ElementTree.Element, name: str, attributes: Mapping[str, int | str]
) -> ElementTree.Element:
    node = ElementTree.SubElement(parent, "node", name=name, path=f"{parent.get('path', '/')}{name}/")
    for key, value in attributes.items():
        kind = "int" if isinstance(value, int) else "string"
        ElementTree.SubElement(node, "attr", key=key, type=kind).text = str(value)
    return node
