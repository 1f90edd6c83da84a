"""Motion compensation from the gyro (AIMC): of single events, and of a whole stream in a virtual camera."""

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
