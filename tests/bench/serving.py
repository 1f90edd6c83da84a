"""Runs a daemon with every model on, and times it from a WebSocket client in this process."""

import asyncio
import time
from dataclasses import dataclass

import numpy as np
import orjson
from websockets.asyncio.client import connect

from tests.bench.clips import FOCAL_PX
from tests.bench.versions import THIS
from tests.service.harness import Daemon

SETTLE_S = 2.0
"""Left out of every figure: the time in which the faces are first found."""


@dataclass
class Run:
    results: list
    delays_ms: np.ndarray
    counts: dict
    """How much the status counters of all cameras rose."""
    cores: float
    seconds: float

    def fresh_percent(self, faces):
        """Of all windows, merged ones included, those in which every face was measured."""
        fresh = sum(
            sum(face["t_us"] == each["t_us"] for face in each["faces"]) >= faces for each in self.results
        )
        return 100 * fresh / (self.results[-1]["seq"] - self.results[0]["seq"] + 1)


def serve(sources, *options, version=THIS):
    """`davis:CLIP` is read by a real child process. A clip that has been made endless plays for ever."""
    if str(sources[0]).startswith("davis:"):
        how = {"launcher": version.evlive, "PYTHONPATH": version.stand_in_path}
    else:
        how = {"launcher": version.endless if sources[0].with_suffix(".events").exists() else version.evlive}
    return Daemon(*sources, *options, "--focal-px", FOCAL_PX, models=True, **how)


def cpu_s(daemon):
    return sum(sum(process.cpu_times()[:2]) for process in daemon.family())


def measure(sources, rate_hz, seconds, subscribers=1, options=(), version=THIS):
    with serve(sources, "--rate", rate_hz, *options, version=version) as daemon:
        for index in range(len(sources)):
            daemon.wait_for_state("streaming", index)
        time.sleep(SETTLE_S)
        before, cpu_before_s, began_s = counters(daemon), cpu_s(daemon), time.monotonic()
        heard = asyncio.run(listen(daemon, seconds, subscribers))
        elapsed_s = time.monotonic() - began_s
        cores = (cpu_s(daemon) - cpu_before_s) / elapsed_s
        counts = {name: count - before[name] for name, count in counters(daemon).items()}
    parsed = [(at_s, orjson.loads(text)) for at_s, text in heard]
    times_s, results = zip(*(each for each in parsed if each[1].get("camera") == "cam0"), strict=True)
    # A live source's times are on this clock. A replay's schedule is tied to it once, by the first result.
    live = str(sources[0]).startswith("davis:")
    origin_s = (
        0 if live else (results[0]["unix_us"] - results[0]["t_us"]) / 1e6 - time.time() + time.monotonic()
    )
    delays_ms = 1e3 * (np.array(times_s) - origin_s - np.array([each["t_us"] for each in results]) / 1e6)
    return Run(results, delays_ms, counts, cores, elapsed_s)


def counters(daemon):
    cameras = daemon.http.get("/status").json()["cameras"]
    names = ("windows_skipped", "events_in", "events_filtered", "events_dropped")
    return {name: sum(camera[name] for camera in cameras) for name in names}


async def listen(daemon, seconds, subscribers):
    """The first subscriber's messages, with their times of arrival."""

    async def subscriber(heard):
        async with connect(f"ws://127.0.0.1:{daemon.port}/stream", proxy=None) as socket:
            end_s = time.monotonic() + seconds
            async for text in socket:
                heard.append((time.monotonic(), text))
                if heard[-1][0] > end_s:
                    break
        return heard

    return (await asyncio.gather(*(subscriber([]) for _ in range(subscribers))))[0]
