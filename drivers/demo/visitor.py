"""The demo's second person, who walks in, waves, slips and falls, gets up again and leaves."""

import math

import numpy as np

from ..packets import Floats
from ..simulator.layers import Layer
from .body import HIPS, Body, Physique
from .body_moves import MOVES, pose, skeleton

VISIT_S = (19.3, 33.8)
"""When in the routine they are in the room."""
FALL_S = (24.0, 24.8)
"""From the slip until they lie on the floor."""
GETS_UP_S = 29.5

_PX_PER_M = 108.0
_FLOOR_PX, _DOOR_PX, _SPOT_PX = 326.0, 545.0, 378.0
_LEFT_RAD, _RIGHT_RAD = -math.pi / 2, 1.25

_SLIPPING = pose(((-40, 50, 10, 60), (70, 40, 110, 30)), ((55, 5, 45, 3), (25, 5, -15, 3)), lean_deg=-22)
_LANDING = pose(((-45, 30, -20, 20), (50, 45, 90, 30)), ((110, 8, 95, 5), (105, 6, 60, 3)), lean_deg=-52)
_LYING = pose(((85, 25, 90, 20), (88, 30, 110, 10)), ((90, 6, 88, 5), (112, 6, 68, 3)), lean_deg=-88)
_SITTING = pose(((-25, 15, -15, 10), (45, 10, 80, 0)), ((125, 8, 50, 3), (120, 8, 55, 3)), lean_deg=0)
_CROUCHING = pose(((50, 10, 60, 0),) * 2, ((100, 12, -35, 0),) * 2, lean_deg=40)

_SCRIPT: tuple[tuple[float, str | Floats, float, float], ...] = (
    (VISIT_S[0], "walk", _DOOR_PX, _LEFT_RAD),
    (20.6, "walk", _SPOT_PX + 20, _LEFT_RAD),
    (21.1, pose(), _SPOT_PX, -0.3),
    (21.5, "wave", _SPOT_PX, -0.2),
    (23.1, "wave", _SPOT_PX, -0.2),
    (23.6, pose(), _SPOT_PX, 0.8),
    (FALL_S[0], "walk", _SPOT_PX + 12, _RIGHT_RAD),
    (24.3, _SLIPPING, _SPOT_PX + 14, _RIGHT_RAD),
    (24.58, _LANDING, _SPOT_PX + 6, _RIGHT_RAD),
    (FALL_S[1], _LYING, _SPOT_PX, _RIGHT_RAD),
    (GETS_UP_S, _LYING, _SPOT_PX, _RIGHT_RAD),
    (30.5, _SITTING, _SPOT_PX, _RIGHT_RAD),
    (31.3, _CROUCHING, _SPOT_PX + 15, _RIGHT_RAD),
    (32.2, pose(), _SPOT_PX + 25, _RIGHT_RAD),
    (32.6, "walk", _SPOT_PX + 40, -_LEFT_RAD),
    (VISIT_S[1], "walk", _DOOR_PX, -_LEFT_RAD),
)
"""The time, the move or pose, the hips' column and the heading. Each line blends into the next."""
_TIMES_S = [line[0] for line in _SCRIPT]


class Visitor:
    """Stands further from the camera than the first person, and has no drawn face."""

    def __init__(self) -> None:
        self._body = Body(Physique(skin=0.62, top=0.85, trousers=0.08, long_sleeves=True, seed=3))

    def layers(self, t_s: float) -> list[Layer]:
        """At this time in the routine: one layer, or none while they are away."""
        if not VISIT_S[0] <= t_s < VISIT_S[1]:
            return []
        index = int(np.searchsorted(_TIMES_S, t_s, side="right"))
        (start_s, first, *before), (end_s, second, *after) = _SCRIPT[index - 1 : index + 1]
        share = (t_s - start_s) / (end_s - start_s)
        angles = (1 - share) * _angles(first, t_s) + share * _angles(second, t_s)
        column_px, heading_rad = (1 - share) * np.array(before) + share * np.array(after)
        joints_px = skeleton(angles, heading_rad) * (_PX_PER_M, -_PX_PER_M, _PX_PER_M)
        joints_px[:, :2] += (column_px - joints_px[HIPS, 0], _FLOOR_PX)
        return [self._body.draw(joints_px, _PX_PER_M)]


def _angles(move: str | Floats, t_s: float) -> Floats:
    return MOVES[move].at(2 * math.pi * MOVES[move].cycles_hz * t_s) if isinstance(move, str) else move
