"""Each way out of the daemon, on a small sensor and a large one, with one face and every model on."""

import asyncio
import http.client
import selectors
import tempfile
import time
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

import numpy as np

from evlive.service import subscribe
from tests.bench.clips import film
from tests.bench.endless import make_endless
from tests.bench.serving import serve
from tests.bench.timing import Row
from tests.drivers.cameras.rig import free_port
from tests.service.broker import MOSQUITTO, broker
from tests.waiting import wait_until

DASHBOARD = "max_hz=30&imu=1&surface_hz=25&surface_format=jpeg"
PLAIN_ROUTES = ("/", "/healthz", "/readyz", "/openapi.json", "/cameras/cam0/result", "/cameras/cam0/settings")


def reply_ms(daemon, path, body=None, pause_s=0.005):
    with closing(http.client.HTTPConnection("127.0.0.1", int(daemon.port))) as connection:
        times_s = []
        for _ in range(11):
            time.sleep(pause_s)
            began_s = time.perf_counter()
            connection.request("PATCH" if body else "GET", path, body)
            response = connection.getresponse()
            response.read()
            times_s.append(time.perf_counter() - began_s)
            assert response.status == 200, path
    return 1e3 * np.median(times_s)


def service_cpu_s(daemon):
    """Of the main thread, which is the event loop."""
    [loop] = [thread for thread in daemon.process.threads() if thread.id == daemon.process.pid]
    return loop.user_time + loop.system_time


def crowd(daemon, load, count, query):
    """What subscribers who read as fast as they can cost the event loop, and a result's way to it."""
    with ExitStack() as stack:
        sockets, buffer = stack.enter_context(selectors.DefaultSelector()), bytearray(1 << 20)
        for _ in range(count):
            sockets.register(stack.enter_context(daemon.bare_stream(query)), selectors.EVENT_READ)
        # The status's latency is that of the last two seconds.
        before_s, end_s = service_cpu_s(daemon), time.monotonic() + 2
        while time.monotonic() < end_s:
            for ready, _ in sockets.select(1):
                ready.fileobj.recv_into(buffer)
        cores, latency_ms = (service_cpu_s(daemon) - before_s) / 2, daemon.camera()["latency_ms"]
    yield Row(f"{load}: event loop", cores, "cores")
    yield Row(f"{load}: median latency", latency_ms["p50"], "ms")


def python_client(daemon, count=120):
    async def read():
        results = aiter(subscribe(daemon.url))
        for _ in range(count):
            await anext(results)

    for name, run in (
        ("for", lambda: list(islice(subscribe(daemon.url), count))),
        ("async for", lambda: asyncio.run(read())),
    ):
        began_s = time.process_time()
        run()
        yield Row(
            f"`subscribe` with `{name}`: CPU", 1e3 * (time.process_time() - began_s) / count, "ms a result"
        )


def mqtt(port):
    with broker(port) as (_, heard):
        wait_until(lambda: len(heard) > 240)
        results = [each for each in list(heard) if each.topic.endswith("/result")]
    sent_us = np.array([each.payload["unix_us"] + each.payload["latency_us"] for each in results])
    delays_ms = 1e3 * np.array([each.unix_s for each in results]) - sent_us / 1e3
    yield Row(
        "MQTT at 240 Hz: from the hand-over, through Mosquitto, to a client", np.median(delays_ms), "ms"
    )


def serving(folder, width, height, events_hz, *options):
    clip = make_endless(film(Path(folder) / f"{width}.npz", width, height, events_hz, seconds=0.25))
    daemon = serve([clip], *options)
    wait_until(lambda: daemon.camera()["windows"] > daemon.camera()["rate_hz"] / 2)
    return daemon


def pictures(daemon, size):
    # The pause outlasts the time for which a picture is shared.
    yield Row(f"`surface.png`, {size}", reply_ms(daemon, "/cameras/cam0/surface.png", pause_s=0.04), "ms")
    yield from crowd(daemon, f"20 dashboards, {size}", 20, DASHBOARD)
    yield from crowd(daemon, f"4 raw surface streams at 30 Hz, {size}", 4, "surface_hz=30")


def rows() -> list[Row]:
    found, port = [], free_port()
    to_broker = ("--mqtt", f"mqtt://127.0.0.1:{port}", "--set=mqtt.results_hz=240")
    with tempfile.TemporaryDirectory() as folder:
        with serving(folder, 346, 260, 5e5, "--rate", 240, *to_broker) as daemon:
            found += [Row(f"`{path}`", reply_ms(daemon, path), "ms") for path in ("/status", "/metrics")]
            slowest_ms = max(reply_ms(daemon, path) for path in PLAIN_ROUTES)
            found += [Row("The slowest other `GET` without a picture", slowest_ms, "ms")]
            change = '{"surface": {"method": "log"}}'
            found += [Row("`PATCH` of a setting", reply_ms(daemon, "/cameras/cam0/settings", change), "ms")]
            found += mqtt(port) if MOSQUITTO else []
            found += python_client(daemon)
            for count in (1, 100):
                found += crowd(daemon, f"{count} subscribed to results at 240 Hz", count, "")
            found += pictures(daemon, "346x260 at 240 Hz")
        with serving(folder, 1280, 720, 3e6, "--rate", 60) as daemon:
            found += pictures(daemon, "1280x720 at 60 Hz")
    return found
