"""The people stage's part of a result."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..actions import PersonAction
from ..declaration import Box

Posture: TypeAlias = Literal["standing", "sitting", "lying"]
POSTURES: tuple[Posture, ...] = ("standing", "sitting", "lying")
JOINT_NAMES = (
    "head",
    *(
        f"{joint}_{side}"
        for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("left", "right")
    ),
)
"""Left and right as seen in the image: the left arm is the one whose upper half lies further left."""
BONES = (
    (0, 1),
    (0, 2),
    (1, 2),
    (1, 7),
    (2, 8),
    (7, 8),
    *((joint, joint + 2) for joint in (1, 2, 3, 4, 7, 8, 9, 10)),
)
"""The pairs of joints that a skeleton is drawn between."""


@dataclass(frozen=True, slots=True)
class Person:
    """One person in one window. Their `id` stays with them, and is never reused."""

    id: int
    score: float
    t_us: int
    """When they were last measured. It stays behind while they are at rest."""
    box: Box
    """Left, top, width, height."""
    joints: tuple[tuple[float, float, float], ...]
    """x, y and score of each of `JOINT_NAMES`. A joint with a low score is a guess, or outside the image."""
    posture: Posture | None
    """None between two postures, or when too little shows."""
    face_id: int | None
    """The face on their head, if one is found."""
    action: PersonAction | None = None
    """None until it is known, and while the action stage is off or stale."""
