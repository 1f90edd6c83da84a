"""A face as nine points, so that one mapping of points carries its landmarks and its box.

The five landmarks come first, then the middles of the box's left, right, top and bottom sides. Unlike
corners, those keep the box's size when the view rolls.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from evlive.drivers.packets import Floats

from ..tracking.boxes import Box

LANDMARKS = 5
MIRRORED_ORDER = [1, 0, 2, 4, 3, 6, 5, 7, 8]
_SIDES = np.array([(0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)])


def face_points(box: ArrayLike, landmarks: ArrayLike) -> Floats:
    corner, size = np.reshape(box, (2, 2))
    return np.concatenate([np.reshape(landmarks, (LANDMARKS, 2)), corner + size * _SIDES])


def box_of(points: Floats) -> Box:
    left, right, top, bottom = points[LANDMARKS:].tolist()
    width, height = math.dist(left, right), math.dist(top, bottom)
    x, y = (left[0] + right[0] + top[0] + bottom[0]) / 4, (left[1] + right[1] + top[1] + bottom[1]) / 4
    return x - width / 2, y - height / 2, width, height
