"""Motion compensation (AIMC): of single events by a gyro, and of a whole stream by a gyro or its events.

virtual_camera.py                       the way in: chooses the source of the rotation, and keeps the canvas
stabilizer.py, exact_warp.py, ...       turn events by a track of rates, whoever measured them
gyro_faults.py, gyro_check.py           whether the gyro can be believed
event_gyro.py                           the rates from events: when to search, and when to give up. It uses
    turn_fit.py                             the search,
    turn_tracker.py, turn_filter.py         the following,
    edge_map.py, tile_votes.py              what those two share, and
    background.py                           the test that tells a turning camera from a moving thing
"""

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
