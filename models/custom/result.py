"""What a user's own model found. `t_us` is the end of the window whose surface it was given."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from ..declaration import Box


@dataclass(frozen=True, slots=True)
class ScoredLabel:
    """One class, and its probability."""

    label: str
    score: float


@dataclass(frozen=True, slots=True)
class LabelledBox:
    """One object. `box` is left, top, width and height."""

    label: str
    score: float
    box: Box


@dataclass(frozen=True, slots=True)
class RawAnswer:
    """The model's outputs as nested lists, by their names in the file."""

    t_us: int
    outputs: dict[str, Any]


@dataclass(frozen=True, slots=True)
class ClassesAnswer:
    """The likeliest classes, best first."""

    t_us: int
    classes: tuple[ScoredLabel, ...]


@dataclass(frozen=True, slots=True)
class BoxesAnswer:
    """The objects, best first."""

    t_us: int
    boxes: tuple[LabelledBox, ...]


@dataclass(frozen=True, slots=True)
class KeypointsAnswer:
    """Each point's x, y and score, in the model's order."""

    t_us: int
    keypoints: tuple[tuple[float, float, float], ...]


Answer: TypeAlias = RawAnswer | ClassesAnswer | BoxesAnswer | KeypointsAnswer
