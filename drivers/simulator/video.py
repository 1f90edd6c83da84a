"""Ordinary videos, seen through the simulator."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from ..errors import SourceError
from ..packets import Image
from ..source import Sensor
from .camera import SimulatedCamera
from .layers import Layer
from .pixels import Pixels

MAX_VIDEO_SIDE_PX = 640
"""Larger videos are shrunk to the size of an event sensor."""


class FrameScene:
    """A scene that plays frames once. Between two of them it fades from one to the next."""

    def __init__(self, frames: Iterable[Image], frame_hz: float) -> None:
        self._frames = iter(frames)
        self._frame_hz = frame_hz
        self._index = -1
        self._pair: tuple[Image | None, Image | None] = (None, next(self._frames, None))

    def __call__(self, t_s: float) -> list[Layer]:
        position = round(t_s * self._frame_hz, 6)
        while self._index < math.floor(position):
            self._index += 1
            self._pair = (self._pair[1], next(self._frames, None))
        (earlier, later), share = self._pair, position - self._index
        if earlier is None or (later is None and share):
            return []
        return [Layer(earlier + np.float32(share) * (later - earlier) if later is not None else earlier)]


class Video:
    """A video file's frames, in grey and no larger than an event sensor."""

    def __init__(self, path: Path) -> None:
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        self._path = path
        # An absolute path cannot be mistaken for one of FFmpeg's protocols.
        self._capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
        self.frame_hz = self._capture.get(cv2.CAP_PROP_FPS)
        self.frame_count = int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT))
        readable, self._frame = self._capture.read()
        if not readable or not 0.1 <= self.frame_hz <= 100_000:
            raise SourceError(f"{path}: no video can be decoded from it; convert it to H.264 in MP4")
        height, width = self._frame.shape[:2]
        self.scale = min(1.0, MAX_VIDEO_SIDE_PX / max(width, height))
        self.sensor = Sensor(round(width * self.scale), round(height * self.scale))

    def __iter__(self) -> Iterator[Image]:
        size = (self.sensor.width, self.sensor.height)
        readable, frame, frames_read = True, self._frame, 0
        while readable:
            grey = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), size, interpolation=cv2.INTER_AREA)
            yield grey.astype(np.float32) / np.float32(255)
            frames_read += 1
            readable, frame = self._capture.read()
        self._capture.release()
        # Containers estimate their length, so only a large shortfall means damage.
        if frames_read < 0.9 * self.frame_count - 2:
            raise SourceError(f"{self._path}: cut or damaged after frame {frames_read} of {self.frame_count}")


class _VideoCamera(SimulatedCamera):
    format = "video"

    def __init__(self, path: Path, pixels: Pixels | None) -> None:
        self._video = video = Video(path)
        scene = FrameScene(video, video.frame_hz)
        width, height = video.sensor.width, video.sensor.height
        # The pixels fade between steps by themselves, so one step a frame is enough.
        super().__init__(scene, width, height, pixels=pixels, step_hz=video.frame_hz, name=str(path))

    @property
    def progress(self) -> float | None:
        count = self._video.frame_count
        return min(1.0, self._t_s * self._video.frame_hz / count) if count > 0 else None


def open_video(path: Path | str, pixels: Pixels | None = None) -> SimulatedCamera:
    """The events that a camera would have sent of the video's scene."""
    return _VideoCamera(Path(path), pixels)
