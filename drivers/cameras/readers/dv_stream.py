"""The streams that a DV server sends over TCP.

They are read here and not by dv-processing's `NetworkReader`. That one drops packets without a count when a
burst fills its queue, and drops the whole queue when the server closes.
"""

import socket
import sys
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import numpy as np

from .reader import IMU_DTYPE, NO_IMU, AbsentError, Batch, Reader, ReaderError, RefusedError, convert_events

_CONNECT_LIMIT_S = 10.0
_RECEIVE_BYTES = 1 << 20
_KEEP_ALIVE = 2
"""Seconds before the first probe and between probes, and the number of them that may fail."""


class DvStream(Reader):
    """A DV server gives each stream a port of its own: `//HOST:PORT?imu=PORT`."""

    sdk_module = "evlive.drivers.files.aedat4_packets"  # the child runs under evlive's own Python
    sdk_advice = "install evlive into the Python that runs it"

    def __init__(self, sdk: Any, address: str, batch_us: int) -> None:
        self._sdk, self.name = sdk, f"dv:{address}"
        host, port, imu_port = _parse_address(address)
        # An IMU never rests, whereas a still scene may give no events at all.
        self.has_imu = self.always_sends = bool(imu_port)
        if imu_port:
            sdk.warm_up_imu()
        self._events = _Connection(sdk, host, port)
        if self._events.stream.kind != "EVTS" or not self._events.stream.size:
            raise RefusedError(f"port {port} sends no events; give the port of DV's event output")
        self.width, self.height = self._events.stream.size
        self._imu = _Connection(sdk, host, imu_port) if imu_port else None
        if self._imu and self._imu.stream.kind != "IMUS":
            raise RefusedError(f"port {imu_port} sends no IMU samples; give the port of DV's IMU output")

    def read(self) -> "Batch | None":
        """The packets that have arrived whole. A closed port is an error only once they are all delivered."""
        event_parts = [self._sdk.events_in(packet) for packet in self._events.read_packets()]
        imu_parts = [self._imu_samples(packet) for packet in self._imu.read_packets()] if self._imu else []
        if event_parts or imu_parts:
            imu = np.concatenate(imu_parts) if imu_parts else NO_IMU
            return Batch(convert_events(event_parts, "t", "p"), imu)
        if self._events.is_closed or (self._imu and self._imu.is_closed):
            raise ReaderError("it was disconnected")
        return None

    def _imu_samples(self, packet: Any) -> Any:
        stored = self._sdk.imu_in(packet)
        samples = np.zeros(len(stored), IMU_DTYPE)
        samples["t"], (samples["gyro"], samples["accel"]) = stored["t"], self._sdk.imu_vectors(stored)
        return samples


class _Connection:
    """One port. It holds at most one unfinished packet; while it is not read, TCP holds the server back."""

    def __init__(self, sdk: Any, host: str, port: int) -> None:
        self._sdk, self._port = sdk, port
        self._unread, self._position = bytearray(), 0
        self.is_closed = False
        try:
            self._socket = socket.create_connection((host, port), _CONNECT_LIMIT_S)
            self._header = sdk.Header(self._wait_for(sdk.header_size(self._wait_for(sdk.HEADER_SIZE_BYTES))))
            self.stream = self._header.streams[0]
        except OSError as error:
            raise AbsentError(f"no DV server answers on port {port} ({error.strerror or error})") from error
        except (sdk.FormatError, *sdk.HEADER_ERRORS) as error:
            raise ReaderError(f"port {port} does not send a DV stream ({error})") from error
        self._socket.setblocking(False)
        _keep_alive(self._socket)

    def read_packets(self) -> "list[Any]":
        try:
            self._receive()
        except BlockingIOError:
            pass
        except OSError:
            self.is_closed = True
        packets, layout = [], self._sdk.PACKET_HEADER
        while len(self._unread) >= layout.size:
            position, (_, size) = self._position, layout.unpack_from(self._unread)
            self._sdk.check_packet_size(size, position)
            if len(self._unread) < layout.size + size:
                break
            self._take(layout.size)
            try:
                packets.append(self._header.unpack_packet(self._take(size), self.stream.kind, position))
            except self._sdk.DECODING_ERRORS as error:
                raise ReaderError(f"port {self._port} sent a damaged packet at byte {position}") from error
        return packets

    def _receive(self) -> None:
        data = self._socket.recv(_RECEIVE_BYTES)
        if not data:
            raise ConnectionError("the connection was closed")
        self._unread += data

    def _wait_for(self, count: int) -> bytes:
        while len(self._unread) < count:
            self._receive()
        return self._take(count)

    def _take(self, count: int) -> bytes:
        taken = bytes(self._unread[:count])
        del self._unread[:count]
        self._position += count
        return taken


def _parse_address(address: str) -> "tuple[str, int, int]":
    with suppress(ValueError):
        url = urlsplit(address)
        options = dict(parse_qsl(url.query, keep_blank_values=True))
        imu_port = int(options.pop("imu", 0))
        if url.hostname and url.port and 0 <= imu_port < 65536 and not options and url.path in ("", "/"):
            return url.hostname, url.port, imu_port
    raise RefusedError("write it as dv://HOST:PORT or dv://HOST:PORT?imu=PORT")


def _keep_alive(connection: socket.socket) -> None:
    """Without probes, a server that loses power looks like a still scene for ever."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if sys.platform == "linux":
        for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT):
            connection.setsockopt(socket.IPPROTO_TCP, option, _KEEP_ALIVE)
