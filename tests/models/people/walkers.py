"""Drawn people, of another kind than the model was trained on, who follow a script."""

import math

import numpy as np

from evlive.drivers.demo.body import HIPS, Body, Physique
from evlive.drivers.demo.body_moves import MOVES, pose, skeleton
from evlive.drivers.simulator import Layer, SimulatedCamera
from evlive.models import PipelineSettings

STANDING = pose()
SITTING = pose(((10, 10, 70, 0),) * 2, ((88, 8, 0, 2),) * 2)
SIDEWAYS = math.pi / 2


def people_settings(**changes):
    return PipelineSettings.model_validate(
        {"faces": {"enabled": False}, "action": {"enabled": False}, **changes}
    )


class Walker:
    """Each line of `script` is a time, a move or a pose, and the hips' place as a share of the width."""

    def __init__(self, script, height_share=0.7, heading_rad=SIDEWAYS, top=0.2):
        self._script, self._height_share, self._heading_rad = script, height_share, heading_rad
        self.body = Body(Physique(top=top, long_sleeves=True))

    def px_per_m(self, height):
        return self._height_share * height / 1.72

    def joints_px(self, t_s, width, height):
        times_s, moves, places = zip(*self._script, strict=True)
        poses = [
            MOVES[m].at(2 * math.pi * MOVES[m].cycles_hz * t_s) if isinstance(m, str) else m for m in moves
        ]
        angles = np.array([np.interp(t_s, times_s, column) for column in np.transpose(poses)])
        joints = skeleton(angles, self._heading_rad) * self.px_per_m(height) * (1, -1, 1)
        joints[:, :2] += (
            width * np.interp(t_s, times_s, places) - joints[HIPS, 0],
            height * (0.5 + self._height_share / 2),
        )
        return joints


def film(walkers, duration_s, width=173, height=130, screen=None, **options):
    """`screen` is the stretch of the width, as shares, in which a wall hides the walkers."""
    wall = Layer(np.full((height, width), 0.55, np.float32))
    columns = np.tile(np.arange(width) / width, (height, 1))
    hides = [(screen[0] <= columns) & (columns < screen[1])] if screen else []
    screens = [Layer(0.7 * wall.image, alpha=mask.astype(np.float32)) for mask in hides]

    def scene(t_s):
        bodies = [w.body.draw(w.joints_px(t_s, width, height), w.px_per_m(height)) for w in walkers]
        return [wall, *bodies, *screens]

    return SimulatedCamera(scene, width, height, duration_s=duration_s, **{"step_hz": 60, **options})
