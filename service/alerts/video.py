"""Makes a clip's video, in a process of its own and at a low priority, so that it delays no camera."""

import asyncio
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from evlive.drivers import EvliveError, Source, Window, open_source
from evlive.drivers.windows import WindowCutter, imu_wait
from evlive.models.frontend import FrontEnd, FrontEndSettings
from evlive.models.results import Result

from ..child_python import command_for

_MAX_FPS = 30.0
_NICENESS = 10
_MAX_WAITING = 8
_TIME_LIMIT_S = 1800


@dataclass(frozen=True)
class VideoJob:
    """The surface is made again from the clip's events. The results drawn on it are those that were sent."""

    clip: Path
    video: Path
    start_us: int
    settings: FrontEndSettings
    results: list[Result]


class VideoMaker:
    """One video at a time. Beyond `_MAX_WAITING`, a clip gets none."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._waiting = 0

    async def make(self, job: VideoJob) -> str | None:
        """None, or else why there is no video. Cancelling it ends the process."""
        if self._waiting >= _MAX_WAITING:
            return "too many were waiting to be made"
        self._waiting += 1
        try:
            async with self._turn:
                return await _run_child(job)
        except (OSError, subprocess.TimeoutExpired) as error:
            return getattr(error, "strerror", None) or "it took too long"
        finally:
            self._waiting -= 1


async def _run_child(job: VideoJob) -> str | None:
    # The event loop's own way to start a process would copy this one's page tables, and pause the cameras.
    child = await asyncio.to_thread(_start_child)
    try:
        _, errors = await asyncio.to_thread(lambda: child.communicate(pickle.dumps(job), _TIME_LIMIT_S))
    finally:
        child.kill()
    last_words = errors.decode(errors="replace").strip().rpartition("\n")[2]
    return (last_words or "its process was ended") if child.returncode else None


def _start_child() -> "subprocess.Popen[bytes]":
    child = subprocess.Popen(
        command_for(__name__),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    with suppress(OSError):  # ours is lower still
        os.setpriority(os.PRIO_PROCESS, child.pid, _NICENESS)
    return child


def _draw(job: VideoJob) -> None:
    from ..video import AnnotatedVideo

    rate_hz = min(job.settings.rate_hz, _MAX_FPS)
    results = job.results[::-1]
    with open_source(job.clip) as source, AnnotatedVideo(job.video, source.sensor, rate_hz) as video:
        front_end = FrontEnd(source.sensor, job.settings)
        for window in _windows(source, rate_hz, job.start_us, results[0].t_us):
            while len(results) > 1 and results[-2].t_us <= window.end_us + 0.5e6 / rate_hz:
                results.pop()
            video.add(front_end.step(window).surface_image(), replace(results[-1], seq=window.index))


def _windows(source: Source, rate_hz: float, start_us: int, end_us: int) -> Iterator[Window]:
    """Over the clip's whole span, though it may begin or end without events."""
    cutter = WindowCutter(rate_hz, imu_wait(source))
    cutter.advance(start_us)
    for packet in source:
        cutter.feed(packet)
        yield from iter(cutter.pop, None)
    cutter.advance(end_us)
    cutter.finish()
    yield from iter(cutter.pop, None)


def main() -> None:
    """The child's side: the job comes on standard input."""
    try:
        _draw(pickle.load(sys.stdin.buffer))
    except (EvliveError, OSError) as error:
        sys.exit(getattr(error, "strerror", None) or str(error))
