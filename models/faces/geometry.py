"""A face as nine points, so that one mapping of points carries its landmarks and its box.

The five landmarks come first, then the middles of the box's left, right, top and bottom sides. Unlike
corners, those keep the box's size when the view rolls.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from evlive.drivers.packets import Floats

LANDMARKS = 5
MIRRORED_ORDER = [1, 0, 2, 4, 3, 6, 5, 7, 8]
_SIDES = np.array([(0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)])

Box = tuple[float, float, float, float]
"""Left, top, width, height."""


def face_points(box: ArrayLike, landmarks: ArrayLike) -> Floats:
    corner, size = np.reshape(box, (2, 2))
    return np.concatenate([np.reshape(landmarks, (LANDMARKS, 2)), corner + size * _SIDES])


def box_of(points: Floats) -> Box:
    left, right, top, bottom = points[LANDMARKS:].tolist()
    width, height = math.dist(left, right), math.dist(top, bottom)
    x, y = (left[0] + right[0] + top[0] + bottom[0]) / 4, (left[1] + right[1] + top[1] + bottom[1]) / 4
    return x - width / 2, y - height / 2, width, height


def intersection(a: Box, b: Box) -> float:
    width = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    height = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    return max(0.0, width) * max(0.0, height)


def iou(a: Box, b: Box) -> float:
    shared = intersection(a, b)
    return shared / (a[2] * a[3] + b[2] * b[3] - shared) if shared else 0.0


def share_inside(box: Box, region: Box) -> float:
    return intersection(box, region) / max(box[2] * box[3], 1e-9)
