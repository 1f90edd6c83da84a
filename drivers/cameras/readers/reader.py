"""What a reader must do for one kind of camera."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

EVENT_DTYPE = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("p", "u1")], align=True)
IMU_DTYPE = np.dtype([("t", "<i8"), ("gyro", "<f4", 3), ("accel", "<f4", 3)])
NO_EVENTS = np.zeros(0, EVENT_DTYPE)
NO_IMU = np.zeros(0, IMU_DTYPE)
NO_CLOCK = -1
NO_PERMISSION = (
    "a camera is plugged in, but there is no permission to open {node}; "
    "install evlive's udev rules and join the plugdev group, or pass USB through to the container"
)


class ReaderError(Exception):
    """The camera cannot be read now. Any other exception counts as this one."""

    kind = "lost"


class AbsentError(ReaderError):
    """No such camera is connected."""

    kind = "absent"


class RefusedError(ReaderError):
    """The address or a setting is wrong, so trying again is no use."""

    kind = "refused"


class Batch(NamedTuple):
    """What one `read` gives. `clock_us` is the camera's time after these events, if it is known."""

    events: Any = NO_EVENTS
    imu: Any = NO_IMU
    """On the device's own axes and in its own units."""
    clock_us: int = NO_CLOCK
    events_dropped: int = 0
    """Events that the SDK lost before or among these."""


class Reader(ABC):
    """One open camera. Settings that it has no method for are reported to the user as unused."""

    sdk_module: str
    sdk_advice: str
    """What to do when the SDK does not load."""
    usb_ids: "tuple[str, ...]" = ()
    """Patterns for `vendor:product`."""
    usb_advice = "check the cable and the udev rules"
    """What to do when no camera is found."""
    sdk_environment: "tuple[tuple[str, str], ...]" = ()
    """Defaults for the environment variables that the SDK reads as it loads."""

    name: str
    """The source's name, `scheme:address`, that opens this very camera again."""
    width: int
    height: int
    has_imu = False
    imu_delay_us = 0
    """By how much the IMU's readings lag behind their times."""
    always_sends = True
    """The camera sends something even in a still scene, so silence means that it is lost."""

    @abstractmethod
    def __init__(self, sdk: Any, address: str, batch_us: int) -> None:
        """Open the camera at `address`, or the first one if that is empty."""

    @staticmethod
    def discover(sdk: Any) -> "list[str]":
        """The source names of the connected cameras."""
        return []

    @staticmethod
    def explain(error: Exception) -> str:
        """One line for the user about an exception, the SDK's own included."""
        return str(error) or repr(error)

    def set_biases(self, biases: "dict[str, Any]") -> bool:
        """Apply biases by the vendor's names. False if it has none; a wrong one raises `RefusedError`."""
        return False

    def set_max_event_rate_hz(self, events_per_s: int) -> bool:
        """Limit the event rate. False if it cannot; a wrong limit raises `RefusedError`."""
        return False

    def set_roi(self, left: int, top: int, width: int, height: int) -> None:  # noqa: B027
        """Send only this region, in pixels. It is optional: the parent discards what lies outside."""

    def start(self) -> None:  # noqa: B027
        """Called once the settings are in place."""

    @abstractmethod
    def read(self) -> "Batch | None":
        """What has arrived, or None. It must not wait. A camera that has gone raises `ReaderError`."""

    def stop(self) -> None:  # noqa: B027
        """Leave the camera ready for its next user."""


def convert_events(parts: "list[Any]", time_field: str, polarity_field: str) -> Any:
    """Join an SDK's event arrays into one of ours."""
    if not parts:
        return NO_EVENTS
    # Joined as bytes, which is far quicker than field by field for many small parts.
    theirs = np.frombuffer(b"".join(parts), parts[0].dtype)
    events = np.zeros(len(theirs), EVENT_DTYPE)
    events["t"], events["p"] = theirs[time_field], theirs[polarity_field]
    events["x"], events["y"] = theirs["x"], theirs["y"]
    return events
