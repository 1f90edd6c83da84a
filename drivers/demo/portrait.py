"""Draws faces. Lengths are in face heights, from the forehead (y = 0) to the chin (y = 1)."""

from dataclasses import dataclass

import numpy as np

from ..packets import Floats, Image

_LEFT, _TOP, _RIGHT, _BOTTOM = -0.6, -0.3, 0.6, 1.2


@dataclass(frozen=True, slots=True)
class Portrait:
    """A drawn head, its opacity, and where its face is."""

    image: Image
    alpha: Image
    box: tuple[float, float, float, float]
    """Left, top, width and height in pixels, from forehead to chin."""
    landmarks: Floats
    """[5, 2]: the eyes, the nose and the mouth's corners, image-left first."""


@dataclass(frozen=True, slots=True)
class Features:
    """What tells one face from another. Brightness runs from 0 to 1."""

    skin: float = 0.68
    hair: float = 0.1
    half_width: float = 0.375
    eye_x: float = 0.172
    eye_y: float = 0.39
    nose_y: float = 0.6
    mouth_x: float = 0.14
    mouth_y: float = 0.755
    brow: float = 0.024
    """Half a brow's thickness."""
    smile: float = 0.4
    hairline: float = 0.06
    parting: float = 0.15
    hair_length: float = 0.42
    turn: float = 0.0
    """How far the middle of the face is turned to the right."""
    light_x: float = -0.3


def random_portrait(rng: np.random.Generator, face_px: int = 112) -> Portrait:
    """A random head whose face is `face_px` pixels high. One in ten has closed eyes."""
    features = random_features(rng)
    return draw_portrait(features, face_px, eyes_open=rng.uniform(0.7, 1.1) if rng.random() < 0.9 else 0.0)


def random_features(rng: np.random.Generator) -> Features:
    """A random face's proportions and shades."""
    return Features(
        skin=rng.uniform(0.25, 0.85),
        hair=rng.uniform(0.03, 0.2) if rng.random() < 0.75 else rng.uniform(0.2, 0.7),
        half_width=rng.uniform(0.34, 0.41),
        eye_x=rng.uniform(0.158, 0.19),
        eye_y=rng.uniform(0.36, 0.42),
        nose_y=rng.uniform(0.57, 0.63),
        mouth_x=rng.uniform(0.115, 0.165),
        mouth_y=rng.uniform(0.73, 0.78),
        brow=rng.uniform(0.012, 0.03),
        smile=rng.uniform(-0.1, 1),
        hairline=rng.uniform(-0.05, 0.16),
        parting=rng.uniform(-0.3, 0.3),
        hair_length=rng.uniform(0.3, 0.5) if rng.random() < 0.6 else rng.uniform(0.5, 1.1),
        turn=rng.uniform(-0.09, 0.09),
        light_x=rng.uniform(-0.7, 0.7),
    )


def draw_portrait(features: Features, face_px: int, eyes_open: float = 1.0) -> Portrait:
    """A head whose face is `face_px` tall. The eyes are shut at 0 and open at 1."""
    easel = _Canvas(face_px)
    half_width, turn, y = features.half_width, features.turn, easel.y
    jaw = half_width * (1 - 0.16 * np.clip((y - 0.5) / 0.5, 0, 1) ** 2)
    head = easel.oval(0, 0.42, jaw, 0.59, squareness=2.4)
    ears = easel.oval(half_width, 0.5, 0.05, 0.11, x=abs(easel.x + turn / 3))
    mane = easel.oval(0, 0.36, half_width + 0.07, 0.6, squareness=2.5) * easel.edge(features.hair_length - y)
    # The middle of a turned face moves furthest, being nearest to the camera.
    x = easel.x - turn * np.clip(1 - (easel.x / half_width) ** 2, 0, 1)
    hair = features.hair * (1 + 0.25 * np.sin(55 * (x - features.parting) / (y + 0.9)))

    easel.paint(1.0, hair)
    easel.paint(ears, 0.75 * features.skin)
    easel.paint(head, features.skin * _lighting(features, x, y))
    _paint_eyes(easel, features, abs(x), eyes_open)
    _paint_nose_and_mouth(easel, features, abs(x))
    fringe = features.hairline + 0.5 * (x - features.parting) ** 2 + 0.3 * (x / half_width) ** 8
    easel.paint(easel.edge(np.minimum(fringe, 0.4) - y, softness=0.02), hair)

    landmarks = np.array(
        [
            (-features.eye_x, features.eye_y),
            (features.eye_x, features.eye_y),
            (0, features.nose_y),
            (-features.mouth_x, features.mouth_y),
            (features.mouth_x, features.mouth_y),
        ]
    )
    landmarks[:, 0] += turn * (1 - (landmarks[:, 0] / half_width) ** 2)
    return Portrait(
        easel.image.clip(0, 1),
        np.maximum(np.maximum(head, ears), mane).astype(np.float32),
        ((-half_width - _LEFT) * face_px, -_TOP * face_px, 2 * half_width * face_px, face_px),
        (landmarks - (_LEFT, _TOP)) * face_px,
    )


class _Canvas:
    """A picture, and masks with soft edges to paint through."""

    def __init__(self, face_px: int) -> None:
        self._pixel = 1 / face_px
        self.x: Floats = np.arange(_LEFT, _RIGHT, self._pixel, dtype=np.float32)[None, :]
        self.y: Floats = np.arange(_TOP, _BOTTOM, self._pixel, dtype=np.float32)[:, None]
        self.image = np.zeros((self.y.size, self.x.size), np.float32)

    def edge(self, inside: Floats, softness: float = 0.0) -> Floats:
        """A mask from the distance inside an outline."""
        return np.asarray(np.clip(0.5 + inside / (self._pixel + softness), 0, 1))

    def oval(
        self,
        at_x: float,
        at_y: float | Floats,
        half_width: float | Floats,
        half_height: float,
        *,
        x: Floats | None = None,
        squareness: float = 2.0,
    ) -> Floats:
        across = abs((self.x if x is None else x) - at_x) / half_width
        radius = (across**squareness + abs((self.y - at_y) / half_height) ** squareness) ** (1 / squareness)
        return self.edge((1 - radius) * np.minimum(half_width, half_height))

    def paint(self, mask: Floats | float, brightness: Floats | float) -> None:
        self.image += mask * (brightness - self.image)


def bump(x: Floats, y: Floats, at_x: float, at_y: float, width: float, height: float) -> Floats:
    """A Gaussian of height 1 at (`at_x`, `at_y`), which falls to 1/e at `width` and `height` from there."""
    return np.asarray(np.exp(-(((x - at_x) / width) ** 2)) * np.exp(-(((y - at_y) / height) ** 2)))


def _lighting(features: Features, x: Floats, y: Floats) -> Floats:
    """The face as a relief, lit from above and one side."""
    side = abs(x)
    sockets = bump(side, y, features.eye_x - 0.015, features.eye_y - 0.01, 0.11, 0.06)
    relief = (
        -0.2 * (side / features.half_width) ** 3
        - 0.14 * abs((y - 0.45) / 0.55) ** 3
        + 0.05 * bump(x, y, 0, features.nose_y - 0.1, 0.045, 0.12)
        + 0.06 * bump(x, y, 0, features.nose_y, 0.07, 0.045)
        + 0.02 * bump(side, y, 0.21, features.nose_y - 0.03, 0.1, 0.09)
        + 0.02 * bump(x, y, 0, features.mouth_y + 0.01, 0.13, 0.05)
        + 0.03 * bump(x, y, 0, 0.92, 0.11, 0.06)
        - 0.03 * sockets
    )
    down, across = np.gradient(relief, float(y[1, 0] - y[0, 0]))
    facing = (1 - features.light_x * across + 0.45 * down) / np.sqrt(1 + across**2 + down**2)
    return np.asarray((0.35 + 0.65 * facing.clip(0)) * (1 - 0.3 * sockets))


def _paint_eyes(easel: _Canvas, features: Features, side: Floats, eyes_open: float) -> None:
    eye_x, eye_y = features.eye_x, features.eye_y
    arch = eye_y - 0.1 + 2.2 * (side - eye_x - 0.02) ** 2
    easel.paint(0.85 * easel.oval(eye_x + 0.01, arch, 0.11, features.brow, x=side), min(features.hair, 0.2))
    opening = 0.03 * eyes_open + 1e-4
    easel.paint(
        easel.oval(eye_x, eye_y - 0.008 * eyes_open, 0.082, opening + 0.01, x=side), 0.2 * features.skin
    )
    eyeball = easel.oval(eye_x, eye_y, 0.07, opening, x=side) * min(1.0, 3 * eyes_open)
    easel.paint(eyeball, 0.15 + 0.7 * features.skin)
    easel.paint(eyeball * easel.oval(eye_x, eye_y - 0.004, 0.036, 0.036, x=side), 0.06)


def _paint_nose_and_mouth(easel: _Canvas, features: Features, side: Floats) -> None:
    skin, mouth_x = features.skin, features.mouth_x
    easel.paint(0.8 * bump(side, easel.y, 0.048, features.nose_y + 0.038, 0.032, 0.016), 0.2 * skin)
    easel.paint(0.3 * bump(side, easel.y, 0.092, features.nose_y + 0.012, 0.016, 0.035), 0.3 * skin)
    line = features.mouth_y + 0.03 * features.smile * (1 - (side / mouth_x) ** 2)
    easel.paint(easel.oval(0, line + 0.006, mouth_x, 0.042, x=side), 0.56 * skin)
    easel.paint(easel.oval(0, line, 1.06 * mouth_x, 0.012, x=side), 0.15 * skin)
    if features.smile > 0.6:
        easel.paint(easel.oval(0, line, 0.75 * mouth_x, 0.014, x=side), 0.2 + 0.8 * skin)
