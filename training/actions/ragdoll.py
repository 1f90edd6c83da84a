"""Falls, of which no motion capture was found: the joints are masses, held by bones and by weak muscles."""

import itertools

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.demo.body import ARMS, HEAD, HIPS, JOINTS, LEGS, NECK, SPINE
from evlive.drivers.packets import Floats

from ..scenes.chance import Rng, log_uniform, pick
from .puppet import HANGING, Pose, animate
from .skeletons import TAKE_HZ

_STEPS_A_FRAME = 8
_SECONDS = 2.6
_FLOOR_M = 0.07


def _rigid_pairs() -> Floats:
    rigid = np.zeros((JOINTS, JOINTS))
    trunk = [HIPS, SPINE, NECK, HEAD, *(limb[0] for limb in (*ARMS, *LEGS))]
    for part in (trunk, *(part for limb in (*ARMS, *LEGS) for part in (limb[:2], limb[1:]))):
        for one, other in itertools.permutations(part, 2):
            rigid[one, other] = 1
    return rigid


_RIGID = _rigid_pairs()


def fall(rng: Rng, last: Floats, supported: bool) -> Floats:
    """A fall in any direction, until the body has landed. `last` are the two frames before it.

    Someone who is `supported` slides off a chair or a bed first.
    """
    u, joints = rng.uniform, last[1]
    velocity = (last[1] - last[0]) * TAKE_HZ * u(0.3, 0.9)
    angle = u(0, 2 * np.pi)
    shove = np.array([np.cos(angle), 0, np.sin(angle)]) * u(0.5, 1.3)
    slip = u(0.5, 1.5) * (rng.random() < 0.15)
    height = (joints[:, 1] / joints[:, 1].max())[:, None]
    velocity += shove * (height + 0.4 * supported - slip * (1 - height))
    poses = animate(rng, [(0, _bracing(rng, 1.0 if supported else u())), (0.2, _sprawling(rng)), (0.2, {})])[
        [0, -1]
    ]
    gaps = np.array([np.linalg.norm(pose[:, None] - pose, axis=2) for pose in (joints, *poses)])
    gaps[1:] = np.where(_RIGID, gaps[0], gaps[1:])
    tone, buckle_s = log_uniform(rng, 0.001, 0.02), u(0.5, 1.1)
    frames = _simulate(joints.copy(), velocity, gaps, _RIGID, tone, buckle_s, 0.6 if supported else 0.01)
    landed = np.argmax(frames[:, NECK, 1] < frames[:, NECK, 1].min() + 0.1)
    return frames[: landed + TAKE_HZ // 2]


def _bracing(rng: Rng, knees: float) -> Pose:
    u = rng.uniform
    hands = pick(rng, ((0.1, -0.1, 0.48), (0.1, -0.3, 0.4), (0.35, -0.3, 0.1), HANGING))
    hips = (0, 0.93 - 0.45 * knees, -0.2 * knees)
    return {"hips": hips, "lean": u(0, 55) * knees, "hands": hands, "foot": (0, u(0, 0.2), u(-0.3, 0.3))}


def _sprawling(rng: Rng) -> Pose:
    u = rng.uniform
    hand, other_hand = ((u(0.1, 0.4), u(-0.4, 0.3), u(0, 0.15)) for _ in range(2))
    return {"hips": (0, u(0.75, 0.95), 0), "lean": u(0, 20), "hand": hand, "other_hand": other_hand}


@kernel
def _simulate(
    joints: Floats, velocity: Floats, gaps: Floats, rigid: Floats, tone: float, buckle_s: float, held_s: float
) -> Floats:
    """Position-based dynamics. Muscles pull towards the `gaps` between joints in three poses in turn."""
    step_s = 1 / (TAKE_HZ * _STEPS_A_FRAME)
    frames = np.empty((int(_SECONDS * TAKE_HZ), JOINTS, 3))
    for step in range(len(frames) * _STEPS_A_FRAME):
        before = joints.copy()
        velocity[:, 1] -= 9.81 * step_s * min(1.0, (step * step_s / held_s) ** 2)
        joints += velocity * step_s
        progress = min(step * step_s / buckle_s, 1.999)
        phase, share = int(progress), progress % 1
        for i in range(JOINTS):
            for j in range(i):
                wanted = (1 - share) * gaps[phase, i, j] + share * gaps[phase + 1, i, j]
                squared = 1e-9
                for k in range(3):
                    squared += (joints[j, k] - joints[i, k]) ** 2
                pull = 0.5 * max(rigid[i, j], tone / (1 + progress) ** 2) * (1 - wanted / np.sqrt(squared))
                for k in range(3):
                    move = pull * (joints[j, k] - joints[i, k])
                    joints[i, k] += move
                    joints[j, k] -= move
        for i in range(JOINTS):
            depth = min(_FLOOR_M, before[i, 1] + 0.001) - joints[i, 1]
            if depth > 0:
                slide = np.hypot(joints[i, 0] - before[i, 0], joints[i, 2] - before[i, 2])
                joints[i] += min(1.0, 1.2 * depth / (slide + 1e-9)) * (before[i] - joints[i])  # friction
                joints[i, 1] = min(_FLOOR_M, before[i, 1] + 0.001)
        velocity = 0.997 * (joints - before) / step_s
        frames[step // _STEPS_A_FRAME] = joints
    return frames
