"""Draws results on the surface, and saves them as an MP4."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import cycle
from pathlib import Path

import av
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
    """Plays in real time at any rate: windows beyond `_MAX_FPS` a second are left out.

    A write that fails raises `OSError`, and leaves no file.
    """

    def __init__(self, path: Path, sensor: Sensor, rate_hz: float) -> None:
        if path.suffix.lower() != ".mp4":
            raise SettingsError(f"--video writes MP4, so its name must end in .mp4, not {path.name!r}")
        self._path = path
        self._zoom = math.ceil(_MIN_SIDE_PX / max(sensor.width, sensor.height))
        self._size = (sensor.width * self._zoom + 1) // 2 * 2, (sensor.height * self._zoom + 1) // 2 * 2
        fps = Fraction(min(rate_hz, _MAX_FPS)).limit_denominator(1001)
        self._rate_hz, self._windows_per_frame, self._frames = rate_hz, rate_hz / fps, 0
        self._has_failed = False
        path.touch()  # FFmpeg would only find out at the first frame
        # An absolute path cannot be mistaken for one of FFmpeg's protocols.
        self._container = av.open(str(path.absolute()), "w", format="mp4")
        self._stream = self._container.add_stream("libx264", fps, {"preset": "superfast"})
        codec = self._stream.codec_context
        (codec.width, codec.height), codec.thread_count = self._size, 1  # the other cores may serve cameras

    def wants(self, result: Result) -> bool:
        """Whether this window is due to become a frame."""
        return result.seq >= self._frames * self._windows_per_frame

    def add(self, surface: Image, result: Result) -> None:
        """Draw `result` on its signed surface, and append that as the next frame."""
        frame = np.asarray(
            cv2.cvtColor(cv2.resize(to_grey(surface)[0], self._size), cv2.COLOR_GRAY2BGR), np.uint8
        )
        pen = _Pen(frame, self._zoom)
        pen.caption(f"{(result.seq + 1) / self._rate_hz:.2f} s")
        for (name, stage), pen.colour in zip(STAGES.items(), cycle(_STAGE_COLOURS_BGR)):
            stage.draw(getattr(result, name), pen)
        picture = av.VideoFrame.from_ndarray(frame, "bgr24")
        picture.pts = self._frames
        with self._writing():
            self._container.mux(self._stream.encode(picture))
        self._frames += 1

    def __enter__(self) -> "AnnotatedVideo":
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._has_failed:
            with self._writing():
                self._container.mux(self._stream.encode())
                self._container.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            self._has_failed = True
            with suppress(av.FFmpegError):
                self._container.close()
            if self._path.is_file():
                self._path.unlink()  # an MP4 without its index does not play
            raise OSError(error.errno, error.strerror, str(self._path)) from None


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
