"""Draws results on the surface, and saves them as an MP4."""

import math
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from evlive.drivers import Sensor
from evlive.drivers.errors import SettingsError
from evlive.drivers.packets import Image
from evlive.models.declaration import Box, Point
from evlive.models.results import STAGES, Result

from .pictures import to_grey

_MAX_FPS = 30.0
_MIN_SIDE_PX = 640
_STAGE_COLOURS_BGR = ((150, 235, 70), (255, 180, 90), (200, 130, 255), (90, 230, 240))
_POINT_BGR, _TEXT_BGR = (60, 190, 255), (255, 255, 255)


class AnnotatedVideo:
    """Plays in real time at any rate: windows beyond `_MAX_FPS` a second are left out."""

    def __init__(self, path: Path, sensor: Sensor, rate_hz: float) -> None:
        if path.suffix.lower() != ".mp4":
            raise SettingsError(f"--video writes MP4, so its name must end in .mp4, not {path.name!r}")
        path.touch()  # OpenCV would not say why it cannot write
        self._zoom = math.ceil(_MIN_SIDE_PX / max(sensor.width, sensor.height))
        self._size = (sensor.width * self._zoom + 1) // 2 * 2, (sensor.height * self._zoom + 1) // 2 * 2
        fps = min(rate_hz, _MAX_FPS)
        self._rate_hz, self._windows_per_frame, self._frames = rate_hz, rate_hz / fps, 0
        self._writer = cv2.VideoWriter(str(path.resolve()), cv2.VideoWriter.fourcc(*"mp4v"), fps, self._size)
        if not self._writer.isOpened():
            raise SettingsError(f"OpenCV cannot write an MP4 to {path}")

    def wants(self, result: Result) -> bool:
        return result.seq >= self._frames * self._windows_per_frame

    def add(self, surface: Image, result: Result) -> None:
        frame = cv2.cvtColor(cv2.resize(to_grey(surface)[0], self._size), cv2.COLOR_GRAY2BGR)
        pen = _Pen(np.asarray(frame, np.uint8), self._zoom)
        pen.caption(f"{(result.seq + 1) / self._rate_hz:.2f} s")
        for (name, stage), pen.colour in zip(STAGES.items(), cycle(_STAGE_COLOURS_BGR)):
            stage.draw(getattr(result, name), pen)
        self._writer.write(frame)
        self._frames += 1

    def __enter__(self) -> "AnnotatedVideo":
        return self

    def __exit__(self, *exception: object) -> None:
        self._writer.release()


class _Pen:
    """Draws on a frame that is `zoom` times the sensor's size."""

    def __init__(self, frame: NDArray[np.uint8], zoom: int) -> None:
        self._frame, self._zoom = frame, zoom
        self._captions = 0
        self.colour = _TEXT_BGR

    def box(self, box: Box, label: str) -> None:
        left, top, width, height = box
        corner = self._place((left, top))
        cv2.rectangle(self._frame, corner, self._place((left + width, top + height)), self.colour, 2)
        _write(self._frame, label, (max(corner[0], 4), max(corner[1] - 8, 44)), self.colour)

    def point(self, point: Point) -> None:
        cv2.circle(self._frame, self._place(point), 3, _POINT_BGR, cv2.FILLED, cv2.LINE_AA)

    def line(self, start: Point, end: Point) -> None:
        cv2.line(self._frame, self._place(start), self._place(end), self.colour, 2, cv2.LINE_AA)

    def caption(self, text: str) -> None:
        self._captions += 1
        _write(self._frame, text, (10, 24 * self._captions), _TEXT_BGR)

    def _place(self, point: Point) -> tuple[int, int]:
        """A user's model may put a point anywhere, and OpenCV takes only 32 bits."""
        x, y = (round(min(max((value + 0.5) * self._zoom - 0.5, -1e5), 1e5)) for value in point)
        return x, y


def _write(frame: NDArray[np.uint8], text: str, at: tuple[int, int], colour: tuple[int, int, int]) -> None:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.6, 1)
    cv2.rectangle(
        frame, (at[0] - 3, at[1] - height - 3), (at[0] + width + 3, at[1] + 5), (0, 0, 0), cv2.FILLED
    )
    cv2.putText(frame, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour, 1, cv2.LINE_AA)
