"""A real video of a face, as a figure in a scene."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from evlive.drivers.packets import Floats, Image
from evlive.models.faces.geometry import box_of

from . import meshes
from .choreography import Stance
from .labels import MODEL_LABEL_WEIGHT, Expression, Label


class TalkingHead:
    """Plays `frames` from frame `first` at `frame_hz`, scaled so that the face's longer side is `face_px`."""

    def __init__(
        self,
        frames: NDArray[np.uint8],
        mesh: Floats,
        first: int,
        frame_hz: float,
        face_px: float,
        gamma: float,
    ) -> None:
        left, top, width, height = box_of(meshes.mesh_points(mesh[first]))
        self._scale = face_px / max(width, height)
        self.center = self._scale * np.array([left + width / 2, top + height / 2])
        self._frames, self._first, self._frame_hz = frames, first, frame_hz
        self._shades = (np.arange(256, dtype=np.float32) / 255) ** np.float32(gamma)
        self._tracks = (mesh, meshes.eyes_open(mesh), meshes.mouth_open(mesh), meshes.gaze_yaw_rad(mesh))

    def draw(self, stance: Stance) -> tuple[Image, None]:
        """The video at that time, which is opaque."""
        index, share = self._position(stance.t_s)
        frame = cv2.addWeighted(self._frames[index], 1 - share, self._frames[index + 1], share, 0)
        scaled = cv2.resize(frame, None, fx=self._scale, fy=self._scale, interpolation=cv2.INTER_AREA)
        return self._shades[scaled], None

    def label(self, stance: Stance) -> Label:
        """Its face, in the pixels of that image."""
        index, share = self._position(stance.t_s)
        mesh, eyes, mouth, yaw_rad = (
            (1 - share) * track[index] + share * track[index + 1] for track in self._tracks
        )
        gaze = np.array([math.sin(yaw_rad), 0, math.cos(yaw_rad)])
        points = (meshes.mesh_points(mesh) + 0.5) * self._scale - 0.5
        return Label(points, MODEL_LABEL_WEIGHT, expression=Expression(eyes, mouth, gaze, exact=False))

    def _position(self, t_s: float) -> tuple[int, float]:
        index, share = divmod(min(self._first + t_s * self._frame_hz, len(self._frames) - 1.001), 1)
        return int(index), share
