"""A face as nine points, so that one mapping of points carries its landmarks and its box.

The five landmarks come first, then the middles of the box's left, right, top and bottom sides. Unlike
corners, those keep the box's size when the view rolls.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evlive.drivers.packets import Floats

from ..tracking.boxes import Box

LANDMARKS = 5
MIRRORED_ORDER = [1, 0, 2, 4, 3, 6, 5, 7, 8]
_SIDES = np.array([(0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)])


class Head(NamedTuple):
    """What the landmark model measures."""

    points: Floats
    pose_deg: tuple[float, float, float]
    """Yaw, pitch and roll. The roll counts from the line through the box's left and right sides."""


def face_points(box: ArrayLike, landmarks: ArrayLike) -> Floats:
    """The nine points of an upright box and five landmarks."""
    corner, size = np.reshape(box, (2, 2))
    return np.concatenate([np.reshape(landmarks, (LANDMARKS, 2)), corner + size * _SIDES])


def box_of(points: Floats) -> Box:
    """The upright box of the same middle and size as that of nine points."""
    left, right, top, bottom = points[LANDMARKS:].tolist()
    width, height = math.dist(left, right), math.dist(top, bottom)
    x, y = (left[0] + right[0] + top[0] + bottom[0]) / 4, (left[1] + right[1] + top[1] + bottom[1]) / 4
    return x - width / 2, y - height / 2, width, height


def box_roll_deg(points: Floats) -> float:
    """How far the box of nine points is turned clockwise."""
    (left_x, left_y), (right_x, right_y) = points[LANDMARKS : LANDMARKS + 2].tolist()
    return math.degrees(math.atan2(right_y - left_y, right_x - left_x))
