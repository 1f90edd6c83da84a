"""The AIMC paper's warp: a roll in the image plane, and a shift that grows with the angle of incidence."""

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.lens import Lens
from evlive.drivers.packets import Events, Floats

from .groups import adaptive_groups
from .gyro_track import GyroTrack
from .rotations import small_angles
from .settings import ScaleFactor


def warp_like_paper(
    events: Events, lens: Lens, track: GyroTrack, t_ref_us: int, scale: ScaleFactor, then: Floats
) -> Floats:
    """[2, n]: columns and rows at `t_ref_us`, turned further by `then`. The lens's distortion is ignored."""
    angles = _angles(track, np.append(events["t"], t_ref_us), scale)
    pitch, yaw, roll = (angles[:, :-1] - angles[:, -1:] + small_angles(then)[:, None]).astype(np.float32)
    u, v = (events["x"] - lens.cx_px) / lens.fx_px, (events["y"] - lens.cy_px) / lens.fy_px
    cos, sin = np.cos(roll), np.sin(roll)
    x = cos * u - sin * v - (u - np.tan(np.arctan(u) + yaw))
    y = sin * u + cos * v - (v - np.tan(np.arctan(v) - pitch))
    return np.array([x * lens.fx_px + lens.cx_px, y * lens.fy_px + lens.cy_px], np.float32)


def _angles(track: GyroTrack, t_us: NDArray[np.int64], scale: ScaleFactor) -> Floats:
    """[3, n]: the angles at these times, if each group turns steadily, by gamma times its true angle."""
    first, last = np.searchsorted(track.t_us, [t_us.min(), t_us.max()])
    span = slice(max(0, first - 1), last + 1)
    knots_us, orientations = track.t_us[span], track.orientations[span]
    edges = np.searchsorted(knots_us, adaptive_groups(knots_us, track.rates[span]))
    steps = small_angles(orientations[:-1].transpose(0, 2, 1) @ orientations[1:])
    turned = np.cumsum(np.vstack([np.zeros(3), steps]), axis=0)[edges]
    gamma = scale.minimum + (scale.maximum - scale.minimum) / (scale.a * np.diff(edges) + scale.b)
    scaled = np.cumsum(np.vstack([np.zeros(3), gamma[:, None] * np.diff(turned, axis=0)]), axis=0)
    return np.array([np.interp(t_us, knots_us[edges], about_axis) for about_axis in scaled.T])
