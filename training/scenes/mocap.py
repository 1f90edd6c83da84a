"""Reads the motion sets that add travelling walks (CMU) and pairs (SBU) to the action model's takes."""

import re
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from evlive.drivers.demo.body import ARMS, HIPS, LEGS, NECK
from evlive.drivers.packets import Floats

from ..actions.skeletons import TAKE_HZ, Take, rebuilt, resampled, upright, without_jitter

_CMU_JOINTS = (
    *("Hip", "Spine01", "NeckTwist01", "Head"),
    *(f"{side}_{name}" for side in "LR" for name in ("Upperarm", "Forearm", "Hand", "Mid1")),
    *(f"{side}_{name}" for side in "LR" for name in ("Thigh", "Calf", "Foot", "ToeBase")),
)
_CMU_TEST_SUBJECT, _SBU_TEST_SUBJECT = "003", "s07"
_CMU_WALKS = re.compile(r"007_..|003_..|002_0[12]|00[56]_01")
_SBU_LABELS = ("approach", "depart", "kick", "push", "handshake", "hug", "hand_over", "punch")
_SBU_HZ = 15
_SBU_JOINTS = [9, 2, 1, 0, 3, 4, 5, 5, 6, 7, 8, 8, 9, 10, 11, 11, 12, 13, 14, 14]
MIRRORED_JOINTS = [*range(4), *ARMS[1], *ARMS[0], *LEGS[1], *LEGS[0]]


def load_cmu(folder: Path, split: str) -> list[Take]:
    """Walks, and as `other` dance, basketball and chores."""
    takes = []
    for path in sorted(folder.glob("All_BVH/subjects/*/*.bvh")):
        if (path.parent.name == _CMU_TEST_SUBJECT) == (split != "train"):
            label = "walk" if _CMU_WALKS.fullmatch(path.stem) else "other"
            takes.append(Take(upright(_read_bvh(path), level=True), label, "cmu", f"cmu/{path.parent.name}"))
    return takes


def _read_bvh(path: Path) -> Floats:
    """Only the root travels, and angles come in the order Z, Y, X."""
    hierarchy, motion = path.read_text().split("MOTION")
    _, frame_time, *lines = motion.strip().splitlines()
    values = np.loadtxt(lines[2 :: round(1 / TAKE_HZ / float(frame_time.split()[-1]))])
    angles = iter(values[:, 3:].reshape(len(values), -1, 3).swapaxes(0, 1))
    chain, positions = [(np.eye(3), values[:, :3])], {}
    for name, offset in re.findall(r"(\S+)\s*\{\s*OFFSET([^\n]+)|\}", hierarchy):
        if not name:
            chain.pop()
            continue
        turn, position = chain[-1]
        positions[name] = position = position + turn @ np.array(offset.split(), float)
        if name != "Site":
            turn = turn @ Rotation.from_euler("ZYX", next(angles), degrees=True).as_matrix()
        chain.append((turn, position))
    return np.stack([positions[f"CC_Base_{name}"] / 100 for name in _CMU_JOINTS], axis=1)


def load_sbu(folder: Path, split: str) -> list[tuple[Take, Take]]:
    """Two people in one frame of reference. Both have the label of what goes on between them."""
    pairs = []
    for path in sorted(folder.glob("data/SBU/*/*/*/skeleton_pos.txt")):
        people, kind = path.parts[-4:-2]
        if (_SBU_TEST_SUBJECT in people) != (split != "train"):
            continue
        stored = np.loadtxt(path, delimiter=",")[:, 1:].reshape(-1, 2, 15, 3)
        both = stored * (-2.56, -1.92, 1.28)
        both -= (
            *both[..., 0].mean(keepdims=True).flat,
            np.median(both[..., 1].min(axis=2)),
            both[..., 2].mean(),
        )
        first, second = (
            Take(_from_sbu(both[:, one], both[:, 1 - one]), _SBU_LABELS[int(kind) - 1], "sbu")
            for one in (0, 1)
        )
        pairs.append((first, second))
    return pairs


def _from_sbu(own: Floats, partner: Floats) -> Floats:
    joints = own[:, _SBU_JOINTS]
    joints[:, HIPS] = own[:, [9, 12]].mean(axis=1)
    # Seen from the side, the sensor often takes a person's left for their right. The two face each other.
    leftwards = joints[:, ARMS[0][0]] - joints[:, ARMS[1][0]]
    if (np.cross(leftwards, (0, 1, 0)) * (partner[:, 1] - joints[:, NECK])).sum() < 0:
        joints = joints[:, MIRRORED_JOINTS]
    t_s = np.arange(len(joints)) / _SBU_HZ
    joints = rebuilt(without_jitter(resampled(joints, t_s, np.arange(0, t_s[-1], 1 / TAKE_HZ))))
    joints[..., 1] += 0.04 - joints[..., 1].min(axis=1, keepdims=True)
    return joints
