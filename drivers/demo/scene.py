"""The `demo` source: a drawn person exercises, a visitor comes and goes, and the camera sometimes shakes."""

import math

import cv2
import numpy as np

from ..packets import Floats, Image
from ..simulator.camera import SimulatedCamera
from ..simulator.layers import Layer, placement, project
from ..simulator.shake import Shake
from .body import NECK, Body, Physique
from .body_moves import MOVES, pose, skeleton
from .portrait import Features, draw_portrait
from .visitor import Visitor

WIDTH, HEIGHT = 480, 360
ROUTINE_S = (
    ("wave", 5.0),
    ("jumping_jack", 5.0),
    ("clap", 5.0),
    ("idle", 4.0),
    ("squat", 6.0),
    ("wave", 4.0),
    ("run", 5.0),
    ("idle", 2.0),
)
"""What the person does and for how long, over and over."""
SHAKES_S = ((7.0, 12.0), (26.0, 31.0))
"""When in the routine the camera shakes."""

_STARTS_S = np.cumsum([0.0, *(seconds for _, seconds in ROUTINE_S)])
_CHANGE_S = 0.5
_PX_PER_M = 158.0
_FEET_PX = (240.0, 350.0)
_HEADING_RAD = 0.25
_FACE_PX = 50  # larger than life, so that a face model and an action model can both work on one picture
_EYELID_STEPS = 4
_BLINK_PERIOD_S, _BLINK_S = 2.9, 0.24


class DemoScene:
    """The room and the people in it, and the truth about the first person."""

    def __init__(self) -> None:
        self._room = Layer(_draw_room(), nearness=0.5)
        self._body = Body(Physique(head_size=0.0, girth=1.05, skin=0.72, top=0.16, trousers=0.1))
        self._visitor = Visitor()
        self._portraits = [
            draw_portrait(Features(), _FACE_PX, eyes_open) for eyes_open in np.linspace(1, 0, _EYELID_STEPS)
        ]

    def __call__(self, t_s: float) -> list[Layer]:
        """The layers at `t_s` seconds, back to front."""
        joints_px, head = self._posture(t_s)
        blink = min(1.0, (t_s + 1) % _BLINK_PERIOD_S / _BLINK_S)
        portrait = self._portraits[round(math.sin(math.pi * blink) * (_EYELID_STEPS - 1))]
        return [
            self._room,
            *self._visitor.layers(t_s % _STARTS_S[-1]),
            self._body.draw(joints_px, _PX_PER_M),
            Layer(portrait.image, head, portrait.alpha),
        ]

    def action(self, t_s: float) -> tuple[str, float]:
        """What the person is doing, and for how many seconds they have done it."""
        index, elapsed_s = _place_in_routine(t_s)
        return ROUTINE_S[index][0], elapsed_s

    def face(self, t_s: float, view: Floats) -> tuple[Floats, Floats]:
        """The face's box (left, top, width, height) and its five landmarks, seen through a homography."""
        portrait, to_image = self._portraits[0], view @ self._posture(t_s)[1]
        left, top, width, height = portrait.box
        center = project(to_image, [(left + width / 2, top + height / 2)])[0]
        box = np.array([*(center - (width / 2, height / 2)), width, height])
        return box, project(to_image, portrait.landmarks)

    def _posture(self, t_s: float) -> tuple[Floats, Floats]:
        """The joints in pixels, and the portrait's placement."""
        index, elapsed_s = _place_in_routine(t_s)
        (before, before_s), (now, _) = ROUTINE_S[index - 1], ROUTINE_S[index]
        share = _ease(elapsed_s / _CHANGE_S)
        angles = share * _pose_of(now, elapsed_s) + (1 - share) * _pose_of(before, before_s + elapsed_s)
        liveliness = share * (now != "idle") + (1 - share) * (before != "idle")

        joints_px = skeleton(angles, _HEADING_RAD) * (_PX_PER_M, -_PX_PER_M, _PX_PER_M)
        # Nobody moves an arm alone: the whole body sways a little, and the head nods and tilts.
        joints_px[:, 0] -= joints_px[:, 1] * 0.02 * liveliness * math.sin(3.1 * t_s)
        joints_px[:, :2] += _FEET_PX
        left, top, width, height = self._portraits[0].box
        chin_px = joints_px[NECK, :2] + (0, -5 + 2.5 * liveliness * math.sin(5.3 * t_s))
        tilt_rad = 0.08 * liveliness * math.sin(2.3 * t_s)
        return joints_px, placement((left + width / 2, top + height), chin_px, angle_rad=tilt_rad)


class DemoCamera(SimulatedCamera):
    """Films `DemoScene` at 480x360, with a gyro. Without `duration_s` it never ends."""

    format = "demo"

    def __init__(self, duration_s: float | None = None) -> None:
        self.scene = DemoScene()
        shake = Shake(25.0, seed=1, strength=_shake_strength)
        super().__init__(
            self.scene, WIDTH, HEIGHT, duration_s=duration_s, shake=shake, step_hz=120, name="demo"
        )

    def true_face(self, t_s: float) -> tuple[Floats, Floats]:
        """The face's box and landmarks in this camera's pixels."""
        return self.scene.face(t_s, self.view(t_s))


def open_demo(duration_s: float | None = None) -> DemoCamera:
    """The demo, the same every time and endless unless given a duration."""
    return DemoCamera(duration_s)


def _place_in_routine(t_s: float) -> tuple[int, float]:
    t_s %= _STARTS_S[-1]
    index = int(np.searchsorted(_STARTS_S, t_s, side="right")) - 1
    return index, float(t_s - _STARTS_S[index])


def _pose_of(label: str, elapsed_s: float) -> Floats:
    move = MOVES.get(label)
    return move.at(2 * math.pi * move.cycles_hz * elapsed_s) if move else pose()


def _ease(share: float) -> float:
    return (1 - math.cos(math.pi * min(share, 1.0))) / 2


def _shake_strength(t_s: Floats) -> Floats:
    starts_s, ends_s = np.transpose(SHAKES_S)
    within_s = t_s[:, None] % _STARTS_S[-1]
    ramp = np.minimum(within_s - starts_s, ends_s - within_s).max(axis=1).clip(0, 1)
    return np.asarray((1 - np.cos(np.pi * ramp)) / 2)


def _draw_room() -> Image:
    room = np.tile(np.linspace(0.46, 0.36, WIDTH, dtype=np.float32), (HEIGHT, 1))
    furniture = [
        ((0, 296), (WIDTH, HEIGHT), 0.28),  # floor
        ((0, 288), (WIDTH, 296), 0.55),
        ((28, 50), (118, 170), 0.26),  # window
        *(((x, y), (x + 37, y + 52), 0.8) for x in (34, 75) for y in (56, 112)),
        ((376, 70), (446, 122), 0.2),  # picture
        ((381, 75), (441, 117), 0.52),
        ((368, 216), (462, 304), 0.22),  # chest of drawers
        *(((374, y), (456, y + 22), 0.3) for y in (222, 249, 276)),
        ((52, 268), (84, 306), 0.2),  # flowerpot
    ]
    for corner, opposite, brightness in furniture:
        cv2.rectangle(room, corner, opposite, (brightness,), cv2.FILLED)
    cv2.fillPoly(room, [np.array([(381, 117), (402, 88), (416, 106), (426, 97), (441, 117)])], (0.3,))
    for angle_deg in (-40, -15, 12, 38):
        center = (68 + round(angle_deg * 0.55), 238 + abs(angle_deg) // 5)
        cv2.ellipse(room, center, (6, 32), angle_deg, 0, 360, (0.24,), cv2.FILLED)
    return np.asarray(cv2.GaussianBlur(room, (0, 0), 0.9), np.float32)
