"""Accepts connections, and bounds their number and the time for which each may keep us waiting.

uvicorn has no deadline for a request, a reply or a close, and counts no connection that is still silent.
"""

import asyncio
import contextlib
import math
import resource
import socket
import ssl
import time
from collections.abc import Callable
from typing import cast

from starlette.types import ASGIApp, Message, Receive, Scope, Send

CLIENT_LIMIT_S = 10.0
"""For the TLS handshake and a request's headers; then for its body; and to begin reading the reply."""
_WORK_LIMIT_S = 120.0
_SLOWEST_REPLY_BYTES_S = 32_000
_SPARE_CONNECTIONS = 256
_SWEEP_S = 1.0


class Connection:
    """One client's socket, which is dropped at `deadline_s` on the monotonic clock."""

    def __init__(self, client: socket.socket) -> None:
        self.socket = client
        self.transport: asyncio.Transport | None = None
        self.allow(CLIENT_LIMIT_S)

    def allow(self, seconds: float) -> None:
        """Put its deadline this many seconds from now."""
        self.deadline_s = time.monotonic() + seconds

    def drop(self) -> None:
        """Close at once. An orderly close would wait for ever for a client that does not read."""
        if self.transport:
            self.transport.abort()
        else:
            with contextlib.suppress(OSError):  # the client has gone already
                self.socket.shutdown(socket.SHUT_RDWR)  # which fails the TLS handshake


class Connections:
    """When there are too many, the one nearest to its deadline goes: idle ones never shut out a new one."""

    def __init__(self, max_subscribers: int) -> None:
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        share = math.inf if descriptors == resource.RLIM_INFINITY else descriptors * 3 // 4
        self._limit = min(max_subscribers + _SPARE_CONNECTIONS, share)  # the cameras need some too
        self._open: set[Connection] = set()
        self._handshakes: set[asyncio.Task[None]] = set()

    async def accept(
        self,
        listener: socket.socket,
        make_protocol: Callable[[Connection], asyncio.Protocol],
        tls: ssl.SSLContext | None,
    ) -> None:
        """Hand each new connection to a protocol, until cancelled."""
        loop = asyncio.get_running_loop()

        async def start(connection: Connection) -> None:
            with contextlib.suppress(OSError):  # it did not finish its TLS handshake
                transport, _ = await loop.connect_accepted_socket(
                    lambda: make_protocol(connection), connection.socket, ssl=tls
                )
                connection.transport = transport

        listener.setblocking(False)
        while True:
            try:
                connection = Connection((await loop.sock_accept(listener))[0])
            except OSError:  # out of descriptors, or the client gave up while it waited
                await asyncio.sleep(0.05)
                continue
            self._open.add(connection)
            self._handshakes.add(handshake := loop.create_task(start(connection)))
            handshake.add_done_callback(self._handshakes.discard)
            if len(self._open) > self._limit:
                self.drop_due(time.monotonic())
            if len(self._open) > self._limit:
                self.drop_due(min(each.deadline_s for each in self._open))

    async def enforce_deadlines(self) -> None:
        """Until cancelled."""
        while True:
            await asyncio.sleep(_SWEEP_S)
            self.drop_due(time.monotonic())

    def drop_due(self, time_s: float = math.inf) -> None:
        """Drop the connections that are due by then, and forget those that have closed."""
        for connection in list(self._open):
            if connection.socket.fileno() < 0:
                self._open.remove(connection)
            elif connection.deadline_s <= time_s:
                self._open.remove(connection)
                connection.drop()


def with_deadlines(app: ASGIApp) -> ASGIApp:
    """Middleware that moves a connection's deadline on as its request and its reply make progress."""

    async def timed_app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await app(scope, receive, send)
            return
        connection = cast(Connection, scope["state"]["connection"])
        replying = False

        async def timed_receive() -> Message:
            message = await receive()
            if not (replying or message.get("more_body")):
                connection.allow(_WORK_LIMIT_S)
            return message

        async def timed_send(message: Message) -> None:
            nonlocal replying
            if not replying:
                replying = True
                connection.allow(CLIENT_LIMIT_S)
            connection.deadline_s += len(message.get("body", b"")) / _SLOWEST_REPLY_BYTES_S
            await send(message)

        connection.allow(_WORK_LIMIT_S if scope["method"] in ("GET", "HEAD") else CLIENT_LIMIT_S)
        await app(scope, timed_receive, timed_send)

    return timed_app
