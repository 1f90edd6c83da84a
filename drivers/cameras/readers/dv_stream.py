"""The streams that a DV server sends over TCP."""

import os
import socket
import sys
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from .dv import DvReader
from .reader import AbsentError, RefusedError


class DvStream(DvReader):
    """A DV server gives each stream a port of its own: `//HOST:PORT?imu=PORT`."""

    queue_batches, queue_drops_oldest = 1000, False

    def __init__(self, sdk: Any, address: str, batch_us: int) -> None:
        self.name = f"dv:{address}"
        host, port, imu_port = _parse_address(address)
        event_input = _connect(sdk, host, port)
        if not event_input.isEventStreamAvailable():
            raise RefusedError(f"port {port} sends no events; give the port of DV's event output")
        imu_input = _connect(sdk, host, imu_port) if imu_port else None
        if imu_input is not None and not imu_input.isImuStreamAvailable():
            raise RefusedError(f"port {imu_port} sends no IMU samples; give the port of DV's IMU output")
        super().__init__(event_input, imu_input)
        _keep_sockets_alive()


def _parse_address(address: str) -> "tuple[str, int, int]":
    with suppress(ValueError):
        url = urlsplit(address)
        options = dict(parse_qsl(url.query, keep_blank_values=True))
        imu_port = int(options.pop("imu", 0))
        if url.hostname and url.port and 0 <= imu_port < 65536 and not options and url.path in ("", "/"):
            return url.hostname, url.port, imu_port
    raise RefusedError("write it as dv://HOST:PORT or dv://HOST:PORT?imu=PORT")


def _connect(sdk: Any, host: str, port: int) -> Any:
    try:
        return sdk.io.NetworkReader(host if ":" in host else socket.gethostbyname(host), port)
    except (RuntimeError, OSError) as error:
        cause = str(error).partition(" [system:")[0]  # what follows is a place in the SDK's source
        raise AbsentError(f"no DV server answers on port {port} ({cause})") from error


def _keep_sockets_alive() -> None:
    """Without probes, a server that loses power looks like a still scene for ever. The SDK sends none."""
    if sys.platform == "linux":
        for fd in map(int, os.listdir("/proc/self/fd")):  # noqa: PTH208
            with suppress(OSError), socket.fromfd(fd, socket.AF_INET, socket.SOCK_STREAM) as connection:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT):
                    connection.setsockopt(socket.IPPROTO_TCP, option, 2)
