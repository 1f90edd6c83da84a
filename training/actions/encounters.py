"""What two people do with each other, written as key poses or taken from recordings."""

from dataclasses import replace

import numpy as np

from evlive.drivers.demo.body import HIPS
from evlive.drivers.demo.body_moves import turned
from evlive.models.actions.labelling import IDLE, OTHER

from ..scenes.chance import Rng, pick
from .gestures import REST
from .moves import kick, punch
from .puppet import HANGING, Key, Pose, animate
from .skeletons import Take

MUTUAL = ("handshake", "hug", "hand_over", "high_five")
BLOWS = ("push", "punch", "kick")
"""The label goes to the one who strikes. The other's is `other`."""

_GAP_M = {"handshake": 0.92, "hug": 0.27, "hand_over": 0.95, "high_five": 0.75}
_GAP_M |= {"push": 0.72, "punch": 0.85, "kick": 0.95}


def written_encounter(rng: Rng, label: str) -> tuple[Take, Take]:
    """Two people who face each other, and step closer if they must."""
    u = rng.uniform
    steps_m = u(0.15, 0.6, 2) if label == "hug" else u(0.1, 0.6, 2) * (rng.random(2) < (0.7, 0.5))
    if label in BLOWS:
        steps_m[1] = 0
        first = {"push": _push, "punch": punch, "kick": kick}[label](rng, steps_m[0] + 0.01)
        second = _struck(rng, sum(seconds for seconds, _ in first[:4]), label)
    else:
        first, second = (_greeting(rng, label, steps_m[one], one, u(0, 1, 3)) for one in (0, 1))
        second = [(seconds, pose) for (seconds, _), (_, pose) in zip(first, second, strict=True)]
    place = (0.16 * (label == "hug") + u(-0.08, 0.08), 0, -_GAP_M[label] * u(0.9, 1.12) - steps_m.sum())
    other = turned(animate(rng, second), np.pi + u(-0.2, 0.2)) + place
    return Take(animate(rng, first), label, "written"), Take(other, label if label in MUTUAL else OTHER, "")


def with_roles(pair: tuple[Take, Take]) -> tuple[Take, Take]:
    """A recorded pair, with whoever acts first, and the other's label put right."""
    first, second = pair
    if first.label in MUTUAL:
        return pair
    line = second.joints[0, HIPS] - first.joints[0, HIPS]
    advances = [
        side * (take.joints[-1, HIPS] - take.joints[0, HIPS]) @ line
        for side, take in zip((1, -1), pair, strict=True)
    ]
    if (advances[1] > advances[0]) != (first.label == "depart"):
        first, second = second, first
    return first, replace(second, label=OTHER if first.label in BLOWS else IDLE)


def _greeting(rng: Rng, label: str, step_m: float, role: int, paces: np.ndarray) -> list[Key]:
    """Both roles have the same number of keys, so that they can keep time."""
    u = rng.uniform
    near: Pose = {"at": (0, 0, step_m), "lean": u(0, 14)}
    reach_s, hold_s = 0.6 + 0.6 * paces[0], 0.3 + 0.5 * paces[1]
    if label == "handshake":
        beats: list[Key] = [
            (0.14 + 0.16 * paces[2], {"hand": (-0.17, -0.3 + side * u(0.02, 0.07), 0.38)})
            for side in (1, -1) * 3
        ]
        middle = [(reach_s, {**near, "hand": (-0.17, -0.3, 0.38)}), *beats]
    elif label == "hand_over":
        holding, offered = (-0.05, -0.27, 0.2), (-0.15, u(-0.25, -0.1), 0.45)
        hand = pick(rng, ("hand", "hand", "hands"))
        before, after = (HANGING, holding) if role else (holding, HANGING)
        middle = [
            (0.4, {hand: before}),
            (reach_s, {**near, hand: offered}),
            (hold_s / 2, {}),
            (0.6, {hand: after}),
        ]
    elif label == "high_five":
        middle = [
            (reach_s, {**near, "hand": (0.1, 0.35, 0)}),
            (0.22, {"hand": (-0.17, 0.38, 0.33)}),
            (0.1, {}),
        ]
    else:
        high, low = u(-0.05, 0.12), u(-0.28, 0)
        spread: Pose = {"hand": (0.25, high, 0.4), "other_hand": (0.25, low, 0.38), "at": (0, 0, step_m / 2)}
        closed: Pose = {"hand": (-0.08, high, 0.42), "other_hand": (-0.08, low, 0.42), "lean": u(2, 12)}
        rocking: list[Key] = [(hold_s, {**closed, "twist": side * u(0, 14)}) for side in (1, -1, 1)]
        parted: Pose = {"hands": (0.15, -0.3, 0.3), "at": (0, 0, step_m - u(0.1, 0.4)), "lean": 0}
        middle = [(reach_s, spread), (0.6, {**near, **closed}), *rocking, (0.7, parted)]
    return [(0, REST), *middle, (0.6, REST)]


def _push(rng: Rng, step_m: float) -> list[Key]:
    u = rng.uniform
    shove: Pose = {"hands": (0, u(-0.12, 0.1), 0.53), "lean": u(10, 32), "hips": (0, u(0.8, 0.92), 0.1)}
    return [
        (0, REST),
        (0.25, {"hands": (0.03, -0.4, 0.2)}),
        (u(0.3, 0.6), {"hands": (0.02, -0.12, u(0.2, 0.35)), "at": (0, 0, step_m), "lean": 6}),
        (u(0.2, 0.45), {**shove, "at": (0, 0, step_m + u(0.05, 0.3))}),
        (u(0.15, 0.4), {}),
        (u(0.6, 0.9), REST),
    ]


def _struck(rng: Rng, blow_s: float, label: str) -> list[Key]:
    """Staggering back, or ducking away."""
    u = rng.uniform
    back_m = u(0.5, 1.5) if label == "push" else u(0, 0.8)
    hands = pick(rng, (HANGING, (0.1, -0.3, 0.3), (-0.05, 0, 0.22)))
    lean = u(0, 30) if label == "kick" else u(-25, 10)
    jolt: Pose = {"lean": lean, "hands": hands, "tilt": u(-15, 15), "twist": u(-30, 30)}
    return [
        (0, REST),
        (blow_s - 0.15, {}),
        (0.35, {**jolt, "at": (0, 0, -0.35 * back_m), "hips": (0, 0.9, -0.08)}),
        (0.3 + 0.4 * back_m, {"at": (u(-0.2, 0.2), 0, -back_m), "lean": 8, "turn": u(-35, 35)}),
        (0.5, REST),
    ]
