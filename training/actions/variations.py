"""Makes more takes out of few: other speeds and builds, repeats, travel, and movements written as angles."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from evlive.drivers.demo.body import ARMS, HEAD, HIPS, LEGS, NECK, SPINE
from evlive.drivers.demo.body_moves import MOVES, pose, skeleton
from evlive.drivers.packets import Floats

from .skeletons import TAKE_HZ, Take, joints_at, on_the_spot, rebuilt

_TRAVEL_M_S = {"walk": (0.7, 1.5), "run": (1.8, 3.2), "jump": (0.6, 1.4)}
_REVERSED = {"sit_down": "stand_up", "stand_up": "sit_down", "squat": "squat", "bend": "bend", "wave": "wave"}
_REPEATED = {"walk", "run", "jump", "jumping_jack", "wave", "clap", "punch", "kick", "squat", "other"}
_LONG_ENOUGH = 4 * TAKE_HZ
_ARM_STYLE_RAD, _LEG_STYLE_RAD = 0.17, 0.05


def varied(take: Take, rng: np.random.Generator) -> Take:
    """The take as someone else might have done it. For training only."""
    joints, label, kind = take.joints, take.label, take.kind
    if label in _REVERSED and rng.random() < 0.4:
        joints, label = joints[::-1], _REVERSED[label]
        kind = kind if label == take.label else label
    if label in _REPEATED and rng.random() < 0.4:
        joints = _repeated(joints, rng)
    if label == "wave" and rng.random() < 0.25:
        joints = _with_both_arms(joints)
    frames = round(len(joints) * np.exp(rng.uniform(-0.3, 0.3)))
    pace = np.exp(0.25 * _wander(rng, frames, 1)[:, 0]).cumsum()
    joints = joints_at(joints, (pace - pace[0]) / (pace[-1] - pace[0]) * (len(joints) - 1) / TAKE_HZ)
    middle = joints.mean(axis=0)
    joints = middle + (joints - middle) * rng.uniform(0.8, 1.2) + rng.normal(0, 0.012, middle.shape)
    joints = _restyled(joints, rng, hands_meet=label == "clap")
    joints = rebuilt(joints, *rng.uniform(0.88, 1.12, 2)) * (rng.uniform(0.9, 1.12), 1, 1)
    return replace(take, joints=joints, label=label, kind=kind)


def travelling(take: Take, rng: np.random.Generator, chance: float) -> Take:
    """By chance, carry someone who walks, runs or jumps on the spot forwards."""
    if take.label not in _TRAVEL_M_S or travels(take) or rng.random() >= chance:
        return take
    step_m = np.full(len(take.joints), rng.uniform(*_TRAVEL_M_S[take.label]) / TAKE_HZ)
    if take.label == "jump":
        lift_m = take.joints[:, HIPS, 1] - np.median(take.joints[:, HIPS, 1])
        step_m *= gaussian_filter1d(2.0 * (lift_m > 0.25 * lift_m.max()), 2.0)
    forward_m = step_m.cumsum() - step_m.sum() / 2
    return replace(take, joints=take.joints - forward_m[:, None, None] * (0, 0, 1))


def travels(take: Take) -> bool:
    """Whether the person goes over a metre forwards or backwards."""
    return bool(np.ptp(take.joints[:, HIPS, 2]) > 1.2)


def written(label: str, rng: np.random.Generator) -> Take:
    """One of the simulator's own moves, in a random style."""
    move = MOVES[label]
    t_s = np.arange(_LONG_ENOUGH) / TAKE_HZ
    phases = 2 * np.pi * (rng.random() * (label not in ("bend", "squat")) + move.cycles_hz * t_s)
    angles = np.array([move.at(phase) for phase in phases])
    middle = angles.mean(axis=0)
    angles[:, :-1] = (middle + (angles - middle) * np.exp(rng.normal(0, 0.18, len(middle))))[:, :-1]
    angles[:, :8] += rng.normal(0, 7, 8)
    angles[:, -1] *= rng.uniform(0.5, 1.5)
    if rng.random() < 0.3:
        angles = pose() + (angles - pose()) * np.clip(t_s / 0.5, 0, 1)[:, None]
    return Take(swaying(np.array([skeleton(row) for row in angles]), rng, 0.02), label, f"written/{label}")


def swaying(joints: Floats, rng: np.random.Generator, most_m: float) -> Floats:
    """Lean the body about its feet, slowly and at random."""
    lean = rng.uniform(0, most_m) * _wander(rng, len(joints), 3) * (1, 0.3, 1)
    return np.asarray(joints + lean[:, None] * joints[..., 1:2] / 1.5)


def _restyled(joints: Floats, rng: np.random.Generator, hands_meet: bool) -> Floats:
    """Carry the trunk and each bone at another angle, and swing each limb further or less far."""
    result = joints.copy()

    def turn(moved: Sequence[int], pivot: int, rotation_vector: Floats) -> None:
        rotation = Rotation.from_rotvec(rotation_vector).as_matrix()
        result[:, moved] = result[:, [pivot]] + (result[:, moved] - result[:, [pivot]]) @ rotation

    for pair, spread_rad in ((ARMS, _ARM_STYLE_RAD), (LEGS, _LEG_STYLE_RAD)):
        # Habits are partly alike on both sides, and wholly so where the hands must meet.
        shared, alike = rng.normal(0, spread_rad, (2, 3)), 1.0 if hands_meet and pair is ARMS else 0.6
        for side, (root, *limb) in zip((-1, 1), pair, strict=True):
            reach = result[:, limb] - result[:, [root]]
            gain = np.exp(rng.normal(0, 0.2)) if alike < 1 else 1.0
            result[:, limb] += (gain - 1) * (reach - reach.mean(axis=0))
            own = np.sqrt(1 - alike**2) * rng.normal(0, spread_rad, (2, 3))
            upper, lower = (alike * shared + own) * (1, side, side) * ((1, 0.4, 0.4) if alike == 1 else 1)
            turn(limb, root, upper)
            turn(limb[1:], limb[0], lower)
    turn([SPINE, NECK, HEAD, *ARMS[0], *ARMS[1]], HIPS, rng.normal(0, (0.07, 0.15, 0.03)))
    return result


def _wander(rng: np.random.Generator, frames: int, columns: int) -> Floats:
    """Smooth noise with a standard deviation of about one."""
    return np.asarray(6 * gaussian_filter1d(rng.standard_normal((frames, columns)), 10.0, axis=0))


def _repeated(joints: Floats, rng: np.random.Generator) -> Floats:
    """Loop the busy middle of a take between its two most similar moments."""
    shape = on_the_spot(joints).reshape(len(joints), -1)
    velocity = np.asarray(np.gradient(shape, axis=0))
    done = (velocity**2).sum(axis=1).cumsum()
    state = np.hstack([shape, 3 * velocity])
    gaps = cdist(state, state, "sqeuclidean")
    gaps[done[None] - done[:, None] < rng.uniform(0.45, 0.8) * done[-1]] = np.inf
    first, last = np.unravel_index(gaps.argmin(), gaps.shape)
    if not gaps[first, last] < 0.5 or last - first < TAKE_HZ // 3:
        return joints
    loop = joints[first:last]
    travel = (joints[last, HIPS] - joints[first, HIPS]) * (1, 0, 1)
    loop = loop - np.linspace(0, 1, len(loop), endpoint=False)[:, None, None] * (
        joints[last] - loop[0] - travel
    )
    looped = np.concatenate([loop + turn * travel for turn in range(_LONG_ENOUGH // len(loop) + 1)])
    return np.asarray(looped - looped[:, HIPS].mean(axis=0) * (1, 0, 1))


def _with_both_arms(joints: Floats) -> Floats:
    busy, resting = sorted(map(list, ARMS), key=lambda arm: -joints[:, arm[2], 1].mean())
    result = joints.copy()
    result[:, resting] = joints[:, resting[:1]] + (joints[:, busy] - joints[:, busy[:1]]) * (-1, 1, 1)
    return result
