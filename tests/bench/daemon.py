"""The whole daemon on simulated input, every model on, in turns with release 0.1.0.

python -m tests.bench.daemon [SECONDS [LOAD...]]
"""

import math
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.bench.clips import film, film_empty_room, film_walker
from tests.bench.endless import make_endless
from tests.bench.serving import SETTLE_S, measure
from tests.bench.timing import Row, best_seconds
from tests.bench.versions import THIS, release
from tests.drivers.cameras.fake_usb import FakeUsb
from tests.service.alerts.hook import hook
from tests.service.harness import Daemon, peak_memory_mb, read_results
from tests.waiting import wait_until

TURNS = 2


class Pair:
    """Runs of this version and of the release on one load."""

    def __init__(self, load, sources, rate_hz, seconds):
        self.load, self._runs = load, {THIS: [], release(): []}
        for version in [*self._runs] * TURNS:
            self._runs[version].append(measure(sources, rate_hz, seconds / TURNS, version=version))

    def row(self, name, figure, unit, goal=""):
        ours, released = (np.mean([figure(run) for run in runs]) for runs in self._runs.values())
        return beside_release(f"{self.load}: {name}", ours, released, unit, goal)

    def cpu(self, goal=""):
        return self.row("CPU", lambda run: run.cores, "cores", goal)

    def delay(self, name, percentile, goal=""):
        return self.row(f"{name} delay", lambda run: np.percentile(run.delays_ms, percentile), "ms", goal)

    def fresh(self, faces):
        return self.row("windows with every face fresh", lambda run: run.fresh_percent(faces), "%")

    def count(self, counter, goal=""):
        return self.row(
            counter.replace("_", " "), lambda run: run.counts[counter] / run.seconds, "a second", goal
        )


def beside_release(work, ours, released, unit, goal=""):
    return Row(
        work, ours, unit, target=goal, details={"0.1.0": released, "Ratio": released and ours / released}
    )


def one_face(clip, seconds):
    pair = Pair("One face, 640x480, 3 M events/s, 240 Hz", [clip(film, 640, 480, 3e6)], 240, seconds)
    return pair.cpu("ratio 1"), pair.fresh(1), pair.delay("median", 50), pair.delay("p99", 99, "8.33 ms")


def one_face_live(clip, seconds):
    pair = Pair("The same from a camera's child", [f"davis:{clip(film, 640, 480, 3e6)}"], 240, seconds)
    return pair.cpu(), pair.delay("median", 50, "ratio 0.7"), pair.delay("p99", 99, "ratio 0.7")


def four_faces(clip, seconds):
    pair = Pair("Four faces, 640x480, 3 M events/s, 240 Hz", [clip(film, 640, 480, 3e6, 4)], 240, seconds)
    return pair.cpu("ratio 0.6"), pair.fresh(4), pair.delay("median", 50)


def one_person(clip, seconds):
    return [
        Pair("One whole person, 346x260, 30 Hz", [clip(film_walker, 346, 260)], 30, seconds).cpu("ratio 1")
    ]


def empty_room(clip, seconds):
    for noise_hz in (0.1, 1):
        source = clip(film_empty_room, 640, 480, noise_hz, seconds + 3 * SETTLE_S)
        yield Pair(f"An empty room, 640x480, {noise_hz} Hz of noise, 30 Hz", [source], 30, seconds).cpu(
            "ratio 0.15"
        )


def large_sensor(clip, seconds):
    pair = Pair(
        "One face, 1280x720, 20 M events/s, 240 Hz", [clip(film, 1280, 720, 20e6, 1, 0.5)], 240, seconds
    )
    return pair.cpu("ratio 0.5"), pair.fresh(1), pair.delay("median", 50), pair.count("events_dropped", "0")


def flood(clip, seconds):
    pair = Pair(
        "One face, 640x480, 50 M events/s, 240 Hz", [clip(film, 640, 480, 50e6, 1, 0.25)], 240, seconds
    )
    yield pair.row("input", lambda run: run.counts["events_in"] / run.seconds / 1e6, "M events/s", "50")
    yield pair.count("events_dropped", "0")
    for name, part, goal in (("first", 0, ""), ("last", -1, "no growth")):
        fifth = partial(lambda run, part: np.median(np.array_split(run.delays_ms, 5)[part]), part=part)
        yield pair.row(f"median delay in the {name} fifth", fifth, "ms", goal)


def many_cameras(clip, seconds):
    pair = Pair(
        "Eight cameras with a person each, 346x260, 30 Hz", [clip(film_walker, 346, 260)] * 8, 30, seconds
    )
    yield from (pair.cpu(), pair.count("windows_skipped", "0"), pair.delay("median", 50))
    yield pair.row(
        "windows with a task shed",
        lambda run: 100 * np.mean([bool(each["skipped"]) for each in run.results]),
        "%",
        "0",
    )


def many_subscribers(clip, seconds):
    run = measure([clip(film_walker, 346, 260)], 30, seconds / TURNS, 100)
    yield Row(
        "100 subscribers to one such camera: windows skipped",
        run.counts["windows_skipped"],
        "windows",
        target="0",
    )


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
            delays_ms[kind].extend(
                measure([clip(film, 640, 480, 3e6)], 240, span_s, options=options).delays_ms
            )
        clips = len(list(Path(folder).glob("*.aedat4")))
    assert min(clips, len(posted["/stall"])) >= 3, "the scene raised too few alerts"
    load = f"One face at 240 Hz, saving {clips} clips with a stalled webhook"
    for name, share, target in (("median", 50, "under 5"), ("p99", 99, "")):
        quiet, alerting = (np.percentile(each, share) for each in delays_ms.values())
        yield Row(f"{load}: rise in {name} delay", 100 * (alerting / quiet - 1), "%", target=target)


def start(source, version, **variables):
    """Seconds to the first result, and the most memory taken until 3 s after it.

    That is the sum of the processes' peaks or, while children compile, their total with shared pages once.
    """
    began_s = time.monotonic()
    loop = [] if source == "davis" else ["--loop"]
    with (
        Daemon(source, *loop, "--rate", 240, models=True, launcher=version.evlive, **variables) as daemon,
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
        source = clip(film, 640, 480, 3e6)
        starts = [
            [start(source, version, NUMBA_CACHE_DIR=f"{folder}/{number}") for _ in range(3)]
            for number, version in enumerate((THIS, release()))
        ]
        FakeUsb(Path(folder), variables)
        _, camera_mb = start("davis", THIS, NUMBA_CACHE_DIR=f"{folder}/camera")
    seconds, memory_mb = np.transpose(starts)  # each is [start, version]
    helps = [
        partial(subprocess.run, [*each.evlive, "--help"], capture_output=True) for each in (THIS, release())
    ]
    yield beside_release("Start to first result, kernels cached", *seconds[1:].min(axis=0), "s", "3 s")
    yield beside_release("The first start, which compiles them", *seconds[0], "s", "ratio 0.5")
    yield beside_release("`evlive --help`", *best_seconds(*helps), "s", "0.3 s")
    yield beside_release(
        "Peak memory, one 640x480 replay at 240 Hz", *memory_mb[1:].max(axis=0), "MB", "600 MB"
    )
    yield beside_release("Peak memory, the same at the first start", *memory_mb[0], "MB", "600 MB")
    yield Row(
        "Peak memory, a stand-in DAVIS346 and its child, at the first start", camera_mb, "MB", target="600 MB"
    )


LOADS = (
    one_face,
    one_face_live,
    four_faces,
    one_person,
    empty_room,
    large_sensor,
    flood,
    many_cameras,
    many_subscribers,
    alerts,
    start_and_memory,
)


def rows(seconds=10.0, loads=LOADS) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:

        @cache
        def clip(make, *recipe):
            path = make(
                Path(folder) / f"{make.__name__}-{'-'.join(f'{1e3 * each:.0f}' for each in recipe)}.npz",
                *recipe,
            )
            return path if make is film_empty_room else make_endless(path)

        return [row for load in loads for row in load(clip, seconds)]


if __name__ == "__main__":
    chosen = [load for load in LOADS if load.__name__ in sys.argv[2:]] or LOADS
    for row in rows(float(sys.argv[1]) if sys.argv[1:] else 10.0, chosen):
        print(
            f"{row.work}: {row.ours:.4g} {row.unit}",
            *(f"{k} {v:.3g}" for k, v in row.details.items()),
            sep="; ",
        )
