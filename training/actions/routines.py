"""Strings movements together, for one person or two, and says which label is right at each moment."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.demo.body import ARMS, HIPS, LEGS
from evlive.drivers.demo.body_moves import pose, skeleton, turned
from evlive.drivers.packets import Floats
from evlive.models.actions.labelling import IDLE, OTHER

from ..scenes.chance import Rng, log_uniform, pick, pick_weighted, ramp
from ..scenes.mocap import MIRRORED_JOINTS
from .gestures import GESTURES
from .moves import recline, sway, walk
from .puppet import animate
from .ragdoll import fall
from .skeletons import TAKE_HZ, Take, joints_at
from .takes import Takes
from .variations import swaying

_WHEN_STANDING = {
    "walk": 10, "run": 3, "jump": 7, "jumping_jack": 1.5, "wave": 7, "clap": 2.5, "punch": 2, "kick": 6,
    "throw": 6, "bend": 6, "squat": 3, "sit_down": 8, "lunge": 1.5, "fall": 6, "lie_down": 3,
    "turn_around": 5, "cross_arms": 6, "point": 4, "drink": 1.5, "phone": 1.5, "stretch": 1.5,
    "swing": 1.5, OTHER: 8, IDLE: 6,
}  # fmt: skip
_WHEN_SEATED = {
    "stand_up": 18, "lie_down": 13, "fall": 3, OTHER: 3, "wave": 1.5, "clap": 1, "drink": 1, "phone": 1,
}  # fmt: skip
_STATE_AFTER = {"sit_down": "seated", "lie_down": "lying", "stand_up": "standing"}
_ENCOUNTERS = {
    "handshake": 3,
    "hug": 3,
    "hand_over": 2,
    "high_five": 1.5,
    "push": 3.5,
    "punch": 3.5,
    "kick": 3,
}
_ENCOUNTERS |= {"approach": 1, "depart": 1}
PAIRED = tuple(_ENCOUNTERS)

_BLEND_FRAMES = 9
_LEGS = [*LEGS[0], *LEGS[1]]
_RECOGNISABLE_S, _LINGERS_S = 0.45, 0.45


class Stretch(NamedTuple):
    """When a movement began and ended."""

    label: str
    start_s: float
    end_s: float


@dataclass(slots=True)
class Routine:
    """One person's movements so far, and what they were."""

    joints: Floats = field(default_factory=lambda: np.zeros((0, 20, 3)))
    stretches: list[Stretch] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        """How long it lasts so far."""
        return len(self.joints) / TAKE_HZ

    def add(self, joints: Floats, label: str) -> None:
        """Go on with a movement, from where the last one ended and facing the same way."""
        if len(self.joints):
            last = self.joints[-1]
            joints = turned(joints, _facing(last) - _facing(joints[0]))
            joints = joints + (last - joints[0])[HIPS] * (1, 0, 1)
            joints += (1 - ramp(np.arange(len(joints)) + 1.0, 0, _BLEND_FRAMES))[:, None, None] * (
                last - joints[0]
            )
        self.stretches.append(Stretch(label, self.seconds, self.seconds + len(joints) / TAKE_HZ))
        self.joints = np.concatenate([self.joints, joints])

    def wait(self, seconds: float) -> None:
        """Hold the last pose."""
        self.joints = np.concatenate(
            [self.joints, self.joints[-1:].repeat(max(0, round(seconds * TAKE_HZ)), 0)]
        )

    def cut(self, start_s: float, seconds: float) -> "Routine":
        """A part of it. The first and last poses are held beyond its ends."""
        joints = joints_at(self.joints, start_s + np.arange(round(seconds * TAKE_HZ) + 1) / TAKE_HZ)
        return Routine(joints, [Stretch(name, a - start_s, b - start_s) for name, a, b in self.stretches])

    def labels_at(self, t_s: Floats) -> NDArray[np.str_]:
        """What a watcher could say by then: a label comes once enough has been seen, and lingers a little."""
        labels = np.full(len(t_s), IDLE, "U16")
        for label, start_s, end_s in self.stretches:
            # A fall begins like many a harmless movement.
            wait_s = (
                0.45 * (end_s - start_s)
                if label == "fall"
                else min(_RECOGNISABLE_S, 0.35 * (end_s - start_s))
            )
            seen_s = max(start_s + wait_s, _RECOGNISABLE_S)
            if label != IDLE and seen_s < end_s:
                labels[(t_s >= seen_s) & (t_s <= end_s + _LINGERS_S)] = label
        return labels


def daily_life(rng: Rng, takes: Takes, seconds: float) -> Routine:
    """One thing after another, with and without pauses."""
    routine = Routine()
    state = pick_weighted(rng, {"standing": 77, "seated": 16, "lying": 5, "crawling": 2})
    before = "standing"
    while routine.seconds < seconds + 0.5:
        label = _next_label(rng, state)
        if state == "lying" and len(routine.joints) and routine.joints[-1, HIPS, 1] < 0.4:
            label = "get_up"  # there is nowhere to fall to
        _perform(rng, takes, routine, label, state)
        if label == "fall":
            routine.wait(rng.uniform(0.8, 1.5))
            break
        before, state = state, before if label == "get_up" else _STATE_AFTER.get(label, state)
        routine.wait(pick_weighted(rng, {0.0: 45, rng.uniform(0.1, 1.2): 50, rng.uniform(1.5, 3): 5}))
    # What ends in a fall is shorter, so that little is spent on filming someone who lies still.
    start_s = max(rng.uniform(-1, 0.5), routine.seconds - seconds if label == "fall" else -1)
    return _alive(rng, [routine.cut(start_s, min(seconds, routine.seconds - start_s))])[0]


def before_the_lens(rng: Rng, takes: Takes, seconds: float, arms_seen: bool) -> Routine:
    """Someone who stays in their place, and by turns keeps still and sways, or uses their arms."""
    routine = Routine()
    while routine.seconds < seconds:
        if arms_seen and rng.random() < 0.4:
            _perform(rng, takes, routine, pick(rng, list(GESTURES)), "standing")
        else:
            routine.add(animate(rng, sway(rng, arms_seen and rng.random() < 0.7)), OTHER)
        routine.wait(pick(rng, (0, rng.uniform(0.3, 2.5))))
    return routine.cut(pick(rng, (rng.uniform(-1.5, 0), rng.uniform(0, 0.5))), seconds)


def single(rng: Rng, takes: Takes, label: str) -> list[Routine]:
    """One action, between two pauses. The first person is the one who does it."""
    if label in PAIRED and (label not in _WHEN_STANDING or rng.random() < 0.5):
        people = [Routine(take.joints, [_whole(take)]) for take in takes.pair(rng, label)]
    else:
        people = [Routine()]
        _perform(rng, takes, people[0], label, "standing")
    return _alive(rng, [person.cut(-0.7, people[0].seconds + 3.2) for person in people])


def meeting(rng: Rng, takes: Takes) -> list[Routine]:
    """Two people do something together. Either may walk up first, and leave afterwards."""
    label, speed = pick_weighted(rng, _ENCOUNTERS), log_uniform(rng, 0.75, 1.25)
    people, starts_s = [], []
    for take in takes.pair(rng, label):
        routine, joints = Routine(), _at_speed(take.joints, speed)
        if label != "approach" and rng.random() < 0.2:
            routine.add(walk(rng, rng.uniform(1.2, 2)), "approach")
        first = len(routine.joints)
        routine.add(joints, take.label)
        # They must be where the recording has them when it begins.
        routine.joints = turned(routine.joints, _facing(joints[0]) - _facing(routine.joints[first]))
        routine.joints += (joints[0] - routine.joints[first])[HIPS] * (1, 0, 1)
        routine.wait(rng.uniform(0, 0.6))
        if label != "depart" and rng.random() < 0.2:
            routine.add(walk(rng, 2, rng.uniform(-40, 40), about_face=True), "depart")
        elif rng.random() < 0.3:
            after = pick(rng, (IDLE, OTHER, "point", "point", "wave"))
            routine.add(takes.solo(rng, after), after)
        people.append(routine)
        starts_s.append(first / TAKE_HZ)
    before_s = max(*starts_s, rng.uniform(0.2, 0.8))
    seconds = before_s + min(5.0, max(p.seconds - s for p, s in zip(people, starts_s, strict=True)) + 0.5)
    return _alive(rng, [p.cut(s - before_s, seconds) for p, s in zip(people, starts_s, strict=True)])


def _next_label(rng: Rng, state: str) -> str:
    choices = {"standing": _WHEN_STANDING, "seated": _WHEN_SEATED, "lying": {"get_up": 4.0, "fall": 1.0}}
    return pick_weighted(rng, choices.get(state, {"crawl": 1.0}))


def _perform(rng: Rng, takes: Takes, routine: Routine, label: str, state: str) -> None:
    if not len(routine.joints) and (label == "fall" or (state == "seated" and label != "stand_up")):
        before = {"seated": "sit_down", "lying": "lie_down"}.get(state)
        routine.joints = (takes.solo(rng, before)[-1] if before else skeleton(pose()))[None].repeat(2, 0)
        if state == "lying":
            routine.joints[..., 1] += 0.55 - routine.joints[..., 1].min()  # on a bed
    if label == "fall":
        joints = _at_speed(fall(rng, routine.joints[-2:], state != "standing"), rng.uniform(0.65, 1.05))
    elif label == "get_up" and len(routine.joints) > 2:
        start = round(routine.stretches[-1].start_s * TAKE_HZ)  # undoes the lying down
        joints = _at_speed(routine.joints[start:][::-1], log_uniform(rng, 0.9, 1.4))
    elif (state, label) == ("seated", "lie_down"):
        joints = animate(rng, recline(rng))
    else:
        joints = _at_speed(takes.solo(rng, label), log_uniform(rng, 0.8, 1.3))
        if rng.random() < 0.5:
            joints = joints[:, MIRRORED_JOINTS] * (-1, 1, 1)
    if state == "seated" and label not in ("stand_up", "lie_down", "fall"):
        seat = turned(routine.joints[-1], _facing(joints[0]) - _facing(routine.joints[-1]))
        joints = joints - joints[:, [HIPS]] + seat[HIPS]
        joints[:, _LEGS] = seat[_LEGS]
    routine.add(joints, label)


def _alive(rng: Rng, people: list[Routine]) -> list[Routine]:
    return [Routine(swaying(person.joints, rng, 0.025), person.stretches) for person in people]


def _whole(take: Take) -> Stretch:
    return Stretch(take.label, 0, len(take.joints) / TAKE_HZ)


def _at_speed(joints: Floats, speed: float) -> Floats:
    return joints_at(joints, np.arange(0, len(joints), speed) / TAKE_HZ)


def _facing(joints: Floats) -> float:
    """The heading of one frame's shoulders and hips."""
    x, _, z = np.sum([joints[right[0]] - joints[left[0]] for left, right in (ARMS, LEGS)], axis=0)
    return float(np.arctan2(z, x))
