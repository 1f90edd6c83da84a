"""A stream of events, and the faces that are truly in it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evlive.drivers.packets import Floats
from evlive.drivers.source import Source

MODEL_LABEL_WEIGHT = 0.3


@dataclass(frozen=True, slots=True)
class Expression:
    """The eyes and the mouth. What is not known is NaN."""

    eyes_open: Floats
    mouth_open: float
    gaze: Floats
    """A unit vector: right, down, and towards the camera."""
    exact: bool = True
    """False for a model's labels, whose gaze is level."""
    covered: tuple[bool, ...] = (False, False, False)
    """Each eye, and the mouth."""

    @property
    def gaze_deg(self) -> Floats:
        """Yaw and pitch, with the signs of a result's."""
        right, down, towards = self.gaze
        return np.degrees([np.arctan2(right, towards), np.arcsin(-down)])


@dataclass(frozen=True, slots=True)
class Label:
    """One true face."""

    points: Floats
    """In sensor pixels; see faces/geometry.py."""
    landmark_weight: float = 1.0
    """1 for landmarks that people placed, less for a model's, and 0 for none."""
    ignored: bool = False
    """Mostly hidden or outside: it counts neither as found nor as missed."""
    pose_deg: Floats | None = None
    """Yaw, pitch and roll, where they are known."""
    expression: Expression | None = None


@dataclass(frozen=True, slots=True)
class LabelledClip:
    """Events, and a way to ask what they show."""

    source: Source
    labels_at: Callable[[int], list[Label] | None]
    """The faces at a time in microseconds, or None if that time is not labelled."""
