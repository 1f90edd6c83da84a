"""The listening socket and uvicorn."""

import asyncio
import errno
import ipaddress
import socket
from collections.abc import Callable
from typing import cast

import uvicorn
from starlette.types import ASGIApp
from typing_extensions import override
from uvicorn.protocols.http.h11_impl import H11Protocol

from evlive.drivers.errors import SettingsError

from ..settings import ServerSettings
from .connections import Connection, Connections, with_deadlines
from .stream_socket import StreamSocket

MAX_MESSAGE_BYTES = 16_384
"""The limit on a request's body, and on a WebSocket message from a client."""
_BACKLOG = 2048
_GOODBYE_S = 0.05


def bind(settings: ServerSettings) -> socket.socket:
    """Take the port, so that a clash shows before any camera is opened. Raises `SettingsError`."""
    host, port = settings.host.strip("[]"), settings.port
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))  # IPv4 if both
        return socket.create_server(address[:2], family=family, backlog=_BACKLOG, dualstack_ipv6=host == "::")
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise SettingsError(
                f"port {port} is in use, perhaps by another evlive; choose one with --port"
            ) from None
        raise SettingsError(f"cannot listen on {host}:{port}; check --host and --port ({error})") from None


def is_loopback(listener: socket.socket) -> bool:
    """Whether only this machine can reach the socket."""
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def address_of(listener: socket.socket) -> str:
    """HOST:PORT, as a client would write it."""
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Server(uvicorn.Server):
    """uvicorn speaks the protocols, on the connections that `Connections` accepts."""

    def __init__(self, app: ASGIApp, settings: ServerSettings, on_ready: Callable[[], None]) -> None:
        config = uvicorn.Config(
            with_deadlines(app),
            lifespan="off",
            http=H11Protocol,  # which limits the size of the headers
            ws=StreamSocket,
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
        self._connections = Connections(settings.max_subscribers)

    @override
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        accepting = [
            self._connections.accept(each, self._protocol, self.config.ssl) for each in sockets or ()
        ]
        self._jobs = [asyncio.create_task(job) for job in (*accepting, self._connections.enforce_deadlines())]
        self._on_ready()

    @override
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for job in self._jobs:
            job.cancel()
        await asyncio.wait(self._jobs)
        asyncio.get_running_loop().call_later(_GOODBYE_S, self._connections.drop_due)
        await super().shutdown(sockets)

    def _protocol(self, connection: Connection) -> asyncio.Protocol:
        return H11Protocol(self.config, self.server_state, app_state={"connection": connection})
