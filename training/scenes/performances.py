"""What people do in a scene: recorded takes, one after another, with pauses, turns and sway."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from evlive.drivers.demo.body import HIPS, LEGS, NECK
from evlive.drivers.demo.body_moves import MOVES, pose, skeleton, turned
from evlive.drivers.packets import Floats
from evlive.models.people.result import Posture

from ..actions.skeletons import TAKE_HZ, Take, joints_at, on_the_spot, resampled
from .chance import Rng, log_uniform, pick, pick_weighted, ramp, wander
from .meshes import unit
from .mocap import MIRRORED_JOINTS

ROUTINES = {"walk": 24.0, "stand": 33.0, "sit and stand": 26.0, "seated": 9.0, "lie": 8.0}
"""How often each kind of performance is drawn."""

_BLEND_FRAMES = 9
_LEG_JOINTS = [*LEGS[0], *LEGS[1]]
_CROUCHING = ("squat", "lunge", "bend", "jump", "kick")


@dataclass(frozen=True, slots=True)
class Performance:
    """One person at each of a scene's frames."""

    joints: Floats
    """[frames, 20, 3] in metres."""
    actions: NDArray[np.str_]

    def placed(self, heading_rad: float, position: Floats) -> "Performance":
        """Turned about the origin, then moved."""
        return replace(self, joints=turned(self.joints, heading_rad) + position)

    def postures(self) -> list[Posture | None]:
        """From the slopes of trunk and thighs. None between two postures, and in a crouch."""
        trunk = unit(self.joints[:, NECK] - self.joints[:, HIPS])[:, 1]
        thighs = np.array([unit(self.joints[:, hip] - self.joints[:, knee])[:, 1] for hip, knee, *_ in LEGS])
        names = np.select(
            [
                (abs(trunk) < 0.45) & (np.ptp(self.joints[:, [HIPS, NECK, *_LEG_JOINTS], 1], axis=1) < 0.6),
                (thighs.max(axis=0) < 0.6) & (trunk > 0.5) & ~np.isin(self.actions, _CROUCHING),
                (thighs.max(axis=0) > 0.85)
                & (self.joints[:, HIPS, 1] - self.joints[..., 1].min(axis=1) > 0.65),
            ],
            ["lying", "sitting", "standing"],
            "",
        )
        return [name or None for name in names.tolist()]


class Repertoire:
    """Makes performances from takes of single people and of pairs."""

    def __init__(self, takes: list[Take], pairs: list[tuple[Take, Take]]) -> None:
        self._pairs = pairs + 3 * [
            pair for pair in pairs if pair[0].label == "hug"
        ]  # the hardest to tell apart
        self._takes: dict[str, list[Take]] = defaultdict(list)
        for take in takes:
            # Captured walks are few, and far cleaner than a Kinect's.
            copies = 5 if take.kind == "cmu" else 1
            self._takes["lie_down" if "lieDown" in take.kind else take.label] += copies * [take]
        self._standing = {
            label: 5.0 if label == "other" else 1.0
            for label in self._takes
            if label not in ("sit_down", "stand_up", "lie_down")
        }

    def solo(self, rng: Rng, t_s: Floats, routine: str) -> Performance:
        """One of `ROUTINES`. Halfway through, the person is at the origin."""
        skipped = int(rng.uniform(0, 2 if routine != "lie" else 0.5) * TAKE_HZ)
        poses, steps, actions = self._chain(rng, routine, skipped + int(t_s[-1] * TAKE_HZ) + 3)
        at_s = (np.arange(len(poses)) - skipped) / TAKE_HZ
        heading: Floats = np.zeros(len(poses))
        if routine in ("walk", "stand") and rng.random() < 0.4:
            heading = rng.uniform(-3.5, 3.5) * ramp(at_s, rng.uniform(-1, t_s[-1]), rng.uniform(1.2, 3.5))
        turns = Rotation.from_rotvec(np.outer(heading, (0, 1, 0))).as_matrix()
        path = np.einsum("fij,fj->fi", turns, steps).cumsum(axis=0)
        joints = resampled(poses @ turns.swapaxes(1, 2) + path[:, None], at_s, t_s)
        joints -= joints[len(t_s) // 2, HIPS] * (1, 0, 1)
        return Performance(_swaying(rng, joints, t_s), actions[skipped + (t_s * TAKE_HZ).astype(int)])

    def pair(self, rng: Rng, t_s: Floats) -> list[Performance]:
        """Two people within reach of each other, around the origin."""
        if not self._pairs or rng.random() < 0.4:
            half_m = log_uniform(rng, 0.13, 0.7)
            if rng.random() < 0.25:  # walking side by side
                return [
                    self.solo(rng, t_s, "walk").placed(0, np.array([x, 0, rng.normal(0, 0.3)]))
                    for x in (-0.3, 0.3)
                ]
            return [
                self.solo(rng, t_s, "stand").placed(
                    -side * np.pi / 2 + rng.normal(0, 0.3), np.array([side * half_m, 0, rng.normal(0, 0.1)])
                )
                for side in (-1, 1)
            ]
        takes = pick(rng, self._pairs)
        length_s = len(takes[0].joints) / TAKE_HZ
        played_s = (t_s - rng.uniform(-0.3, 0.5)) * rng.uniform(0.7, 1.2)
        # At its end the take runs backwards, so that people also part.
        take_s, forwards = length_s - abs(length_s - played_s), (played_s > 0) & (played_s < length_s)
        return [
            Performance(
                _swaying(rng, joints_at(take.joints, take_s), t_s), np.where(forwards, take.label, "other")
            )
            for take in takes
        ]

    def _chain(self, rng: Rng, routine: str, frames: int) -> tuple[Floats, Floats, NDArray[np.str_]]:
        """Poses on the spot, the hips' step to each, and their labels."""
        poses, steps, labels = np.zeros((0, 20, 3)), np.zeros((0, 3)), []
        for take in self._routine(rng, routine):
            joints = joints_at(
                take.joints, np.arange(0, len(take.joints), log_uniform(rng, 0.7, 1.4)) / TAKE_HZ
            )
            if rng.random() < 0.5 and routine in ("walk", "stand"):
                joints = joints[:, MIRRORED_JOINTS] * (-1, 1, 1)
            pause = (
                int(rng.uniform(0.1, 1.2) * TAKE_HZ)
                if rng.random() < (0.1 if routine == "walk" else 0.5)
                else 0
            )
            joints = np.concatenate([joints, joints[-1:].repeat(pause, axis=0)])
            new = on_the_spot(joints)
            if len(poses):
                new += (1 - ramp(np.arange(len(new)) + 1.0, 0, _BLEND_FRAMES))[:, None, None] * (
                    poses[-1] - new[0]
                )
            poses = np.concatenate([poses, new])
            steps = np.concatenate([steps, np.gradient(joints[:, HIPS] * (1, 0, 1), axis=0)])
            labels += [take.label] * (len(joints) - pause) + ["idle"] * pause
            if len(poses) >= frames:
                break
        return poses[:frames], steps[:frames], np.array(labels[:frames])

    def _routine(self, rng: Rng, routine: str) -> Iterator[Take]:
        if routine == "lie":
            yield from self._lying(rng)
        drawn = _drawn_sitting(rng) if rng.random() < 0.5 else None
        seat = (drawn or pick(rng, self._takes["sit_down"])).joints[-1]
        sitting = rng.random() < 0.5
        while True:
            if routine == "walk":
                yield self._walk(rng)
            elif routine == "stand":
                yield self._gesture(rng)
            elif routine == "seated":
                take = self._gesture(rng)
                joints = take.joints - take.joints[:, [HIPS]] + seat[HIPS]
                joints[:, _LEG_JOINTS] = seat[_LEG_JOINTS]
                yield replace(
                    take, joints=joints, label=take.label if take.label in ("wave", "clap") else "other"
                )
            elif drawn:
                yield replace(drawn, joints=drawn.joints[::-1], label="stand_up") if sitting else drawn
                sitting = not sitting
            else:
                yield pick(rng, self._takes["stand_up" if sitting else "sit_down"])
                sitting = not sitting

    def _gesture(self, rng: Rng) -> Take:
        take = pick(rng, self._takes[pick_weighted(rng, self._standing)])
        start = rng.integers(max(1, len(take.joints) - 3 * TAKE_HZ))
        return replace(take, joints=take.joints[start : start + 4 * TAKE_HZ])

    def _walk(self, rng: Rng) -> Take:
        label = "walk" if rng.random() < 0.85 else "run"
        if rng.random() < 0.25:
            phases = 2 * np.pi * MOVES[label].cycles_hz * np.arange(0, 3, 1 / TAKE_HZ)
            take = Take(np.array([skeleton(MOVES[label].at(phase)) for phase in phases]), label, "drawn")
        else:
            take = pick(rng, self._takes[label])
        if np.linalg.norm(take.joints[-1, HIPS] - take.joints[0, HIPS]) > 1:
            return take
        speed_m_s = rng.uniform(0.4, 1.3) * (1 if label == "walk" else 2)
        travel = np.outer(np.arange(len(take.joints)) / TAKE_HZ, (0, 0, -speed_m_s))
        return replace(take, joints=take.joints + travel[:, None])

    def _lying(self, rng: Rng) -> Iterator[Take]:
        """Going down, as recorded or by toppling, and then stirring on the floor."""
        tilt = Rotation.from_euler("x", pick(rng, (-90, 90)), degrees=True)
        flat = tilt * Rotation.from_euler("y", pick(rng, (0, 0, -80, 80)), degrees=True)
        if self._takes["lie_down"] and rng.random() < 0.3:
            take = pick(rng, self._takes["lie_down"])
            yield replace(take, label="lie_down")
            while True:
                yield replace(take, joints=take.joints[-1:].repeat(TAKE_HZ, axis=0), label="idle")
        toppling = rng.random() < 0.6
        while True:
            joints = self._gesture(rng).joints
            if toppling:
                share = ramp(np.arange(len(joints)) / len(joints), 0.1, rng.uniform(0.4, 0.9))
            else:
                share, joints = np.ones(len(joints)), joints[0] + rng.uniform(0.3, 1) * (joints - joints[0])
            joints = joints @ Rotation.from_rotvec(np.outer(share, flat.as_rotvec())).as_matrix().swapaxes(
                1, 2
            )
            joints[..., 1] += 0.06 - joints[..., 1].min(axis=1, keepdims=True)
            yield Take(joints, "lie_down" if toppling else "other", "toppled")
            toppling = False


def _drawn_sitting(rng: Rng) -> Take:
    """Sitting down, from joint angles. A Kinect sees it only from the front, and loses the thighs."""
    spread, shin, reach = rng.uniform(2, 18), rng.uniform(-25, 15), rng.uniform(-10, 45)

    def key(thigh: float, shin: float, upper_arm: float, forearm: float, lean: float) -> Floats:
        arm, leg = (upper_arm, 10, forearm, 0), (thigh, spread * thigh / 90 + 2, shin, 0)
        return pose((arm, arm), (leg, leg), lean)

    keys = [
        pose(),
        key(35, -15, reach / 2, reach, rng.uniform(15, 35)),
        key(78, min(shin, -5), reach, reach + 30, rng.uniform(20, 50)),
        key(rng.uniform(80, 95), shin, rng.uniform(-5, 25), rng.uniform(45, 90), rng.uniform(-15, 15)),
    ]
    angles = CubicSpline(np.arange(4), keys, bc_type="clamped")(
        np.linspace(0, 3, int(rng.uniform(1, 2) * TAKE_HZ))
    )
    return Take(np.array([skeleton(moment) for moment in angles]), "sit_down", "drawn")


def _swaying(rng: Rng, joints: Floats, t_s: Floats) -> Floats:
    """Nobody stands quite still. The head sways furthest."""
    sway_m = log_uniform(rng, 0.001, 0.03) * wander(rng, t_s, 3, 0.35) * (1, 0.15, 1)
    return np.asarray(joints + sway_m[:, None] * (0.15 + joints[..., 1:2] / 1.7))
