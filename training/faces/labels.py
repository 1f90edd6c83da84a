"""A stream of events, and the faces that are truly in it."""

from collections.abc import Callable
from dataclasses import dataclass

from evlive.drivers.packets import Floats
from evlive.drivers.source import Source


@dataclass(frozen=True, slots=True)
class Label:
    points: Floats
    """In sensor pixels; see faces/geometry.py."""
    landmark_weight: float = 1.0
    """1 for landmarks that people placed, less for a model's, and 0 for none."""
    ignored: bool = False
    """Mostly hidden or outside: it counts neither as found nor as missed."""


@dataclass(frozen=True, slots=True)
class Clip:
    source: Source
    labels_at: Callable[[int], list[Label] | None]
    """The faces at a time in microseconds, or None if that time is not labelled."""
