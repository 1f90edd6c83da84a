from .errors import EvliveError, SettingsError, SourceError, SourceLostError
from .lens import Lens
from .opening import open_source
from .packets import EVENT_DTYPE, IMU_DTYPE, Packet, make_events, make_imu
from .settings import SourceSettings
from .source import Sensor, Source
from .windows import Window, cut_windows

__all__ = [
    "EVENT_DTYPE",
    "IMU_DTYPE",
    "EvliveError",
    "Lens",
    "Packet",
    "Sensor",
    "SettingsError",
    "Source",
    "SourceError",
    "SourceLostError",
    "SourceSettings",
    "Window",
    "cut_windows",
    "make_events",
    "make_imu",
    "open_source",
]
