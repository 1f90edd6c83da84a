"""The listening socket and uvicorn."""

import errno
import ipaddress
import socket
from collections.abc import Callable
from typing import cast

import uvicorn
from starlette.types import ASGIApp

from evlive.drivers.errors import SettingsError

from ..settings import ServerSettings
from .connection import StreamConnection

MAX_MESSAGE_BYTES = 16_384
"""The limit on a request's body, and on a WebSocket message from a client."""


def bind(settings: ServerSettings) -> socket.socket:
    """Take the port, so that a clash shows before any camera is opened."""
    host, port = settings.host.strip("[]"), settings.port
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))  # IPv4 if both
        return socket.create_server(address[:2], family=family, dualstack_ipv6=host == "::")
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise SettingsError(
                f"port {port} is in use, perhaps by another evlive; choose one with --port"
            ) from None
        raise SettingsError(f"cannot listen on {host}:{port}; check --host and --port ({error})") from None


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def address_of(listener: socket.socket) -> str:
    """HOST:PORT, as a client would write it."""
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, settings: ServerSettings, on_ready: Callable[[], None]) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws=StreamConnection,
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,  # it would compress each result once per subscriber
            ws_ping_timeout=None,  # a stalled subscriber may resume; TCP notices a dead one
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
            timeout_graceful_shutdown=cast(int, 0.3),
            proxy_headers=False,
            server_header=False,
            # An address may hold the token, so none is ever logged.
            access_log=False,
            log_config=None,
            log_level="error",
        )
        try:
            config.load()
        except OSError as error:
            pair = f"{settings.tls_cert} and {settings.tls_key}"
            raise SettingsError(
                f"cannot use {pair} as a PEM certificate and its key: {error.strerror}"
            ) from None
        super().__init__(config)
        self._on_ready = on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()
