"""A series of pictures as a scene, which a simulated camera can shake before."""

import math
from collections.abc import Iterable

import numpy as np

from evlive.drivers.packets import Image
from evlive.drivers.simulator import Layer


class FrameScene:
    """A scene that plays frames once. Between two of them it fades from one to the next."""

    def __init__(self, frames: Iterable[Image], frame_hz: float) -> None:
        self._frames = iter(frames)
        self._frame_hz = frame_hz
        self._index = -1
        self._pair: tuple[Image | None, Image | None] = (None, next(self._frames, None))

    def __call__(self, t_s: float) -> list[Layer]:
        """The video at a time in seconds, or nothing after its end."""
        position = round(t_s * self._frame_hz, 6)
        while self._index < math.floor(position):
            self._index += 1
            self._pair = (self._pair[1], next(self._frames, None))
        (earlier, later), share = self._pair, position - self._index
        if earlier is None or (later is None and share):
            return []
        return [Layer(earlier + np.float32(share) * (later - earlier) if later is not None else earlier)]
