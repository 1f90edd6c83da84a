"""The exact warp: undistort, rotate by the orientation at the event's own time, distort."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Floats

from .gyro_track import GyroTrack, knot_before
from .optics import Optics, pixel_ray, project, unpack
from .rotations import multiply

_RUN = 1024  # events; their rays stay in the first-level cache
_NEVER_US = 2**63 - 1


def warp_exactly(events: Events, optics: Optics, track: GyroTrack, to_target: Floats) -> Floats:
    """[2, n]: columns and rows in a camera whose frame `to_target` reaches from the track's fixed one."""
    xy = np.empty((2, len(events)), np.float32)
    _warp(events, optics.rays, optics.terms, track.t_us, track.orientations, to_target, xy[0], xy[1])
    return xy


@kernel
def _warp(
    events: Events,
    rays: Floats,
    terms: Floats,
    knots_us: NDArray[np.int64],
    orientations: Floats,
    to_target: Floats,
    x: Floats,
    y: Floats,
) -> None:
    """Events between the same two knots form a run: gathered one by one, then rotated in vectors."""
    lens = unpack(terms)
    u, v, elapsed_us = np.empty(_RUN, np.float32), np.empty(_RUN, np.float32), np.empty(_RUN, np.float32)
    start, end = np.empty((3, 3)), np.empty((3, 3))
    done = 0
    while done < len(events):
        knot = knot_before(knots_us, events[done].t)
        before, after = max(knot, 0), min(knot + 1, len(knots_us) - 1)
        # Outside the track the orientation holds, and a run starts at its first event.
        from_us = knots_us[before] if before < after else events[done].t
        to_us = knots_us[knot + 1] if knot < after else _NEVER_US
        count = _gather(events[done : done + _RUN], from_us, to_us, rays, lens, u, v, elapsed_us)
        multiply(to_target, orientations[before], start)
        multiply(to_target, orientations[after], end)
        _rotate(u[:count], v, elapsed_us, start, end, 1 / max(1.0, to_us - from_us), lens, x[done:], y[done:])
        done += count


@kernel
def _gather(
    events: Events,
    from_us: int,
    to_us: int,
    rays: Floats,
    lens: tuple[Any, ...],
    u: Floats,
    v: Floats,
    elapsed_us: Floats,
) -> int:
    """The rays and times of the leading events that fall in the span, and of the first one in any case."""
    for i in range(len(events)):
        event = events[i]
        if i > 0 and not from_us <= event.t < to_us:
            return i
        elapsed_us[i] = event.t - from_us
        u[i], v[i] = pixel_ray(event, rays, lens)
    return len(events)


@kernel
def _row(start: Floats, end: Floats, row: int, per_us: float) -> tuple[Any, ...]:
    """A row of the rotation, then its change in a microsecond."""
    a, b, single = start[row], end[row], np.float32
    changes = single((b[0] - a[0]) * per_us), single((b[1] - a[1]) * per_us), single((b[2] - a[2]) * per_us)
    return single(a[0]), single(a[1]), single(a[2]), changes[0], changes[1], changes[2]


@kernel
def _along(row: tuple[Any, ...], u: Any, v: Any, elapsed_us: Any) -> Any:
    return row[0] * u + row[1] * v + row[2] + elapsed_us * (row[3] * u + row[4] * v + row[5])


@kernel
def _rotate(
    u: Floats,
    v: Floats,
    elapsed_us: Floats,
    start: Floats,
    end: Floats,
    per_us: float,
    lens: tuple[Any, ...],
    x: Floats,
    y: Floats,
) -> None:
    right, down, ahead = _row(start, end, 0, per_us), _row(start, end, 1, per_us), _row(start, end, 2, per_us)
    for i in range(len(u)):
        ray = u[i], v[i], elapsed_us[i]
        x[i], y[i] = project(_along(right, *ray), _along(down, *ray), _along(ahead, *ray), lens)
