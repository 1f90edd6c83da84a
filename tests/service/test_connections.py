"""Clients that stall, against a daemon of the test's own on loopback."""

import socket
import ssl
from contextlib import ExitStack, suppress

import pytest
from websockets.frames import Frame, Opcode

from tests.service.harness import UPGRADE, Daemon, patched, read_results, self_signed
from tests.waiting import PATIENCE_S, wait_until

HASTY = patched("""
from evlive.service.web import connections
connections.CLIENT_LIMIT_S, connections._SLOWEST_REPLY_BYTES_S = 2, 1e9
from evlive.service.web import stream_socket
stream_socket.CLIENT_LIMIT_S = stream_socket.STALL_LIMIT_S = 2
""")
FEW_DESCRIPTORS = patched("""
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
from evlive.service.web import connections
connections.CLIENT_LIMIT_S = 3600
""")
HEAD = "HTTP/1.1\r\nHost: localhost\r\n"
STALLS = {
    "silence": "",
    "half the headers": f"GET /status {HEAD}",
    "half a second request": f"GET /status {HEAD}\r\nGET /sta",
    "half a body": f"PATCH /cameras/cam0/settings {HEAD}Content-Length: 9\r\n\r\n{{",
    "half a body that is not wanted": f"GET /healthz {HEAD}Content-Length: 9\r\n\r\n{{",
    "replies that are never read": f"GET / {HEAD}\r\n" * 400,
    "a stream that is never read": f"GET /stream?surface_hz=30&imu=1 HTTP/1.1\r\n{UPGRADE}\r\n",
}


def connect(daemon):
    client = socket.socket()
    client.settimeout(PATIENCE_S)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.connect(("127.0.0.1", int(daemon.port)))
    return client


def held(daemon, clients):
    """The names of the clients for which the daemon has a descriptor."""
    ports = {each.raddr.port for each in daemon.process.net_connections() if each.raddr}
    return [name for name, client in clients.items() if client.getsockname()[1] in ports]


@pytest.mark.parametrize("tls", [False, True])
def test_a_client_that_stalls_at_any_point_is_dropped_and_a_subscriber_is_not(clip, tmp_path, tls):
    certificate, key = self_signed(tmp_path)
    options = ("--tls-cert", certificate, "--tls-key", key) if tls else ()
    trust = ssl.create_default_context(cafile=certificate) if tls else None
    with Daemon(clip, "--loop", *options, launcher=HASTY) as daemon, ExitStack() as stack:
        daemon.wait_for_state("streaming")
        stream = stack.enter_context(daemon.stream("max_hz=5", ssl=trust, max_queue=None))
        clients = {"no handshake": stack.enter_context(connect(daemon))}
        for name, request in STALLS.items():
            client = (
                trust.wrap_socket(connect(daemon), server_hostname="127.0.0.1") if tls else connect(daemon)
            )
            clients[name] = stack.enter_context(client)
            client.sendall(request.encode())
        wait_until(lambda: held(daemon, clients))
        wait_until(lambda: not held(daemon, clients))
        assert daemon.http.get("/status").json()["subscribers"] == 1
        assert read_results(stream, 1)


def test_idle_connections_make_way_for_new_ones_and_do_not_hold_up_a_stop(clip):
    with Daemon(clip, "--loop", launcher=FEW_DESCRIPTORS) as daemon, ExitStack() as stack:
        stack.enter_context(daemon.stream("max_hz=5", max_queue=None))
        for _ in range(150):
            stack.enter_context(connect(daemon)).sendall(STALLS["half the headers"].encode())
        stack.enter_context(connect(daemon)).sendall(STALLS["half a body"].encode())
        assert daemon.http.get("/status").json()["subscribers"] == 1
        assert daemon.process.num_fds() < 128
        assert daemon.stop() == 0


@pytest.mark.parametrize(
    ("first", "repeated"),
    [
        (Frame(Opcode.PING, b""), Frame(Opcode.PING, bytes(125))),
        (Frame(Opcode.TEXT, b"", fin=False), Frame(Opcode.CONT, b"", fin=False)),
    ],
    ids=["pings", "fragments"],
)
def test_a_subscriber_that_sends_without_end_and_does_not_read_is_closed(daemon, first, repeated):
    burst = repeated.serialize(mask=True) * 1000
    with daemon.bare_stream("max_hz=0.001") as client:
        client.sendall(first.serialize(mask=True))
        with suppress(ConnectionError):
            for _ in range(200):
                client.sendall(burst)
        wait_until(lambda: not daemon.http.get("/status").json()["subscribers"])


def test_a_subscriber_that_reads_may_ping_as_much_as_it_likes(daemon):
    with daemon.stream(max_queue=None) as stream:
        for number in range(1000):
            assert stream.ping(number.to_bytes(125, "little")).wait(PATIENCE_S)
        assert read_results(stream, 1)
