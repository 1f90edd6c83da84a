"""Movements written as joint angles, so that a person can be animated without recorded data."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..packets import Floats
from .body import ARMS, HEAD, JOINTS, LEGS, NECK, SPINE

Limb = tuple[float, float, float, float]
"""Degrees from hanging down: the upper bone's swing forwards and spread outwards, then the lower bone's."""

_ARM_AT_REST: Limb = (0, 9, 10, 6)
_LEG_AT_REST: Limb = (0, 3, 0, 2)


def pose(
    arms: tuple[Limb, Limb] = (_ARM_AT_REST, _ARM_AT_REST),
    legs: tuple[Limb, Limb] = (_LEG_AT_REST, _LEG_AT_REST),
    lean_deg: float = 0.0,
    hop_m: float = 0.0,
) -> Floats:
    """A pose as one vector, so that poses can be blended. With no arguments, standing."""
    return np.array([*arms[0], *arms[1], *legs[0], *legs[1], lean_deg, hop_m], float)


def skeleton(angles: Floats, heading_rad: float = 0.0) -> Floats:
    """[20, 3] joints in metres, above the origin: x right, y up, z away. Heading 0 faces the camera."""
    lean = math.radians(angles[16])
    trunk = np.array([0, math.cos(lean), -math.sin(lean)])
    swing, spread = np.radians(angles[:16]).reshape(4, 2, 2).transpose(2, 0, 1)
    sides = np.array([[-1], [1], [-1], [1]])
    bones = np.stack(
        [sides * np.sin(spread), -np.cos(spread) * np.cos(swing), -np.cos(spread) * np.sin(swing)], axis=2
    )
    joints = np.zeros((JOINTS, 3))
    joints[[SPINE, NECK, HEAD]] = np.outer([0.2, 0.5, 0.68], trunk)
    for side, arm, (upper, lower) in zip((-1, 1), ARMS, bones[:2], strict=True):
        shoulder = 0.45 * trunk + (0.18 * side, 0, 0)
        joints[list(arm)] = np.cumsum([shoulder, 0.28 * upper, 0.25 * lower, 0.08 * lower], axis=0)
    for side, leg, (upper, lower) in zip((-1, 1), LEGS, bones[2:], strict=True):
        hip, toes = np.array([0.085 * side, -0.06, 0]), np.array([0.03 * side, -0.04, -0.12])
        joints[list(leg)] = np.cumsum([hip, 0.42 * upper, 0.4 * lower, toes], axis=0)
    joints[:, 1] += angles[17] + 0.04 - joints[:, 1].min()
    joints[:, 2] -= joints[[LEGS[0][2], LEGS[1][2]], 2].mean()
    return turned(joints, heading_rad)


def turned(joints: Floats, angle_rad: float) -> Floats:
    """Turn points about the vertical axis. A quarter turn makes one who faced the camera face right."""
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    return np.asarray(joints @ [[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])


@dataclass(frozen=True, slots=True)
class Move:
    """A movement that repeats. `at` gives the pose at a phase in radians."""

    cycles_hz: float
    at: Callable[[float], Floats]


def _between(first: Floats, second: Floats, phase: float) -> Floats:
    return first + (second - first) * (1 - math.cos(phase)) / 2


def _both(limb: Limb) -> tuple[Limb, Limb]:
    return limb, limb


def _wave(phase: float) -> Floats:
    sway = math.sin(phase)
    return pose(arms=(_ARM_AT_REST, (-15, 85 + 10 * sway, -10, 155 + 28 * sway)))


def _clap(phase: float) -> Floats:
    return _between(pose(arms=_both((30, 20, 105, 30))), pose(arms=_both((38, 2, 112, -31))), phase)


def _jumping_jack(phase: float) -> Floats:
    closed, spread = pose(), pose(arms=_both((0, 135, 0, 165)), legs=_both((0, 19, 0, 17)))
    angles = _between(closed, spread, phase)
    angles[-1] = 0.08 * math.sin(phase) ** 2
    return angles


def _squat(phase: float) -> Floats:
    low = pose(arms=_both((80, 8, 88, 0)), legs=_both((85, 18, -32, -4)), lean_deg=28)
    return _between(pose(arms=_both((55, 8, 70, 0))), low, phase)


def _jump(phase: float) -> Floats:
    crouch, flight = max(0.0, -math.sin(phase)), max(0.0, math.sin(phase))
    arm = (-15 * crouch + 10 * flight, 10, 25 + 20 * flight, 6)
    return pose(_both(arm), _both((8 + 32 * crouch, 3, -8 - 24 * crouch, 2)), 5 + 14 * crouch, 0.16 * flight)


def _bend(phase: float) -> Floats:
    low = pose(arms=((25, 5, 30, 0), (5, 8, 15, 0)), legs=_both((28, 3, -8, 2)), lean_deg=100)
    return _between(pose(), low, phase)


def _gait(phase: float, stride_deg: float, knee_deg: float, elbow_deg: float, hop_m: float) -> Floats:
    def arm(at: float) -> Limb:
        swing = -0.8 * stride_deg * math.sin(at)
        return swing - 0.15 * elbow_deg, 9, swing + elbow_deg, 0

    def leg(at: float) -> Limb:
        swing = stride_deg * (math.sin(at) + 0.3)
        return swing, 2, swing - 8 - knee_deg * ((1 + math.cos(at + 0.45)) / 2) ** 2, 0

    other = phase + math.pi
    return pose(
        (arm(phase), arm(other)), (leg(phase), leg(other)), stride_deg / 5, hop_m * math.sin(phase) ** 2
    )


MOVES = {
    "wave": Move(1.6, _wave),
    "clap": Move(1.8, _clap),
    "jumping_jack": Move(0.9, _jumping_jack),
    "squat": Move(0.45, _squat),
    "jump": Move(1.6, _jump),
    "bend": Move(0.4, _bend),
    "walk": Move(0.9, lambda phase: _gait(phase, 21, 55, 18, 0.0)),
    "run": Move(1.4, lambda phase: _gait(phase, 30, 95, 85, 0.07)),
}
