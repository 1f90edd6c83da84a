"""Runs the daemon at 240 Hz while subscribers come and go, and checks that nothing grows.

python -m tests.service.soak [--minutes 30] [--source FILE]
"""

import argparse
import logging
import random
import socket
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

from tests.bench.clips import film
from tests.service.harness import Daemon

QUERIES = ("", "max_hz=5", "imu=1", "surface_hz=10", "surface_hz=25&surface_format=jpeg")
SAMPLES = 60
ALLOWED_GROWTH = {"memory_mb": 15, "files": 4, "threads": 2, "latency_ms": 2, "p99_latency_ms": 10}


def come_and_go(daemon, seed, stopping, visits):
    """A subscriber that reads or stalls for a while, and then leaves politely or not."""
    chance = random.Random(seed)
    while not stopping.is_set():
        with daemon.stream(chance.choice(QUERIES)) as stream:
            leave_s = time.monotonic() + chance.uniform(0, 3)
            if chance.random() < 0.2:
                stopping.wait(3)
            while time.monotonic() < leave_s:
                stream.recv(30)
            if chance.random() < 0.5:
                stream.socket.shutdown(socket.SHUT_RDWR)
        daemon.http.get(chance.choice(("/metrics", "/cameras/cam0/surface.png"))).raise_for_status()
        visits.append(seed)


def sample(daemon):
    camera = daemon.camera()
    assert camera["state"] == "streaming", camera
    memory = daemon.process.memory_info()
    return {
        # Without the libraries' pages: the system may take those back, which would hide a leak.
        "memory_mb": (memory.rss - memory.shared) / 1e6,
        "files": daemon.process.num_fds(),
        "threads": daemon.process.num_threads(),
        "latency_ms": camera["latency_ms"]["p50"],
        "p99_latency_ms": camera["latency_ms"]["p99"],
    }


def soak(source, minutes):
    stopping, visits, samples = threading.Event(), [], []
    with Daemon(source, "--loop", "--rate", 240, models=True) as daemon:
        daemon.wait_for_state("streaming")
        visitors = [
            threading.Thread(target=come_and_go, args=(daemon, n, stopping, visits)) for n in range(3)
        ]
        for visitor in visitors:
            visitor.start()
        try:
            for _ in range(SAMPLES):
                time.sleep(60 * minutes / SAMPLES)
                samples.append(sample(daemon))
                print(", ".join(f"{name} {value:.1f}" for name, value in samples[-1].items()), flush=True)
                assert all(visitor.is_alive() for visitor in visitors), "a subscriber met an error"
        finally:
            stopping.set()
            for visitor in visitors:
                visitor.join()
        camera = daemon.camera()
    counts = ", ".join(f"{camera[name]} {name}" for name in ("windows", "windows_skipped", "events_dropped"))
    print(f"{len(visits)} visits, {counts}")
    return samples


def is_flat(samples):
    """Compare the second quarter, by when caches are warm, with the last."""
    flat, quarter = True, len(samples) // 4
    for name, allowed in ALLOWED_GROWTH.items():
        values = [each[name] for each in samples]
        early, late = statistics.median(values[quarter : 2 * quarter]), statistics.median(values[-quarter:])
        print(f"{name}: {early:.1f} -> {late:.1f} (may grow by {allowed})")
        flat &= late - early <= allowed
    return flat


if __name__ == "__main__":
    logging.getLogger("websockets.client").disabled = True  # it reports the sockets that visitors cut
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--source", help="by default a simulated face")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source = arguments.source or film(Path(folder) / "face.npz", 640, 480, events_hz=1e6)
        sys.exit(0 if is_flat(soak(source, arguments.minutes)) else "something grew")
