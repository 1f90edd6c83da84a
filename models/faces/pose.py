"""Head pose from five landmarks."""

import math

import numpy as np

from evlive.drivers.packets import Floats

from .result import Pose

# A typical adult's eyes, nose tip and mouth corners in millimetres: x right, y down, z away from the camera.
HEAD_MM = np.array([(-31.5, 0, 0), (31.5, 0, 0), (0, 37, -32), (-26, 68, -4), (26, 68, -4)])
_FIT = np.linalg.pinv(HEAD_MM - HEAD_MM.mean(axis=0))


def head_pose(landmarks: Floats) -> Pose:
    """The turn that best maps a typical head onto the landmarks, as seen from far away.

    The head pitches, then yaws, then rolls. Noses differ, so each person has a pitch offset of a few degrees.
    """
    # Where the head's own right, down and backward axes point in the image.
    (right_x, right_y), (down_x, down_y), (back_x, back_y) = (_FIT @ landmarks).tolist()
    roll = math.atan2(right_y, right_x)
    cos, sin = math.cos(roll), math.sin(roll)
    pitch = math.atan2(cos * back_y - sin * back_x, cos * down_y - sin * down_x)
    yaw = math.atan2(-(cos * back_x + sin * back_y), math.hypot(right_x, right_y) * abs(math.cos(pitch)))
    return Pose(*(round(math.degrees(angle), 1) for angle in (yaw, pitch, roll)))
