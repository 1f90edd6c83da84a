"""Events and IMU samples, in the one form that every source delivers."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

EVENT_DTYPE = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("p", "u1")], align=True)
"""Time in microseconds, column, row, and polarity (1 brighter, 0 darker)."""

IMU_DTYPE = np.dtype([("t", "<i8"), ("gyro", "<f4", 3), ("accel", "<f4", 3)])
"""Time in microseconds, rad/s and m/s², in the camera frame: x right, y down, z forward."""

Events: TypeAlias = NDArray[Any]
ImuSamples: TypeAlias = NDArray[Any]
Image: TypeAlias = NDArray[np.float32]
Floats: TypeAlias = NDArray[np.floating[Any]]


def make_events(t_us: ArrayLike = (), x: ArrayLike = (), y: ArrayLike = (), p: ArrayLike = ()) -> Events:
    """Join columns into an array of `EVENT_DTYPE`; with no arguments, an empty one.

    Args:
        t_us: Times in microseconds.
        x: Columns, in pixels from the left.
        y: Rows, in pixels from the top.
        p: Polarities. Above 0 is ON (brighter), and 0 or -1 is OFF.
    """
    events = np.zeros(np.size(t_us), EVENT_DTYPE)
    events["t"], events["x"], events["y"], events["p"] = t_us, x, y, np.greater(p, 0)
    return events


def make_imu(t_us: ArrayLike = (), gyro: ArrayLike = 0.0, accel: ArrayLike = 0.0) -> ImuSamples:
    """Join columns into an array of `IMU_DTYPE`; with no arguments, an empty one.

    Args:
        t_us: Times in microseconds.
        gyro: [n, 3] in rad/s, in the camera frame: x right, y down, z forward.
        accel: [n, 3] in m/s², in the same frame.
    """
    samples = np.zeros(np.size(t_us), IMU_DTYPE)
    samples["t"], samples["gyro"], samples["accel"] = t_us, gyro, accel
    return samples


def join_events(parts: list[Events]) -> Events:
    """Concatenate contiguous event arrays. NumPy's own way copies field by field, ten times slower."""
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([part.view(np.uint8) for part in parts or [make_events()]]).view(EVENT_DTYPE)


def join_imu(parts: list[ImuSamples]) -> ImuSamples:
    """Concatenate as bytes: NumPy would spend longer on matching the fields than on these few samples."""
    return np.frombuffer(bytearray().join(part.tobytes() for part in parts), IMU_DTYPE)


def copy_events(events: Events) -> Events:
    """Copy a contiguous event array as bytes, for the same reason."""
    return events.view(np.uint8).copy().view(events.dtype)


@dataclass(frozen=True, slots=True)
class Packet:
    """The next stretch of a source's output. The receiver owns the arrays, which are contiguous.

    Every event lies on the sensor. Events come in the source's order, which is time order unless the
    source is faulty. The IMU samples may run a little ahead of the events or behind them.
    """

    events: Events
    imu: ImuSamples = field(default_factory=make_imu)
    clock_us: int | None = None
    """The source's time, if it knows it: no later packet should hold an earlier event."""
    events_dropped: int = 0
    """Events that the source received and could not deliver, such as ones outside the sensor."""
