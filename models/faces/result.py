"""A face, as a result gives it."""

from dataclasses import dataclass

from ..declaration import Box, Point

LANDMARK_NAMES = ("eye_left", "eye_right", "nose", "mouth_left", "mouth_right")
"""Left and right as seen in the image."""


@dataclass(frozen=True, slots=True)
class Pose:
    """Degrees. Yaw is positive towards the image's right, pitch upwards, roll clockwise."""

    yaw: float
    pitch: float
    roll: float


@dataclass(frozen=True, slots=True)
class Face:
    """One face in one window. Its `id` stays with it, and is never reused."""

    id: int
    score: float
    t_us: int
    """When new events last showed the face. It stands still while the face does."""
    box: Box
    """Left, top, width, height."""
    landmarks: tuple[Point, ...]
    pose_deg: Pose
