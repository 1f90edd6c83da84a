"""Head pose from five landmarks, for a model that gives none."""

import math

import numpy as np

from evlive.drivers.packets import Floats

# A typical adult's eyes, nose tip and mouth corners in millimetres: x right, y down, z away from the camera.
HEAD_MM = np.array([(-31.5, 0, 0), (31.5, 0, 0), (0, 37, -32), (-26, 68, -4), (26, 68, -4)])
_FIT = np.linalg.pinv(HEAD_MM - HEAD_MM.mean(axis=0))


def head_pose(landmarks: Floats) -> tuple[float, float, float]:
    """The yaw, pitch and roll, in degrees, that best map a typical, distant head onto the landmarks.

    The head pitches, then yaws, then rolls. Noses differ, so each person has a pitch offset of a few degrees.
    """
    # Where the head's own right, down and backward axes point in the image.
    (right_x, right_y), (down_x, down_y), (back_x, back_y) = (_FIT @ landmarks).tolist()
    roll = math.atan2(right_y, right_x)
    cos, sin = math.cos(roll), math.sin(roll)
    pitch = math.atan2(cos * back_y - sin * back_x, cos * down_y - sin * down_x)
    yaw = math.atan2(-(cos * back_x + sin * back_y), math.hypot(right_x, right_y) * abs(math.cos(pitch)))
    return math.degrees(yaw), math.degrees(pitch), math.degrees(roll)


def facing_deg(yaw: float, pitch: float, roll: float) -> tuple[float, float]:
    """The yaw and pitch of the direction in which a head with that pose points."""
    yaw, pitch, roll = math.radians(yaw), math.radians(pitch), math.radians(roll)
    right, up = math.sin(yaw) * math.cos(pitch), math.sin(pitch)
    right, up = right * math.cos(roll) + up * math.sin(roll), up * math.cos(roll) - right * math.sin(roll)
    return math.degrees(math.atan2(right, math.cos(yaw) * math.cos(pitch))), math.degrees(math.asin(up))
