"""Reads recorded human movement, and puts every take in one form: smooth, upright and facing the camera."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from evlive.drivers.demo.body import ARMS, HEAD, HIPS, LEGS, NECK
from evlive.drivers.demo.body_moves import pose, skeleton, turned
from evlive.drivers.packets import Floats

from ..tables import read_table

TAKE_HZ = 30

_COLUMNS = ("set", "index", "subject", "source_label", "label", "bone_jitter", "t_pose_until_ms")
_WORST_BONE_JITTER = 0.15
_ARMS_FALL_S = 1.5
_JITTER_M = 0.012
_STANDING = skeleton(pose())
_ANKLES = [leg[2] for leg in LEGS]


@dataclass(frozen=True, slots=True)
class Take:
    """One person doing one thing."""

    joints: Floats
    """[frames, 20, 3] in metres at `TAKE_HZ`: x right, y up from the floor, z away from the camera."""
    label: str
    kind: str
    """The finer class that the data set gave it."""
    person: str = ""


def load_takes(data: Path, split: str) -> list[Take]:
    """The labelled takes of the people in one split. Badly tracked ones are left out of training only."""
    folder = data / "actions" / "skeletons"
    rows = [row for row in read_table(folder / "index.csv", _COLUMNS, split) if row["label"]]
    sets = {name: dict(np.load(folder / f"{name}.npz")) for name in {row["set"] for row in rows}}
    takes = []
    for row in rows:
        if split == "train" and float(row["bone_jitter"]) > _WORST_BONE_JITTER:
            continue
        arrays, index = sets[row["set"]], int(row["index"])
        frames = slice(*arrays["offsets"][index : index + 2])
        t_s, joints = arrays["t_ms"][frames] / 1000, arrays["joints_mm"][frames] / 1000
        start_s = _after_t_pose(joints, t_s, float(row["t_pose_until_ms"]) / 1000)
        joints = resampled(joints, t_s, np.arange(start_s, t_s[-1], 1 / TAKE_HZ))
        if row["set"] != "hdm05":  # the only set from optical markers
            joints = without_jitter(joints)
        kind, person = f"{row['set']}/{row['source_label']}", f"{row['set']}/{row['subject']}"
        takes.append(Take(upright(joints, level=row["set"] == "hdm05"), row["label"], kind, person))
    return takes


def joints_at(joints: Floats, t_s: Floats) -> Floats:
    """A take's joints at any times. The first and last poses are held."""
    return resampled(joints, np.arange(len(joints)) / TAKE_HZ, t_s)


def on_the_spot(joints: Floats) -> Floats:
    """The same movement without its travel over the floor."""
    return np.asarray(joints - joints[:, [HIPS]] * (1, 0, 1))


def rebuilt(joints: Floats, arms: float = 1.0, legs: float = 1.0) -> Floats:
    """The same movement with limbs of the usual lengths, times these factors. Kinect's lengths waver."""
    result = joints.copy()
    for chain, factor in [
        ((NECK, HEAD), 1.0),
        *((arm, arms) for arm in ARMS),
        *((leg, legs) for leg in LEGS),
    ]:
        for parent, child in itertools.pairwise(chain):
            bone = joints[:, child] - joints[:, parent]
            length_m = factor * np.linalg.norm(_STANDING[child] - _STANDING[parent])
            direction = bone / (np.linalg.norm(bone, axis=1, keepdims=True) + 0.005)
            result[:, child] = result[:, parent] + length_m * direction
    result[..., 1] += (joints[..., 1].min(axis=1) - result[..., 1].min(axis=1))[:, None]
    return result


def _after_t_pose(joints: Floats, t_s: Floats, t_pose_s: float) -> float:
    """When the arms have come down from the pose in which some takes begin, unless they stay up."""
    if not t_pose_s:
        return 0.0
    drop_m = np.max([joints[:, shoulder, 1] - joints[:, wrist, 1] for shoulder, _, wrist, _ in ARMS], axis=0)
    soon = (t_s >= t_pose_s) & (t_s <= t_pose_s + _ARMS_FALL_S)
    down_s = t_s[np.argmax(soon & (drop_m >= drop_m[soon].max(initial=0) - 0.03))]
    return float(min(max(down_s, t_pose_s) + 0.15, 0.6 * t_s[-1]))


def resampled(joints: Floats, from_s: Floats, to_s: Floats) -> Floats:
    """Joints recorded at the times `from_s`, interpolated to the times `to_s`."""
    position = np.interp(to_s, from_s, np.arange(len(from_s)))
    before = np.minimum(position.astype(int), len(from_s) - 2)
    share = (position - before)[:, None, None]
    return np.asarray((1 - share) * joints[before] + share * joints[before + 1])


def without_jitter(joints: Floats) -> Floats:
    """Smooth a resting joint hard and a moving one lightly, since a trembling outline would make events."""
    light = gaussian_filter1d(median_filter(joints, (3, 1, 1), mode="nearest"), 1.0, axis=0, mode="nearest")
    heavy = gaussian_filter1d(light, 5.0, axis=0, mode="nearest")
    detail = light - heavy
    power = gaussian_filter1d((detail**2).sum(axis=2, keepdims=True), 5.0, axis=0, mode="nearest")
    return np.asarray(heavy + detail * power / (power + _JITTER_M**2))


def upright(joints: Floats, level: bool) -> Floats:
    """A recording in the form of `Take.joints`. `level` says that its y axis is known to point up."""
    if not level:
        # The sensor was tilted by an unknown angle; people at their tallest stand about straight.
        spine = joints[:, NECK] - joints[:, _ANKLES].mean(axis=1)
        _, up, away = spine[spine[:, 1] >= np.quantile(spine[:, 1], 0.8)].mean(axis=0)
        tilt = np.clip(np.arctan2(away, up), -0.3, 0.3)
        cos, sin = np.cos(tilt), np.sin(tilt)
        joints = joints @ np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
    travel = joints[-1, HIPS] - joints[0, HIPS]
    if np.hypot(travel[0], travel[2]) > 1.0:  # a Kinect takes everyone to be facing it, even side on
        heading = np.arctan2(travel[0], -travel[2])
    else:
        across = (joints[:10, ARMS[1][0]] - joints[:10, ARMS[0][0]]).mean(axis=0)
        heading = np.arctan2(across[2], across[0])
    joints = rebuilt(turned(joints, -heading) * (_trunk_m(_STANDING[None]) / _trunk_m(joints)))
    middle = joints[:, HIPS].mean(axis=0)
    return np.asarray(joints - (middle[0], np.median(joints[..., 1].min(axis=1)) - 0.04, middle[2]))


def _trunk_m(joints: Floats) -> float:
    shoulders, hips = (joints[:, [limb[0] for limb in limbs]].mean(axis=1) for limbs in (ARMS, LEGS))
    return float(np.median(np.linalg.norm(shoulders - hips, axis=1)))
