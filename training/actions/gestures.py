"""Movements of the arms, written as key poses. Each call draws another style."""

from collections.abc import Callable

from ..scenes.chance import Rng, pick
from .puppet import HANGING, Key, Pose

REST: Pose = {"hands": HANGING, "lean": 0, "tilt": 0, "twist": 0, "hips": (0, 0.95, 0), "feet": (0, 0, 0)}


def _wave(rng: Rng) -> list[Key]:
    u, hand = rng.uniform, pick(rng, ("hand", "hand", "hand", "hands"))
    out, up, ahead, swing, beat_s = u(0.02, 0.3), u(0.08, 0.45), u(0.03, 0.38), u(0.04, 0.22), u(0.17, 0.55)
    beats: list[Key] = [
        (beat_s, {hand: (out + side * swing, up - 0.3 * side * swing, ahead)})
        for side in (-1, 1) * int(u(0.6, 2.2) / beat_s / 2 + 1)
    ]
    return [(0, REST), (u(0.35, 0.7), {hand: (out + swing, up, ahead)}), *beats, (u(0.4, 0.8), REST)]


def _clap(rng: Rng) -> list[Key]:
    u = rng.uniform
    up, ahead, apart, beat_s = u(-0.22, 0.08), u(0.22, 0.38), u(-0.06, 0.2), u(0.13, 0.3)
    beats: list[Key] = [(beat_s, {"hands": (out, up, ahead)}) for out in (-0.17, apart) * int(u(3, 6))]
    return [(0, REST), (0.4, {"hands": (apart, up, ahead)}), *beats, (0.5, REST)]


def _cross_arms(rng: Rng) -> list[Key]:
    """Folded, or as an X before the chest or the face, perhaps after being spread."""
    u = rng.uniform
    crossed: Pose = {"hands": (u(-0.34, -0.24), pick(rng, (u(-0.22, -0.1), u(-0.1, 0.25))), u(0.13, 0.28))}
    spread: Key = (u(0.35, 0.7), {"hands": (u(0.35, 0.55), u(-0.3, 0.25), u(0, 0.3))})
    keys: list[Key] = [(0, REST), *[spread] * (rng.random() < 0.65), (u(0.35, 0.8), crossed)]
    return [*keys, (u(0.2, 1.2), {}), *[spread] * (rng.random() < 0.25), (u(0.5, 0.8), REST)]


def _point(rng: Rng) -> list[Key]:
    u = rng.uniform
    aim: Pose = {"hand": (u(-0.1, 0.6), u(-0.08, 0.22), u(0.45, 0.6)), "twist": u(-5, 20)}
    bent: list[Key] = [(u(0.2, 0.4), {"hand": (0, u(-0.2, 0), 0.28)})] * (rng.random() < 0.5)
    return [(0, REST), *bent, (u(0.35, 0.7), aim), (u(0.5, 1.6), aim), (u(0.5, 0.9), REST)]


def _drink(rng: Rng) -> list[Key]:
    u, cup = rng.uniform, (-0.05, -0.22, 0.28)
    sip: list[Key] = [(u(0.5, 0.8), {"hand": (-0.15, 0.08, 0.17)})]
    sip += [(u(0.5, 1), {"hand": (-0.14, 0.17, 0.17), "lean": -7}), (u(0.5, 0.9), {"hand": cup, "lean": 0})]
    return [(0, REST), (0.5, {"hand": cup}), *sip, (0.4, REST)]


def _phone(rng: Rng) -> list[Key]:
    u = rng.uniform
    ear: Pose = {"hand": (-0.05, 0.14, 0.05), "tilt": 3}
    look: list[Key] = [(0.5, {"hand": (-0.1, -0.15, 0.28)}), (u(0.1, 0.5), {})] * (rng.random() < 0.6)
    return [(0, REST), *look, (0.7, ear), (u(0.6, 1.4), {**ear, "twist": u(-15, 15)}), (0.8, REST)]


def _throw(rng: Rng) -> list[Key]:
    u, force = rng.uniform, rng.random()
    if rng.random() < 0.85:
        back, release = (u(0.05, 0.25), u(0.12, 0.35), u(-0.3, 0.05)), (0.03, u(0.1, 0.4), 0.42)
    else:  # underarm
        back, release = (0.08, -0.42, -0.3), (0, u(-0.1, 0.15), 0.5)
    step = force * u(0, 0.5) * (rng.random() < 0.5)
    aiming = (0, -0.1, 0.4) if rng.random() < 0.4 * force else HANGING
    return [
        (0, REST),
        (u(0.25, 0.5), {"hand": (0.1, -0.1, 0.25) if back[1] > 0 else HANGING}),
        (u(0.25, 0.6), {"hand": back, "other_hand": aiming, "twist": -40 * force, "lean": -8 * force}),
        (u(0.03, 0.3), {}),
        (u(0.14, 0.3), {"hand": release, "twist": 15 * force, "lean": 10 * force, "at": (0, 0, step)}),
        (u(0.15, 0.35), {"hand": (-0.1, u(-0.4, -0.1), 0.4), "other_hand": HANGING, "lean": 22 * force}),
        (u(0.4, 0.7), REST),
    ]


def _stretch(rng: Rng) -> list[Key]:
    u = rng.uniform
    high: Pose = {"hands": (u(-0.12, 0.2), 0.52, 0), "lean": -8}
    bends: list[Key] = [(u(0.6, 1), {"tilt": side * u(0, 28)}) for side in (1, -1)]
    return [(0, REST), (0.5, {"hands": (0.1, 0, 0.25)}), (0.7, high), *bends, (1.0, REST)]


def _fidget(rng: Rng) -> list[Key]:
    """Talking with the hands, scratching, reaching, tidying clothes: things that have no name."""
    u = rng.uniform
    places = ((0, -0.36, 0), (-0.1, -0.28, 0.25), (0.15, -0.3, 0.3), (-0.1, 0.28, 0), (-0.05, -0.45, -0.15))
    keys: list[Key] = [(0, REST)]
    for _ in range(rng.integers(1, 3)):
        hand, (out, up, ahead) = pick(rng, ("hand", "other_hand", "hands")), pick(rng, places)
        keys += [
            (u(0.3, 0.7), {hand: (out + u(-0.07, 0.07), up + u(-0.07, 0.07), ahead), "twist": u(-20, 20)})
            for _ in range(rng.integers(1, 4))
        ]
    return [*keys, (0.6, REST)]


GESTURES: dict[str, Callable[[Rng], list[Key]]] = {
    "wave": _wave,
    "clap": _clap,
    "cross_arms": _cross_arms,
    "point": _point,
    "drink": _drink,
    "phone": _phone,
    "throw": _throw,
    "stretch": _stretch,
    "other": _fidget,
}
