"""What the pipeline finds in a window. Positions are pixels of the upright image at the window's end."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

LANDMARK_NAMES = ("eye_left", "eye_right", "nose", "mouth_left", "mouth_right")
"""Left and right as seen in the image."""

Stage: TypeAlias = Literal["action", "detector", "landmarks"]
SHEDDING_ORDER: tuple[Stage, ...] = ("action", "detector", "landmarks")


@dataclass(frozen=True, slots=True)
class Pose:
    """Degrees. Yaw is positive towards the image's right, pitch upwards, roll clockwise."""

    yaw: float
    pitch: float
    roll: float


@dataclass(frozen=True, slots=True)
class Face:
    id: int
    score: float
    t_us: int
    """When the face was last measured."""
    box: tuple[float, float, float, float]
    """Left, top, width, height."""
    landmarks: tuple[tuple[float, float], ...]
    pose_deg: Pose


@dataclass(frozen=True, slots=True)
class Action:
    label: str
    score: float
    t_us: int
    """The end of the span that the label describes."""


@dataclass(frozen=True, slots=True)
class Result:
    seq: int
    """The window's index."""
    t_us: int
    """The window's end, in the source's own time."""
    events: int
    """Events in the window, before the noise filter."""
    stabilized: bool
    skipped: tuple[Stage, ...]
    faces: tuple[Face, ...]
    action: Action | None
