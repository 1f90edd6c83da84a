"""iniVation AEDAT4: a header that lists the streams, their compressed packets, then an index."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..imu.inivation import imu_from_device
from ..packets import EVENT_DTYPE, Events, ImuSamples
from .aedat4_packets import (
    DECODING_ERRORS,
    HEADER_ERRORS,
    HEADER_SIZE_BYTES,
    MAGIC,
    NO_INDEX,
    PACKET_HEADER,
    Header,
    Stream,
    check_packet_size,
    events_in,
    header_size,
    imu_in,
    imu_vectors,
)
from .errors import FormatError, NoEventsError
from .event_words import clear_padding
from .file_source import FileSource, choose_stream
from .flatbuffers import Table
from .notes import NOTES_KEY, Notes

_MAX_CHECKED_INDEX_BYTES = 4 << 20  # it is unpacked whole


class Aedat4Source(FileSource):
    """One event stream, and the IMU stream of the same camera."""

    format = "aedat4"
    _library_errors = HEADER_ERRORS

    def _open(self) -> tuple[int, int] | None:
        self._header = self._read_header()
        streams = self._header.streams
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
                self._has_imu = isinstance(error.__cause__, DECODING_ERRORS)
        self._notes = Notes.model_validate_json(self._events.attributes.get(NOTES_KEY, "{}"))
        return self._events.size

    def _read_header(self) -> Header:
        start, size = (
            len(MAGIC) + HEADER_SIZE_BYTES,
            header_size(self._read_at(len(MAGIC), HEADER_SIZE_BYTES)),
        )
        self._data_start = start + size
        if self._data_start > self._file_bytes:
            raise FormatError(f"cut inside its header, at byte {self._file_bytes}")
        return Header(self._read_at(start, size))

    def _choose(self, cameras: list[Stream]) -> Stream:
        if not cameras:
            raise NoEventsError("it has no event stream")
        named = {f"{stream.number} ({stream.camera})": stream for stream in cameras}
        self._note("stream", name := choose_stream(named, self._settings.stream))
        return named[name]

    def _read_events(self) -> Iterator[Events]:
        for position, packet in self._read_packets(self._events):
            self._progress = position / self._file_bytes
            with _located(position):
                stored = events_in(packet)
            step = max(self._chunk_bytes // EVENT_DTYPE.itemsize, 1)
            for start in range(0, len(stored), step):
                yield clear_padding(stored[start : start + step])
        self._check_index()

    def _check_index(self) -> None:
        """Playing needs no index, but the vendor's readers refuse a file that has lost part of its own."""
        start = self._header.index_start
        if self._file_bytes - start > _MAX_CHECKED_INDEX_BYTES:
            return
        try:
            self._header.unpack_packet(self._read_at(start, self._file_bytes - start), "FTAB", start)
        except DECODING_ERRORS as error:
            raise FormatError(f"cut or damaged in its index at byte {start}; no event is missing") from error

    def _read_imu(self) -> Iterator[ImuSamples]:
        for position, packet in self._read_packets(self._imu):
            with _located(position):
                samples = imu_in(packet)
            if len(samples):
                yield imu_from_device(samples["t"], *imu_vectors(samples))

    def _read_packets(self, stream: Stream) -> Iterator[tuple[int, Table]]:
        position = self._data_start
        while position != self._header.index_start:
            header = self._read_at(position, PACKET_HEADER.size)
            if not header and self._header.index_start == NO_INDEX:
                raise FormatError(
                    f"cut at byte {position}: its recorder was stopped before it could close it"
                )
            if len(header) < PACKET_HEADER.size:
                raise FormatError(f"cut at byte {position}")
            number, packed_bytes = PACKET_HEADER.unpack(header)
            if number not in self._stream_numbers or not packed_bytes:
                raise FormatError(f"damaged at byte {position}: no packet starts there")
            check_packet_size(packed_bytes, position)
            start = position + PACKET_HEADER.size
            if start + packed_bytes > self._file_bytes:
                raise FormatError(f"cut inside the packet at byte {position}")
            if number == stream.number:
                with _located(position):
                    packet = self._header.unpack_packet(
                        self._read_at(start, packed_bytes), stream.kind, position
                    )
                yield position, packet
            position = start + packed_bytes


@contextmanager
def _located(position: int) -> Iterator[None]:
    try:
        yield
    except DECODING_ERRORS as error:
        raise FormatError(f"damaged in the packet at byte {position}") from error
