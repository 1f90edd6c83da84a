"""uvicorn's WebSocket, opened up so that a result is written to it at once, with no task in between."""

import asyncio
import socket
from collections.abc import Callable
from typing import Any, cast

from starlette.websockets import WebSocket
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

_SEND_BUFFER_BYTES = 32_768
_SCOPE_KEY = "evlive.connection"


class StreamConnection(WebSocketsSansIOProtocol):
    """Its buffers are small, so a slow subscriber's backlog stays where the old can make way for the new."""

    on_room: Callable[[], None] | None = None

    @staticmethod
    def beneath(websocket: WebSocket) -> "StreamConnection":
        return cast(StreamConnection, websocket.scope[_SCOPE_KEY])

    def has_room(self) -> bool:
        return self.writable.is_set() and not (self.close_sent or self.transport.is_closing())

    def write(self, frame: bytes) -> None:
        self.transport.write(frame)

    async def run_asgi(self) -> None:
        scope = cast(dict[str, Any], self.scope)
        scope[_SCOPE_KEY] = self
        try:
            await super().run_asgi()
        finally:  # or the subscriber's queue would linger until a full garbage collection
            scope[_SCOPE_KEY] = self.on_room = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.transport.set_write_buffer_limits(_SEND_BUFFER_BYTES // 8)
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self.on_room:
            self.loop.call_soon(self.on_room)  # the transport is in the middle of a write

    def shutdown(self) -> None:
        super().shutdown()
        if self.transport.get_write_buffer_size():
            self.transport.abort()  # it would never drain
