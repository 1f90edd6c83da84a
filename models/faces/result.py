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
class Gaze:
    """Where the eyes look, the head's turn included. Degrees, with the signs of `Pose`."""

    yaw: float
    pitch: float


@dataclass(frozen=True, slots=True)
class Blink:
    """From when the lids began to close until they were mostly open again."""

    t_us: int
    duration_us: int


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
    eyes_open: tuple[float, float] | None = None
    """From 0, shut, to 1; image-left first. None unless both eyes can be seen."""
    blinks: int | None = None
    """How many since the face appeared. None if `faces.eyes` is off, or below 10 windows a second."""
    last_blink: Blink | None = None
    gaze_deg: Gaze | None = None
    mouth_open: float | None = None
    """From 0, shut, to 1, wide open."""
