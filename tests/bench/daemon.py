"""The whole daemon on simulated input, every model on, timed by a WebSocket client in this process.

python -m tests.bench.daemon [SECONDS [LOAD...]]
"""

import asyncio
import math
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import orjson
import psutil
import pytest
from websockets.asyncio.client import connect

from evlive.drivers.demo.portrait import random_portrait
from evlive.drivers.packets import join_events
from evlive.drivers.simulator import Layer, Pixels, Shake, SimulatedCamera, placement
from tests.bench.endless import make_endless
from tests.bench.timing import Row, best_seconds
from tests.drivers.cameras.fake_usb import FakeUsb
from tests.service.alerts.hook import hook
from tests.service.harness import EVLIVE, Daemon, peak_memory_mb, read_results
from tests.waiting import wait_until

SETTLE_S = 2.0
"""Left out of every figure: the time in which the faces are first found."""
FOCAL_PX = 460
ENDLESS = (sys.executable, "-m", "tests.bench.endless")


def people(width, height, faces):
    """Nodding faces before a patterned wall."""
    random = np.random.default_rng(0)
    noise = random.standard_normal((height, width), np.float32)
    wall = Layer(0.4 + 0.15 * np.tanh(150 * cv2.GaussianBlur(noise, (0, 0), 12)))
    portraits = [random_portrait(random, height // 4) for _ in range(faces)]
    places = [(0.5, 0.5)] if faces == 1 else [(x, y) for x in (0.28, 0.72) for y in (0.28, 0.74)]

    def scene(t_s):
        layers = [wall]
        for phase, (portrait, place) in enumerate(zip(portraits, places, strict=True)):
            left, top, box_width, box_height = portrait.box
            sway = 0.03 * height * np.array([math.sin(5 * t_s + phase), math.cos(7 * t_s + phase)])
            centre = (left + box_width / 2, top + box_height / 2)
            moved = placement(centre, np.multiply(place, (width, height)) + sway, 1, 0.1 * math.sin(3 * t_s))
            layers.append(Layer(portrait.image, moved, portrait.alpha))
        return layers

    return scene


def film(path, width, height, events_hz, faces=1, seconds=2.0):
    """Save `people`, seen by a shaking camera whose threshold is set to give about this event rate."""
    threshold, shake_deg_s = 0.2, 10 * (events_hz / 1e6) ** 0.5
    for _ in range(6):
        shake = Shake(shake_deg_s, gyro_bias_deg_s=0)
        options = {"duration_s": seconds, "pixels": Pixels(threshold), "shake": shake, "focal_px": FOCAL_PX}
        packets = list(SimulatedCamera(people(width, height, faces), width, height, **options))
        surplus = sum(len(packet.events) for packet in packets) / seconds / events_hz
        if 1 <= surplus < 1.1:
            break
        threshold *= (surplus / 1.05) ** 0.75
    events, imu = (
        join_events([each.events for each in packets]),
        np.concatenate([each.imu for each in packets]),
    )
    imu = imu[imu["t"] <= seconds * 1e6]
    columns = {name: events[name] for name in "txyp"}
    np.savez(path, width=width, height=height, imu_t=imu["t"], gyro=imu["gyro"], **columns)
    return path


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


def serve(sources, *options):
    """A source named `davis:CLIP` is read by a real child process. Any other is replayed."""
    if str(sources[0]).startswith("davis:"):
        here = Path(__file__).parent
        paths = [here / "stand_in", here.parents[1], *filter(None, [os.environ.get("PYTHONPATH")])]
        how = {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    else:
        how = {"launcher": ENDLESS}
    return Daemon(*sources, *options, "--focal-px", FOCAL_PX, models=True, **how)


def cpu_s(daemon):
    return sum(sum(process.cpu_times()[:2]) for process in daemon.family())


def measure(sources, rate_hz, seconds, subscribers=1, options=()):
    with serve(sources, "--rate", rate_hz, *options) as daemon:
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


def one_face(clip, seconds, prefix=""):
    run = measure([f"{prefix}{clip(640, 480, 3e6)}"], 240, seconds)
    load = f"240 Hz, 640x480, {run.counts['events_in'] / run.seconds / 1e6:.1f} M events/s, one face"
    load += ", from a camera's child in 1 ms batches" if prefix else ""
    yield Row(f"{load}: fresh landmarks", run.fresh_percent(1), "%", target="at least 99")
    yield Row(f"{load}: median delay", np.median(run.delays_ms), "ms", target="under 2.08")
    yield Row(f"{load}: p99 delay", np.percentile(run.delays_ms, 99), "ms", target="under 8.33")
    yield Row(f"{load}: CPU", run.cores, "cores")


def one_face_live(clip, seconds):
    return one_face(clip, seconds, "davis:")


def four_faces(clip, seconds):
    run = measure([clip(640, 480, 3e6, 4)], 240, seconds)
    yield Row("The same with four faces: fresh landmarks", run.fresh_percent(4), "%", target="at least 95")


def flood(clip, seconds):
    run = measure([clip(640, 480, 20e6, 1, 0.5)], 240, seconds)
    load = f"240 Hz, 640x480, {run.counts['events_in'] / run.seconds / 1e6:.1f} M events/s"
    first, *_, last = map(np.median, np.array_split(run.delays_ms, 5))
    yield Row(f"{load}: events dropped", run.counts["events_dropped"], "events", target="0")
    yield Row(f"{load}: median delay, first fifth", first, "ms")
    yield Row(f"{load}: median delay, last fifth", last, "ms", target="no growth")
    yield Row(f"{load}: events filtered", 100 * run.counts["events_filtered"] / run.counts["events_in"], "%")
    yield Row(f"{load}: fresh landmarks", run.fresh_percent(1), "%")


def small_cameras(clip, seconds):
    source = clip(346, 260, 5e5)
    load, run = "30 Hz, 346x260, 0.5 M events/s, one face", measure([source], 30, seconds)
    yield Row(f"{load}: CPU", run.cores, "cores", target="under 0.25")
    yield Row(f"{load}: fresh landmarks", run.fresh_percent(1), "%")
    for name, cameras, subscribers in (("Four such cameras", 4, 1), ("100 subscribers to one", 1, 100)):
        run = measure([source] * cameras, 30, seconds, subscribers)
        yield Row(f"{name}: windows skipped", run.counts["windows_skipped"], "windows", target="0")


def alerts(clip, seconds):
    """Clips are written without a break, and their videos made. The two kinds of run take turns."""
    span_s, delays_ms = seconds / 3, {"quiet": [], "alerting": []}
    with tempfile.TemporaryDirectory() as folder, hook() as (address, posted):
        # Whichever the scene's label is, its rules fire one after another, as each one's clip is due.
        rules = {
            f"alerts.{label}{index}.{key}": value
            for label in ("idle", "other")
            for index in range(math.ceil(span_s / 5))
            for key, value in {
                "action": label,
                "for_s": 5 * index + SETTLE_S,
                "clip_before_s": 2,
                "clip_after_s": 3,
                "webhook": f"{address}/stall",
            }.items()
        }
        settings = {"quiet": {"clip_memory_megabytes": 0.001}, "alerting": rules | {"clips_dir": folder}}
        for kind in [*settings] * 3:
            options = [f"--set={key}={value}" for key, value in settings[kind].items()]
            delays_ms[kind].extend(measure([clip(640, 480, 3e6)], 240, span_s, options=options).delays_ms)
        clips = len(list(Path(folder).glob("*.aedat4")))
    assert min(clips, len(posted["/stall"])) >= 3, "the scene raised too few alerts"
    load = f"One face at 240 Hz, saving {clips} clips with a stalled webhook"
    for name, share, target in (("median", 50, "under 5"), ("p99", 99, "")):
        quiet, alerting = (np.percentile(each, share) for each in delays_ms.values())
        yield Row(f"{load}: rise in {name} delay", 100 * (alerting / quiet - 1), "%", target=target)


def start(source, **variables):
    """Seconds to the first result, and the most memory taken until 3 s after it.

    That is the sum of the processes' peaks or, while children compile, their total with shared pages once.
    """
    began_s = time.monotonic()
    loop = [] if source == "davis" else ["--loop"]
    with (
        Daemon(source, *loop, "--rate", 240, models=True, **variables) as daemon,
        daemon.stream("max_hz=1") as stream,
    ):
        resident_mb = []

        def is_streaming():
            with suppress(psutil.NoSuchProcess):  # the compiler's children come and go
                memory = [process.memory_full_info() for process in daemon.family()]
                resident_mb.append(sum(getattr(each, "pss", each.rss) for each in memory) / 1e6)
            time.sleep(0.05)
            return daemon.camera()["windows"]

        wait_until(is_streaming)
        start_s = time.monotonic() - began_s
        read_results(stream, 4)
        return start_s, max(*resident_mb, sum(map(peak_memory_mb, daemon.family())))


def start_and_memory(clip, seconds):
    """With the real `evlive`: on a real file, and on the tests' DAVIS, whose child loads the real SDK."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as variables:
        replay = partial(start, clip(640, 480, 3e6), NUMBA_CACHE_DIR=f"{folder}/replay")
        (first_s, first_mb), *later = (replay() for _ in range(3))
        FakeUsb(Path(folder), variables)
        _, camera_mb = start("davis", NUMBA_CACHE_DIR=f"{folder}/camera")
    later_s, later_mb = zip(*later, strict=True)
    [help_s] = best_seconds(lambda: subprocess.run([*EVLIVE, "--help"], capture_output=True, check=True))
    yield Row("Start to first result, kernels cached", min(later_s), "s", target="under 3")
    yield Row("The first start, which compiles them", first_s, "s")
    yield Row("`evlive --help`", help_s, "s", target="under 0.3")
    for load, memory_mb in {
        "one 640x480 replay at 240 Hz": max(later_mb),
        "the same at the first start": first_mb,
        "a stand-in DAVIS346 and its child, at the first start": camera_mb,
    }.items():
        yield Row(f"Peak memory, {load}", memory_mb, "MB", target="under 600")


LOADS = (one_face, one_face_live, four_faces, flood, small_cameras, alerts, start_and_memory)


def rows(seconds=20.0, loads=LOADS) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:

        @cache
        def clip(*recipe):
            name = "-".join(f"{each:.0f}" for each in recipe)
            return make_endless(film(Path(folder) / f"{name}.npz", *recipe))

        return [row for load in loads for row in load(clip, seconds)]


if __name__ == "__main__":
    chosen = [load for load in LOADS if load.__name__ in sys.argv[2:]] or LOADS
    for row in rows(float(sys.argv[1]) if sys.argv[1:] else 20.0, chosen):
        print(f"{row.work}: {row.ours:.4g} {row.unit} {row.target and f'({row.target})'}")
