"""Events and IMU samples in: cameras, recordings and the simulator."""

from .errors import EvliveError, SourceError, SourceLostError
from .lens import Lens
from .packets import EVENT_DTYPE, IMU_DTYPE, Packet, make_events, make_imu
from .source import Sensor, Source
from .windows import Window

__all__ = [
    "EVENT_DTYPE",
    "IMU_DTYPE",
    "EvliveError",
    "Lens",
    "Packet",
    "Sensor",
    "Source",
    "SourceError",
    "SourceLostError",
    "Window",
    "make_events",
    "make_imu",
]
