"""A drawn head like the demo's, as a figure in a scene."""

import numpy as np

from evlive.drivers.demo.portrait import draw_portrait, random_features
from evlive.drivers.packets import Image
from evlive.models.faces.geometry import LANDMARKS, face_points

from ..scenes.chance import Rng
from .choreography import Stance
from .labels import Expression, Label


class DrawnHead:
    """Its lids move in a few steps, and nothing else in it moves."""

    def __init__(self, face_px: float, rng: Rng) -> None:
        features, self._openings = random_features(rng), np.linspace(1, 0, rng.integers(4, 9))
        self._portraits = [draw_portrait(features, round(face_px), each) for each in self._openings]
        self._points = face_points(self._portraits[0].box, self._portraits[0].landmarks)
        self.center = self._points[LANDMARKS:].mean(axis=0)

    def draw(self, stance: Stance) -> tuple[Image, Image]:
        """Its image and opacity."""
        portrait = self._portraits[self._step(stance)]
        return portrait.image, portrait.alpha

    def label(self, stance: Stance) -> Label:
        """Its face, in the pixels of that image."""
        eyes_open = np.full(2, self._openings[self._step(stance)])
        return Label(self._points, expression=Expression(eyes_open, 0.0, np.full(3, np.nan)))

    def _step(self, stance: Stance) -> int:
        return round(min(max(stance.lids), 1) * (len(self._openings) - 1))
