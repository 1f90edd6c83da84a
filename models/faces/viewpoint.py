"""Chooses the view in which faces are followed.

A turn that is read from the events is the background's. If the camera pans along with a face, or scenery
slides past behind it, undoing that turn smears the face.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..frontend import Observation
from ..motion import Remap
from ..tracking.boxes import center
from .result import Face

_MEMORY_S = 0.5
_BLURRING_SIDES_PER_S = 0.4
"""About 30 degrees a second. The models bear a slower shake without help."""


class Viewpoint:
    """Under a turn from the events: the sensor's own view, unless faces are much steadier on the canvas."""

    def __init__(self) -> None:
        self._on_sensor = False
        self._canvas_lead = 0.0
        self._to_sensor: Remap | None = None
        self._faces: dict[int, Face] = {}

    def choose(self, seen: Observation) -> tuple[Observation, Remap | None]:
        """The view for this window and, if the last window had the other one, the way over from that."""
        unturned = seen.unturned if self._canvas_lead <= 0 else None
        was_on_sensor, self._on_sensor = self._on_sensor, unturned is not None
        if self._to_sensor is None or self._on_sensor == was_on_sensor:
            return unturned or seen, None
        return (unturned, self._to_sensor) if unturned else (seen, self._to_sensor.inverse())

    def learn(self, seen: Observation, faces: Sequence[Face]) -> None:
        """Take the faces whose places are known after this window."""
        if seen.unturned and self._to_sensor:
            dt_s = seen.window.duration_s
            saved = (
                self._saved_px2(seen, self._to_sensor, faces) / (max(seen.unturned.planes.shape) * dt_s) ** 2
            )
            kept = math.exp(-dt_s / _MEMORY_S)
            self._canvas_lead = kept * self._canvas_lead + (saved - _BLURRING_SIDES_PER_S**2) * dt_s
        else:
            self._canvas_lead = 0.0
        self._faces, self._to_sensor = {face.id: face for face in faces}, seen.view.to_sensor

    def _saved_px2(self, seen: Observation, last_to_sensor: Remap, faces: Sequence[Face]) -> float:
        """The faces' mean squared step on the sensor, less that on the canvas."""
        starts, ends = [], []
        for face in faces:
            if before := self._faces.get(face.id):
                starts.append(center(before.box))
                # A face that sends no events has not moved on the sensor.
                ends.append(center((before if face.t_us == before.t_us else face).box))
        optics = last_to_sensor.optics
        start = np.array(starts or [(optics.width / 2, optics.height / 2)])
        on_canvas = last_to_sensor.inverse_points(start)
        turned = seen.view.to_sensor.points(
            seen.view.moved.points(on_canvas) if seen.view.moved else on_canvas
        )
        # Until there is a face, the scene stands in for one.
        end = np.array(ends) if ends else turned
        return float((np.square(end - start) - np.square(end - turned)).sum()) / len(start)
