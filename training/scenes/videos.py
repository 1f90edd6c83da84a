"""Real videos as scenes. A pose model has labelled one person in a few frames of each."""

import cv2
import numpy as np

from evlive.drivers.packets import Floats, Image

from .chance import Rng, pick
from .library import Library
from .scene import TruePerson

_FRAME_HZ = 30


class VideoScene:
    """One of the library's videos, `height` pixels high, at a random speed and contrast."""

    complete = False

    def __init__(self, rng: Rng, library: Library, height: int) -> None:
        name = pick(rng, library.videos)
        self._poses = {int(frame): pose for frame, pose in library.poses[name].items()}
        capture = cv2.VideoCapture(str(library.data / name))
        self._frames: list[Image] = []
        self._scale = height / capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
        self.width, self.height = round(capture.get(cv2.CAP_PROP_FRAME_WIDTH) * self._scale), height
        tones = (np.linspace(0, 1, 256) ** rng.uniform(0.8, 2)).astype(np.float32)
        while len(self._frames) <= max(self._poses) and (picture := capture.read()[1]) is not None:
            grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
            self._frames.append(
                tones[np.asarray(cv2.resize(grey, (self.width, height), interpolation=cv2.INTER_AREA))]
            )
        self.t_s: Floats = np.arange(len(self._frames)) / (_FRAME_HZ * rng.uniform(0.7, 1.2))

    def image(self, frame: int) -> Image:
        """The frame's brightness, from 0 to 1."""
        return self._frames[frame]

    def people(self, frame: int) -> list[TruePerson] | None:
        """The labelled person, or None if this frame has no label."""
        if frame not in self._poses:
            return None
        box, joints = (self._scale * np.array(self._poses[frame][key]) for key in ("box", "joints"))
        seen = ((joints >= 0) & (joints < (self.width, self.height))).all(axis=1)
        mask, (x0, y0, x1, y1) = np.zeros((self.height, self.width), bool), box.astype(int)
        mask[y0:y1, x0:x1] = True
        return [TruePerson(1, box, joints, np.full((2, 2), np.nan), seen, mask, None, None)]
