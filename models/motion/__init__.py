"""Motion compensation (AIMC): of single events by a gyro, and of a whole stream by a gyro or its events."""

from .groups import adaptive_groups
from .remap import Remap
from .settings import ScaleFactor, StabilizationSettings
from .stabilizer import Stabilizer
from .virtual_camera import View, VirtualCamera

__all__ = [
    "Remap",
    "ScaleFactor",
    "StabilizationSettings",
    "Stabilizer",
    "View",
    "VirtualCamera",
    "adaptive_groups",
]
