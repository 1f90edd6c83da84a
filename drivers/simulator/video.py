"""Ordinary videos, seen through the simulator."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..files.video import Video
from ..packets import Packet
from ..source import Source
from .pixels import PixelArray, Pixels

_MAX_FADE_US = 250_000
"""Each frame fades into the next. One that is shown for longer than this holds still first."""


class _VideoSource(Source):
    format = "video"
    simulated = True

    def __init__(self, path: Path, pixels: Pixels) -> None:
        self._video, self._pixels = Video(path), pixels
        self.sensor, self.name = self._video.sensor, str(path)
        self._t_us = 0

    @property
    def progress(self) -> float | None:
        return min(1.0, self._t_us / 1e6 / self._video.duration_s) if self._video.duration_s else None

    def __iter__(self) -> Iterator[Packet]:
        pixels = PixelArray(self.sensor.width, self.sensor.height, self._pixels, np.random.default_rng(0))
        start_us, shown = 0, None
        for t_s, image in self._video.timed_frames():
            frame_us = self._t_us = round(t_s * 1e6)
            if shown is None:
                pixels.expose(image, 0, 0)
            for end_us in reversed(range(frame_us, start_us, -_MAX_FADE_US)):
                seen = image if end_us == frame_us or shown is None else shown
                yield Packet(pixels.expose(seen, start_us, end_us), clock_us=end_us)
                start_us = end_us
            shown = image


def open_video(path: Path | str, pixels: Pixels | None = None) -> Source:
    """The events that a camera would have sent of the video's scene. Every pass gives the same."""
    return _VideoSource(Path(path), pixels or Pixels())
