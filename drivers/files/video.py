"""Decodes an ordinary video as a player would show it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer

from ..errors import SourceError
from ..packets import Image
from ..source import Sensor

MAX_VIDEO_SIDE_PX = 640
"""Larger videos are shrunk to the size of an event sensor."""
_MAX_FRAME_S = 3600
# PyAV 19 always takes tags that are not UTF-8, and has no such argument. Python 3.10 gets an older PyAV.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


class Video:
    """A file's frames in grey, upright, and no larger than an event sensor. Each pass opens the file anew.

    Raises `SourceError` if it holds no video, or after the last good frame of a damaged one.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        unusable = f"{path}: no video can be decoded from it; convert it to H.264 in MP4"
        with self._open(lambda: unusable) as (container, stream):
            if (frame := next(container.decode(stream), None)) is None:
                raise SourceError(unusable)
            self.frame_hz = float(stream.average_rate or stream.guessed_rate or 25)
            """The mean rate."""
            # A cut AVI tells its true length only by its number of frames.
            self.duration_s = max(
                (container.duration or 0) / av.time_base, stream.frames * float(stream.time_base or 0)
            )
            matrix = frame.side_data.get("DISPLAYMATRIX")
            self._display = (
                np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2] if matrix else np.eye(2)
            )
            width, height = frame.width * float(stream.sample_aspect_ratio or 1), float(frame.height)
        self.scale = min(1.0, MAX_VIDEO_SIDE_PX / max(width, height))
        self._size = max(1, round(width * self.scale)), max(1, round(height * self.scale))
        height, width = self._upright(np.empty(self._size[::-1], np.float32)).shape
        self.sensor = Sensor(width, height)

    def __iter__(self) -> Iterator[Image]:
        return (image for _, image in self.timed_frames())

    def timed_frames(self) -> Iterator[tuple[float, Image]]:
        """Each frame from 0 to 1, and its time in seconds since the first."""
        t_s, stamp, reached_s, count = 0.0, None, 0.0, 0

        def damage() -> str:
            return (
                f"{self._path}: cut or damaged after frame {count}, at {t_s:.1f} s of {self.duration_s:.1f}"
            )

        with self._open(damage) as (container, stream):
            tick_s = float(stream.time_base or 0)
            for packet in container.demux():
                if packet.pts is not None and packet.time_base:  # the sound may be longer than the picture
                    reached_s = max(
                        reached_s, float((packet.pts + (packet.duration or 0)) * packet.time_base)
                    )
                for frame in stream.decode(packet) if packet.stream is stream else ():
                    # An AVI stores no times to show frames at, and FFmpeg's guesses are out of order.
                    before, stamp = stamp, frame.dts if container.format.name == "avi" else frame.pts
                    step_s = 0.0 if before is None or stamp is None else (stamp - before) * tick_s
                    if count:  # a bare stream has no times, and joined ones start over
                        t_s += step_s if 0 < step_s < _MAX_FRAME_S else 1 / self.frame_hz
                    count += 1
                    grey = cv2.resize(
                        frame.to_ndarray(format="gray", threads=1), self._size, interpolation=cv2.INTER_AREA
                    )
                    yield t_s, self._upright(grey.astype(np.float32) / np.float32(255))
        # Containers estimate their length, so only a large shortfall means damage.
        if max(reached_s, t_s) < 0.9 * self.duration_s - 2 / self.frame_hz:
            raise SourceError(damage())

    def _upright(self, image: Image) -> Image:
        """The display matrix takes a row vector (x, y) to the screen: a quarter turn, a mirror, or both."""
        (x_to_x, x_to_y), (y_to_x, y_to_y) = self._display.tolist()
        if abs(x_to_y) > abs(x_to_x):
            image, x_to_x, y_to_y = image.T, y_to_x, x_to_y
        return np.ascontiguousarray(image[:: -1 if y_to_y < 0 else 1, :: -1 if x_to_x < 0 else 1])

    @contextmanager
    def _open(self, complaint: Callable[[], str]) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        try:
            # An absolute path cannot be mistaken for one of FFmpeg's protocols.
            with av.open(str(self._path.absolute()), **_ANY_TAGS) as container:
                if not container.streams.video:
                    raise SourceError(complaint())
                stream = container.streams.video[0]
                # A forked worker would wait for ever for threads that it lacks.
                stream.codec_context.thread_count = 1
                yield container, stream
        except av.FFmpegError as error:
            raise SourceError(complaint()) from error
