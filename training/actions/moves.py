"""Movements of the whole body, written as key poses. Each call draws another style."""

from collections.abc import Callable

import numpy as np

from evlive.drivers.packets import Floats

from ..scenes.chance import Rng, pick
from .gestures import GESTURES, REST
from .puppet import HANGING, Gait, Key, Pose, animate

_GUARD = (-0.05, -0.05, 0.22)
_ON_ALL_FOURS: Pose = {"hips": (0, 0.54, 0), "feet": (0, 0, -0.42), "lean": 82, "hands": (0.02, -0.52, 0.08)}


def walk(rng: Rng, seconds: float, turn_deg: float = 0.0, about_face: bool = False) -> Floats:
    """From a stroll to a brisk walk, along an arc. With `about_face`, after turning round."""
    u = rng.uniform
    speed_m_s, hands = u(0.45, 1.5), pick(rng, (*[HANGING] * 4, (-0.02, -0.42, 0.08), (-0.1, -0.22, 0.25)))
    keys: list[Key] = [(0, {"hands": hands, "lean": u(0, 8)})]
    place, start_deg = np.zeros(3), pick(rng, (-180, 180)) * about_face
    for heading_deg in start_deg + np.linspace(0, turn_deg, 5):
        way = np.array([np.sin(np.radians(heading_deg)), 0, np.cos(np.radians(heading_deg))])
        turning = about_face and len(keys) == 1
        place = place + way * (0.2 if turning else speed_m_s * seconds / 5)
        keys.append((0.9 if turning else seconds / 5, {"at": tuple(place), "turn": heading_deg}))
    swing = u(0.1, 0.6) if hands is HANGING else 0.03
    return animate(rng, keys, Gait(0.55 + 0.3 * speed_m_s + u(-0.07, 0.1), 0.42, u(0.08, 0.18), swing))


def _turn_around(rng: Rng) -> list[Key]:
    u = rng.uniform
    angle = pick(rng, (u(140, 200), u(140, 200), u(300, 370)))
    seconds, drift = u(0.9, 1.7) * (angle / 180) ** 0.6, (u(-0.25, 0.25), 0, u(-0.25, 0.25))
    return [
        (0, REST),
        (0.25, {"twist": -u(0, 20)}),
        (seconds, {"turn": angle, "at": drift, "hands": (u(0.03, 0.15), -0.5, 0.05)}),
        (0.3, REST),
    ]


def _jump(rng: Rng) -> list[Key]:
    u = rng.uniform
    dip, height, ahead = u(0.06, 0.3), u(0.05, 0.35), u(0.3, 0.9) * (rng.random() < 0.2)
    arms = pick(rng, (HANGING, HANGING, (0.05, -0.25, 0.3), (0.1, 0.45, 0.2), (0.4, -0.2, 0.1)))
    spread_m = 0.0
    if rng.random() < 0.25:  # a star jump
        arms, spread_m = (0.5, u(-0.1, 0.45), 0.05), u(0.05, 0.4)
    flight_s, keys = (2 * height / 9.8) ** 0.5 + u(0.08, 0.2), list[Key]([(0, REST)])

    def crouch(travel: float) -> Pose:
        hips, hands = (0, 0.95 - dip, travel - 0.4 * dip), (0.06, -0.48, u(-0.3, 0.15))
        return {"hips": hips, "feet": (0, 0, travel), "lean": dip * u(60, 140), "hands": hands}

    keys.append((0.2 + dip, crouch(0)))
    for hop in range(pick(rng, (1, 1, 1, 2, 3, 4))):
        top = (hop + 0.5) * ahead
        high: Pose = {"hips": (0, 0.97 + height, top), "feet": (spread_m, height * u(1, 1.4), top)}
        keys.append((0.08 + dip / 3, {"hips": (0, 0.95, hop * ahead), "lean": 8}))
        keys.append((flight_s - 0.08, {**high, "lean": 0, "hands": arms}))
        keys.append((flight_s - 0.08, {"hips": (0, 0.95, top + ahead / 2), "feet": (0, 0, top + ahead / 2)}))
        keys.append((0.1 + dip / 3, crouch(top + ahead / 2)))
    return [*keys, (0.4, {"hips": (0, 0.95, top + ahead / 2), "lean": 0, "hands": HANGING})]


def kick(rng: Rng, step_m: float = 0.0) -> list[Key]:
    """The fourth key is the blow."""
    u = rng.uniform
    angle, sideways = np.radians(u(28, 90)), not step_m and rng.random() < 0.2
    up, far = 0.85 * (1 - np.cos(angle)), 0.85 * np.sin(angle)
    arms = pick(rng, (HANGING, _GUARD, (0.25, -0.4, 0), (0.15, -0.4, -0.2)))
    ready = pick(rng, ((0, u(0.05, 0.25), -u(0.1, 0.4)), (0, u(0.2, 0.4), 0.1)))
    blow: Pose = {"foot": (far, up, 0.1), "tilt": -u(5, 30)} if sideways else {"foot": (0, up, far)}
    return [
        (0, REST),
        (0.15 + step_m, {"at": (0, 0, step_m)}),
        (u(0.2, 0.45), {"foot": ready, "hands": arms, "lean": 4}),
        (u(0.18, 0.4), {**blow, "lean": -u(0, 22), "other_hand": pick(rng, (arms, (0.1, -0.3, 0.35)))}),
        (u(0.25, 0.45), {"foot": (0, 0.15, 0.1), "lean": 0, "tilt": 0}),
        (u(0.25, 0.4), REST),
    ]


def _kick_alone(rng: Rng) -> list[Key]:
    """On the spot, or as at a ball: with a step up to it, and perhaps another back."""
    if rng.random() < 0.55:
        return kick(rng)
    back: list[Key] = [(rng.uniform(0.4, 0.7), {"at": (0, 0, 0)})] * (rng.random() < 0.5)
    return [*kick(rng, rng.uniform(0.1, 0.5)), *back]


def punch(rng: Rng, step_m: float = 0.0) -> list[Key]:
    """The fourth key is the blow."""
    u = rng.uniform
    guard = pick(rng, (_GUARD, HANGING, (0, -0.25, 0.25)))
    wound = pick(rng, (_GUARD, (0.15, -0.05, -0.12), (0.3, 0.05, 0), (0.08, -0.25, -0.05)))
    blow: Pose = {"hand": (-0.25, u(0, 0.2), 0.5), "twist": u(15, 50), "lean": u(5, 25)}
    return [
        (0, REST),
        (0.3, {"other_hand": guard, "hand": (0.05, -0.3, 0.15)}),
        (u(0.25, 0.5), {"hand": wound, "twist": -u(10, 45), "at": (0, 0, 0.6 * step_m)}),
        (u(0.15, 0.3), {**blow, "at": (0, 0, step_m), "hips": (0, u(0.82, 0.93), 0.08)}),
        (u(0.3, 0.55), {"hand": pick(rng, (_GUARD, (-0.2, -0.25, 0.25))), "twist": 10}),
        (u(0.4, 0.6), REST),
    ]


def _bend(rng: Rng) -> list[Key]:
    """Picking something up, with straight knees or bent ones."""
    u, knees = rng.uniform, rng.random()
    low: Pose = {
        "hips": (0, 0.9 - 0.42 * knees, -0.15 - 0.08 * knees),
        "lean": u(80, 105) - 32 * knees,
        "hand": (-0.05, -0.52, u(0, 0.25)),
        "other_hand": pick(rng, (HANGING, (0.05, -0.3, -0.2), (-0.05, -0.52, 0.1))),
        "twist": u(0, 25),
        "at": (0, 0, u(0, 0.4) * (rng.random() < 0.3)),
    }
    holding = pick(rng, (HANGING, (-0.05, -0.3, 0.25)))
    return [(0, REST), (u(0.7, 1.4), low), (u(0.05, 0.6), low), (u(0.7, 1.3), {**REST, "hand": holding})]


def _squat(rng: Rng) -> list[Key]:
    u = rng.uniform
    hands = pick(rng, ((0, 0, 0.52), (-0.1, -0.1, 0.25), (0, -0.35, 0.25)))
    low: Pose = {"hips": (0, u(0.33, 0.55), -0.17), "lean": u(15, 38), "hands": hands}
    return [(0, REST), (u(0.7, 1.2), low), (u(0.05, 0.5), low), (u(0.7, 1.1), REST)]


def _seated(rng: Rng, height_m: float) -> Pose:
    hands = pick(rng, ((-0.03, -0.38, 0.28), (-0.1, -0.4, 0.2), (0.1, -0.48, 0)))
    return {"hips": (0, height_m, -rng.uniform(0.33, 0.5)), "lean": rng.uniform(-18, 12), "hands": hands}


def _sit_down(rng: Rng) -> list[Key]:
    """Gently, or dropping into the chair."""
    u = rng.uniform
    height, lean, pace = u(0.42, 0.62), u(18, 68), u(0.6, 1.5)
    hands = pick(rng, (HANGING, (0, -0.42, 0.1), (0.12, -0.45, -0.2), (0, -0.35, 0.35)))
    return [
        (0, REST),
        (0.5 * pace, {"hips": (0, 0.83, -0.14), "lean": 0.7 * lean, "hands": hands}),
        (0.5 * pace, {"hips": (0, height + 0.02, -0.34), "lean": lean}),
        (u(0.4, 0.8) * pace, _seated(rng, height)),
    ]


def _lie_down(rng: Rng) -> list[Key]:
    """On a bed, or on the floor by way of the knees or of sitting."""
    u, way = rng.uniform, rng.random()
    roll, propped = pick(rng, (0, 0, u(-85, 85))), (0.15, -0.45, -0.2)
    if way < 0.35:
        bed = u(0.4, 0.6)
        sat: Pose = {"hips": (0, bed + 0.1, 0), "feet": (0, 0, 0.4), "at": (0, 0, -0.4), "lean": 10}
        swung: Pose = {"turn": u(50, 80), "lean": -40, "feet": (0, bed, 0.6), "hands": propped}
        flat: Pose = {"turn": 90, "lean": -84, "feet": (0, bed, u(0.6, 0.85)), "hands": (0, 0, 0.45)}
        down: list[Key] = [(0.7, {"hips": (0, 0.75, -0.25), "lean": 35}), (0.7, sat), (u(0.8, 1.3), swung)]
        return [(0, REST), *down, (u(0.8, 1.3), {**flat, "roll": roll})]
    crouch: Key = (u(0.9, 1.4), {"hips": (0, 0.48, -0.15), "lean": u(35, 65), "hands": (0.05, -0.5, 0.15)})
    if way < 0.7:
        if rng.random() < 0.5:
            crouch = (u(0.9, 1.4), {**_ON_ALL_FOURS, "lean": u(5, 35), "hands": HANGING})  # kneeling
        flat = {"hips": (0, 0.16, 0.35), "feet": (0, 0, -0.48), "lean": 86, "hands": (0.2, -0.1, 0.2)}
        return [(0, REST), crouch, (u(0.7, 1.2), _ON_ALL_FOURS), (u(1.1, 1.8), {**flat, "roll": roll})]
    sat = {"hips": (0, 0.15, -0.45), "lean": u(-15, 15), "hands": propped}
    flat = {"lean": -86, "feet": (0, 0, u(0, 0.38)), "hands": (0.1, -0.05, 0.48), "roll": roll}
    return [(0, REST), crouch, (u(0.8, 1.2), sat), (u(0.1, 0.5), {}), (u(1.1, 1.7), flat)]


def recline(rng: Rng) -> list[Key]:
    """From sitting on a bed or a sofa, onto the side or the back. The hips stay where they are."""
    u = rng.uniform
    bed, side = u(0.38, 0.55), pick(rng, (-1, 1))
    sat: Pose = {"hips": (0, bed + 0.1, 0), "feet": (0, 0, 0.4), "lean": 10, "hands": (-0.03, -0.38, 0.28)}
    ready: Pose = {"lean": u(-5, 30), "twist": u(-30, 30), "hands": (0.15, -0.45, u(-0.2, 0.2))}
    flat: Pose = {"turn": side * u(0, 90), "lean": -u(65, 86), "feet": (0, bed, u(0.45, 0.85))}
    if rng.random() < 0.55:
        away_m, ahead_m = -side * u(0.35, 0.7), u(0.1, 0.3)
        flat = {
            "tilt": side * u(65, 86),
            "foot": (away_m, bed, ahead_m),
            "other_foot": (-away_m, bed, ahead_m),
        }
    resting: Pose = {"twist": 0, "hands": (0, u(-0.1, 0.1), 0.3)}
    return [(0, sat), (u(0.9, 1.3), ready), (u(1, 1.8), {**flat, **resting}), (u(0.2, 0.7), {})]


def _crawl(rng: Rng) -> list[Key]:
    step_m, beat_s = rng.uniform(0.12, 0.25), rng.uniform(0.4, 0.7)
    keys: list[Key] = [(0, _ON_ALL_FOURS)]
    for beat in range(1, 8):
        reach = step_m / 2 * (-1) ** beat
        hands: Pose = {"hand": (0, -0.5, 0.08 + reach), "other_hand": (0, -0.5, 0.08 - reach)}
        travel = beat * step_m
        feet: Pose = {"foot": (0, 0, travel - 0.42 - reach), "other_foot": (0, 0, travel - 0.42 + reach)}
        keys.append((beat_s, {**hands, **feet, "hips": (0, 0.54, travel)}))
    return keys


def _shift(rng: Rng) -> list[Key]:
    """What people do while they do nothing: they shift their weight, look round, and shuffle."""
    u, size = rng.uniform, rng.random()
    keys: list[Key] = [(0, REST)]
    for _ in range(2):
        pose: Pose = {"hips": (size * u(-0.06, 0.06), 0.95, 0), "twist": size * u(-20, 20), "lean": 0}
        shuffle: Pose = {"at": (u(-0.12, 0.12), 0, u(-0.12, 0.12)), "turn": u(-20, 20)}
        keys.append((u(0.5, 1.1), {**pose, **(shuffle if rng.random() < 0.25 else {})}))
    return keys


def sway(rng: Rng, flailing: bool = False) -> list[Key]:
    """The trunk, and the head with it, goes to and fro or anywhere. So may the arms."""
    u, beat_s, regular = rng.uniform, rng.uniform(0.25, 1.1), rng.random() < 0.5
    reach_deg = np.array([9, 10, 55]) * rng.permutation([u(0.4, 1), u(0, 0.7), u(0, 0.4)])
    keys: list[Key] = [(0, REST)]
    for beat in range(int(u(1, 3) / beat_s) + 1):
        angles_deg = reach_deg * ((-1) ** beat if regular else u(-1, 1, 3))
        trunk = dict(zip(("lean", "tilt", "twist"), angles_deg, strict=True))
        arms = {name: tuple(u((-0.3, -0.45, 0.1), (0.55, 0.35, 0.45))) for name in ("hand", "other_hand")}
        keys.append((beat_s, trunk | arms if flailing else trunk))
    return [*keys, (beat_s, REST)]


KEYED: dict[str, Callable[[Rng], list[Key]]] = {
    **GESTURES,
    "turn_around": _turn_around,
    "jump": _jump,
    "kick": _kick_alone,
    "punch": punch,
    "bend": _bend,
    "squat": _squat,
    "sit_down": _sit_down,
    "lie_down": _lie_down,
    "crawl": _crawl,
    "idle": _shift,
}
"""The labels that can be written, besides walking."""
