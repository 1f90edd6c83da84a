"""The server's CPU time for one result: written straight to the sockets, and sent the plain ASGI way.

python -m tests.bench.fan_out
"""

import asyncio
import socket
import time
from contextlib import ExitStack

import uvloop
from starlette.websockets import WebSocket

from evlive.service.outputs.subscribers import Outgoing, Subscriber, frame_of
from evlive.service.settings import ServerSettings
from evlive.service.web.server import Server, bind
from evlive.service.web.stream_socket import StreamSocket
from tests.service.harness import UPGRADE

RESULT = b"x" * 600
"""As long as a result with one face."""


class Direct:
    def __init__(self):
        self.subscribers = []

    async def serve(self, websocket):
        self.subscribers.append(Subscriber(StreamSocket.beneath(websocket), (), None, False))
        await websocket.receive()

    def publish(self):
        message = Outgoing(time.monotonic(), frame_of(RESULT))
        for subscriber in self.subscribers:
            subscriber.send(message)


class Plain:
    """A queue and a task for each subscriber."""

    def __init__(self):
        self.subscribers = []

    async def serve(self, websocket):
        async def forward(queue):
            while True:
                await websocket.send_text(await queue.get())

        self.subscribers.append(asyncio.Queue())
        sending = asyncio.create_task(forward(self.subscribers[-1]))
        await websocket.receive()
        sending.cancel()

    def publish(self):
        text = RESULT.decode()
        for queue in self.subscribers:
            queue.put_nowait(text)


async def cpu_us(way, count, results=1000):
    async def app(scope, receive, send):
        websocket = WebSocket(scope, receive, send)
        await websocket.accept()
        await way.serve(websocket)

    settings, spent_s = ServerSettings(port=0), 0.0
    server = Server(app, settings, on_ready=lambda: None)
    with bind(settings) as listener, ExitStack() as stack:
        serving = asyncio.create_task(server.serve([listener]))
        clients = [
            stack.enter_context(socket.create_connection(listener.getsockname())) for _ in range(count)
        ]
        for client in clients:
            client.sendall(f"GET / HTTP/1.1\r\n{UPGRADE}\r\n".encode())
        while len(way.subscribers) < count:
            await asyncio.sleep(0.01)
        for _ in range(results):
            began_s = time.thread_time()
            way.publish()
            for _ in range(2):  # the tasks run, and the loop writes
                await asyncio.sleep(0)
            spent_s += time.thread_time() - began_s
            assert all(len(client.recv(1 << 16)) for client in clients)
        server.should_exit = True
        await serving
    return 1e6 * spent_s / results


if __name__ == "__main__":
    for count in (1, 50):
        for way in (Direct, Plain):
            best_us = min(uvloop.run(cpu_us(way(), count)) for _ in range(3))
            print(f"{count} subscribed, {way.__name__.lower()}: {best_us:.0f} us a result")
