"""Animates a skeleton from key poses. Limbs reach for their targets, and the feet step by themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from evlive.drivers.demo.body import ARMS, HEAD, HIPS, JOINTS, LEGS, NECK, SPINE
from evlive.drivers.packets import Floats

from ..scenes.chance import Rng, ramp
from ..scenes.meshes import unit
from .skeletons import TAKE_HZ

Pose: TypeAlias = Mapping[str, float | tuple[float, ...]]
Key: TypeAlias = tuple[float, Pose]
"""The seconds that it takes to get there, and the channels that change."""

HANGING = (0.05, -0.52, 0.04)
STANDING: Pose = {
    "at": (0, 0, 0),  # where the person stands; the feet follow in steps
    "turn": 0,
    "hips": (0, 0.95, 0),  # from there
    "lean": 0,
    "tilt": 0,
    "twist": 0,
    "roll": 0,  # of the whole body, about its length when it lies
    "hand": HANGING,  # from its shoulder
    "other_hand": HANGING,
    "foot": (0, 0, 0),  # from its place on the floor
    "other_foot": (0, 0, 0),
}
"""Every channel, in degrees, or in metres outwards, up and ahead. `hands` and `feet` set both."""

_BOTH = {"hands": ("hand", "other_hand"), "feet": ("foot", "other_foot")}
_SLOPPINESS = {"hand": 0.025, "other_hand": 0.025, "lean": 2.5, "tilt": 1.5, "twist": 4.0}
_ARM_M, _LEG_M, _ANKLE_M = (0.28, 0.25), (0.42, 0.4), 0.074
_AHEAD = np.array([1.0, 1.0, -1.0])  # an unturned person faces -z


@dataclass(frozen=True, slots=True)
class Gait:
    """How the feet step whenever `at` or `turn` changes."""

    strides_hz: float = 0.95
    swing_share: float = 0.42
    """How much of a stride a foot spends in the air."""
    lift_m: float = 0.1
    arm_swing: float = 0.4


def animate(rng: Rng, keys: Sequence[Key], gait: Gait | None = None) -> Floats:
    """[frames, 20, 3] joints. The first key is the pose to start from. No pose is struck exactly."""
    gait = gait or Gait(rng.uniform(0.8, 1.15), lift_m=rng.uniform(0.05, 0.13))
    curves = _curves(rng, keys)
    heading = _turns("y", -curves["turn"])
    chest = heading @ _turns("y", curves["twist"])
    trunk = heading @ _turns("x", -curves["lean"]) @ _turns("z", -curves["tilt"])
    place = curves["at"] * _AHEAD
    joints = np.zeros((len(place), JOINTS, 3))

    half_stance_m, phase, ankles, lifts = rng.uniform(0.06, 0.14), rng.random(), [], []
    for side, name in ((-1, "other_foot"), (1, "foot")):
        home = place + heading[..., 0] * side * half_stance_m + (0, _ANKLE_M, 0)
        ankles.append(_stepping(home, gait, phase + side / 4))
        lifts.append(ankles[-1][:, 1] - home[:, 1])
        ankles[-1] += _carried(heading, curves[name] * (side, 1, -1))
    stride_m = ((ankles[0] - ankles[1]) * heading[..., 2]).sum(axis=1) * _stirring(lifts)
    hips = place + _carried(heading, curves["hips"] * _AHEAD)
    hips += heading[..., 0] * gaussian_filter1d(lifts[0] - lifts[1], 3.0)[:, None] * rng.uniform(0.1, 0.5)
    hips[:, 1] -= 0.09 * stride_m**2  # spread legs are shorter
    joints[:, HIPS] = hips
    bowed = trunk @ _turns("x", -curves["lean"].clip(0, 60) * rng.uniform(0, 0.3))
    joints[:, SPINE] = hips + 0.2 * trunk[..., 1]
    joints[:, NECK] = joints[:, SPINE] + 0.3 * bowed[..., 1]
    joints[:, HEAD] = joints[:, NECK] + 0.18 * bowed[..., 1]
    across = (bowed @ _turns("y", curves["twist"] + 10 * stride_m[:, None]))[..., 0]

    elbow_out = rng.uniform(0.25, 0.9)
    for side, arm, leg, ankle, name in zip((-1, 1), ARMS, LEGS, ankles, ("other_hand", "hand"), strict=True):
        shoulder = joints[:, NECK] - 0.05 * bowed[..., 1] + 0.18 * side * across
        reach = curves[name] - np.outer(side * gait.arm_swing * stride_m, (0, 0, 1))
        wrist = shoulder + _carried(chest, reach * (side, 1, -1))
        joints[:, arm[:3]] = _limb(shoulder, wrist, chest @ (side * elbow_out, -0.7, 0.35), _ARM_M)
        joints[:, arm[3]] = joints[:, arm[2]] + 0.08 * unit(joints[:, arm[2]] - joints[:, arm[1]])
        hip = hips + 0.085 * side * heading[..., 0] - (0, 0.06, 0)
        kneecap = unit(np.cross(heading[..., 0], ankle - hip)) + 0.2 * side * heading[..., 0]
        joints[:, leg[:3]] = _limb(hip, ankle, kneecap, _LEG_M)
        joints[:, leg[3]] = joints[:, leg[2]] + heading @ (0, -0.04, -0.12)
    rolled = heading @ _turns("z", curves["roll"]) @ heading.swapaxes(1, 2)
    joints = hips[:, None] + (joints - hips[:, None]) @ rolled.swapaxes(1, 2)
    joints[..., 1] = joints[..., 1].clip(0.04)
    return np.asarray(joints)


def _curves(rng: Rng, keys: Sequence[Key]) -> dict[str, Floats]:
    """Each channel at each frame. A hand moves in an arc, since its distance has a curve of its own."""
    pose = {name: np.atleast_1d(np.array(value, float)) for name, value in STANDING.items()}
    rows = []
    for _, changes in keys:
        for key, value in changes.items():
            for name in _BOTH.get(key, (key,)):
                pose[name] = value + rng.normal(0, _SLOPPINESS.get(name, 0), len(pose[name]))
        rows.append(np.hstack([*pose.values(), *(np.linalg.norm(pose[name]) for name in _BOTH["hands"])]))
    at_s = np.cumsum([seconds for seconds, _ in keys])
    values = PchipInterpolator(at_s, rows)(np.arange(at_s[0], at_s[-1], 1 / TAKE_HZ))
    values = gaussian_filter1d(values, 1.0, axis=0, mode="nearest")
    *columns, distances = np.split(values, np.cumsum([len(value) for value in pose.values()]), axis=1)
    curves = dict(zip(pose, columns, strict=True))
    for name, distance in zip(_BOTH["hands"], distances.T, strict=True):
        curves[name] = unit(curves[name]) * distance[:, None]
    return curves


def _stepping(home: Floats, gait: Gait, phase: float) -> Floats:
    """A foot that rests where it should be in mid-stance, and swings from each such place to the next."""
    strides, part = np.divmod(np.arange(len(home)) * gait.strides_hz / TAKE_HZ + phase, 1)
    middle = (strides + (1 + gait.swing_share) / 2 - phase) * TAKE_HZ / gait.strides_hz
    before, after = (
        home[frames.astype(int).clip(0, len(home) - 1)]
        for frames in (middle - TAKE_HZ / gait.strides_hz, middle)
    )
    foot = before + (after - before) * ramp(part, 0, gait.swing_share)[:, None]
    arc = np.sin(np.pi * (part / gait.swing_share).clip(0, 1) ** 0.7)
    foot[:, 1] += gait.lift_m * arc * (np.linalg.norm(after - before, axis=1) / 0.4).clip(0, 1)
    return np.asarray(foot)


def _stirring(lifts: list[Floats]) -> Floats:
    """1 while the feet step, and 0 while they rest."""
    return np.asarray((40 * gaussian_filter1d(lifts[0] + lifts[1], 5.0)).clip(0, 1))


def _limb(root: Floats, target: Floats, bend: Floats, lengths_m: tuple[float, float]) -> Floats:
    """[frames, 3, 3]: two bones that reach as far as they can, with their joint towards `bend`."""
    upper, lower = lengths_m
    along = unit(target - root)
    distance = np.linalg.norm(target - root, axis=1, keepdims=True).clip(0.08, upper + lower - 0.002)
    aside = unit(bend - along * (bend * along).sum(axis=1, keepdims=True))
    to_joint = (distance**2 + upper**2 - lower**2) / (2 * distance)
    joint = root + along * to_joint + aside * np.sqrt(upper**2 - to_joint**2)
    return np.stack([root, joint, root + along * distance], axis=1)


def _turns(axis: str, degrees: Floats) -> Floats:
    return np.asarray(Rotation.from_rotvec(np.radians(degrees) * np.eye(3)["xyz".index(axis)]).as_matrix())


def _carried(rotations: Floats, vectors: Floats) -> Floats:
    return np.asarray((rotations @ vectors[..., None])[..., 0])
