"""The labels, and a performance of any of them: recorded if there is one, or else written."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from evlive.drivers.demo.body import HIPS
from evlive.drivers.demo.body_moves import MOVES
from evlive.drivers.packets import Floats

from ..scenes.chance import Rng, pick
from ..scenes.mocap import load_cmu, load_sbu
from .encounters import BLOWS, MUTUAL, with_roles, written_encounter
from .moves import KEYED, walk
from .puppet import animate
from .skeletons import TAKE_HZ, Take, load_takes, upright, without_jitter
from .variations import travelling, varied, written

LABELS = (
    *("idle", "other", "walk", "run", "jump", "jumping_jack", "wave", "clap"),
    *("punch", "kick", "throw", "bend", "squat", "sit_down", "stand_up", "lunge"),
    *("fall", "lie_down", "get_up", "crawl", "turn_around", "cross_arms", "point", "drink", "phone"),
    *("stretch", "swing", "approach", "depart", "handshake", "hug", "hand_over", "high_five", "push"),
)

_FINER = {
    "arm_cross": "cross_arms",
    "Point-at": "point",
    "lieDown": "lie_down",
    "baseball_swing": "swing",
    "golf_swing": "swing",
    "hips-and-lean": "stretch",
}
"""Parts of the names of classes that the skeletons' index counts as `other`."""
_BACKWARDS = {"stand_up": "sit_down", "get_up": "lie_down"}
_WRITTEN_SHARE = 0.5
_LONGEST_S = 3.5

_KARD_LABELS = {2: "wave", 3: "wave", 4: "other", 5: "throw", 9: "kick", 10: "kick", 11: "other", 12: "bend"}
_KARD_LABELS |= {13: "clap", 15: "phone", 16: "drink", 17: "sit_down", 18: "stand_up"}
_KARD_SPLITS = {2: "test", 6: "test", 9: "test", 5: "val"}
_KARD_JOINTS = [9, 8, 1, 0, 2, 3, 4, 4, 5, 6, 7, 7, 9, 10, 11, 11, 12, 13, 14, 14]


class Takes:
    """The movements of one split's people. Outside `train`, recordings are used wherever there are any."""

    def __init__(self, data: Path, split: str) -> None:
        self._training = split == "train"
        self._solos: dict[str, list[Take]] = defaultdict(list)
        self._pairs: dict[str, list[tuple[Take, Take]]] = defaultdict(list)
        for take in (*load_takes(data, split), *load_cmu(data / "cmu", split), *_load_kard(data, split)):
            label = next((label for part, label in _FINER.items() if part in take.kind), take.label)
            # Captured walks are few, and far cleaner than a Kinect's.
            copies = 4 if (take.kind, label) == ("cmu", "walk") else 1
            self._solos[label] += copies * [replace(take, joints=_trimmed(take.joints), label=label)]
        for pair in load_sbu(data / "sbu", split):
            self._pairs[pair[0].label].append(with_roles(pair))

    def solo(self, rng: Rng, label: str) -> Floats:
        """[frames, 20, 3] joints of one person."""
        can_write = label in (*KEYED, *MOVES, *_BACKWARDS)
        if not self._solos[label] or (self._training and can_write and rng.random() < _WRITTEN_SHARE):
            return self._written(rng, label)
        take = pick(rng, self._solos[label])
        if self._training and (variant := varied(take, rng)).label == label:
            take = variant
        joints = travelling(take, rng, 0.1 if label == "jump" else 0.75).joints
        frames = round(_LONGEST_S * TAKE_HZ) if label in ("other", *MOVES) else len(joints)
        return joints[rng.integers(max(1, len(joints) - frames)) :][:frames]

    def pair(self, rng: Rng, label: str) -> tuple[Take, Take]:
        """Two people in one frame of reference, the one who acts first."""
        can_write = label in (*MUTUAL, *BLOWS)
        if not self._pairs[label] or (self._training and can_write and rng.random() < 0.6):
            return written_encounter(rng, label)
        return pick(rng, self._pairs[label])

    def _written(self, rng: Rng, label: str) -> Floats:
        if label in _BACKWARDS:
            return self.solo(rng, _BACKWARDS[label])[::-1]
        if label == "walk":
            return walk(rng, rng.uniform(1.5, 3.5), pick(rng, (0, 0, rng.uniform(-90, 90))))
        if label in KEYED and (label not in MOVES or rng.random() < 0.85):
            return animate(rng, KEYED[label](rng))
        return travelling(written(label, rng), rng, 0.6 * (label == "run")).joints[: 3 * TAKE_HZ]


def _load_kard(data: Path, split: str) -> list[Take]:
    takes = []
    for path in sorted(data.glob("kard/kard_realworld/a*_s*_realworld.txt")):
        action, subject = (int(part[1:]) for part in path.name.split("_")[:2])
        if action in _KARD_LABELS and _KARD_SPLITS.get(subject, "train") == split:
            joints = np.loadtxt(path).reshape(-1, 15, 3)[:, _KARD_JOINTS] / 1000
            joints[:, HIPS] = joints[:, [12, 16]].mean(axis=1)
            takes.append(Take(upright(without_jitter(joints), level=False), _KARD_LABELS[action], "kard"))
    return takes


def _trimmed(joints: Floats) -> Floats:
    """Without the waiting before and after."""
    speed = gaussian_filter1d(np.linalg.norm(np.diff(joints, axis=0), axis=2).mean(axis=1), 2.0)
    first, last = np.flatnonzero(speed >= 0.25 * speed.max())[[0, -1]]
    return joints[max(0, first - 4) : last + 6]
