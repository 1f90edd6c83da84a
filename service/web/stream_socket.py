"""uvicorn's WebSocket, opened up so that a result is framed once and written with no task in between.

`python -m tests.bench.fan_out` measures what that saves; docs/deployment.md has the figures.
"""

import asyncio
import contextlib
import math
import socket
from collections.abc import Callable, Iterator
from typing import cast

from starlette.websockets import WebSocket
from typing_extensions import override
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from .connections import CLIENT_LIMIT_S, Connection

STALL_LIMIT_S = 600.0
"""For a subscriber that reads nothing. Long enough to sit at a breakpoint."""
_SEND_BUFFER_BYTES = 32_768
_MAX_UNANSWERED_BYTES = 65_536
_MAX_FRAGMENTS = 16_384


class StreamSocket(WebSocketsSansIOProtocol):
    """Its buffers are small, so a slow subscriber's backlog stays where the old can make way for the new."""

    _on_room: Callable[[], None] | None = None
    _stalled = False
    _unanswered_bytes = 0

    @staticmethod
    def beneath(websocket: WebSocket) -> "StreamSocket":
        """The connection that carries one of Starlette's WebSockets."""
        return cast(StreamSocket, websocket.state.stream_socket)

    @contextlib.contextmanager
    def streaming(self, on_room: Callable[[], None]) -> Iterator[None]:
        """Meanwhile there is no deadline while the client reads, and `on_room` is called after a stall."""
        self._on_room = on_room
        self._connection.allow(math.inf)
        try:
            yield
        finally:
            self._on_room = None
            self._connection.allow(CLIENT_LIMIT_S)

    def has_room(self) -> bool:
        """Whether it is open, and its send buffer is not full."""
        return not (self._stalled or self.transport.is_closing())

    def write(self, frame: bytes) -> None:
        """Send a whole WebSocket frame, without waiting."""
        self.transport.write(frame)

    @override
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._connection: Connection = self.app_state["connection"]
        self.app_state = self.app_state | {"stream_socket": self}
        self.transport.set_write_buffer_limits(_SEND_BUFFER_BYTES // 8)
        self._connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)

    def data_received(self, data: bytes) -> None:
        """uvicorn queues a pong for every ping, and keeps a message's empty fragments, without limit."""
        self._unanswered_bytes += len(data) if self._stalled else 0
        if self._unanswered_bytes > _MAX_UNANSWERED_BYTES or len(self.frames) > _MAX_FRAGMENTS:
            self.transport.abort()
        else:
            super().data_received(data)

    @override
    def pause_writing(self) -> None:
        super().pause_writing()
        self._stalled = True
        if self._on_room:
            self._connection.allow(STALL_LIMIT_S)

    @override
    def resume_writing(self) -> None:
        super().resume_writing()
        self._stalled, self._unanswered_bytes = False, 0
        if self._on_room:
            self._connection.allow(math.inf)
            self.loop.call_soon(self._on_room)  # the transport is in the middle of a write
