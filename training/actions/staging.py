"""Sets a take in a scene: a body, a viewpoint and a background. Also scenes with no action in them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypeAlias

import cv2
import numpy as np

from evlive.drivers.demo.body import HIPS, Body, Physique, random_physique
from evlive.drivers.demo.body_moves import turned
from evlive.drivers.demo.portrait import draw_portrait, random_features
from evlive.drivers.errors import ModelError
from evlive.drivers.packets import Floats, Image
from evlive.drivers.simulator import Layer, Scene, placement

from ..tables import read_picture, read_table
from .skeletons import TAKE_HZ, Take, joints_at
from .variations import travels

Look: TypeAlias = Literal["distinct", "any", "silhouette"]
"""`distinct`: skin and clothes are each twice as bright, or as dark, as the median of what is behind them."""

_DISTINCT_CONTRAST = np.log(2)
_LONGEST_ACTION_S = 3.0
_STATURE_M = 1.72
_MELT_STEPS = 14
_PHOTOS = {
    "places": ("backgrounds.zip", "backgrounds.csv", {"scenes15"}),
    "things": ("backgrounds.zip", "backgrounds.csv", {"imagenet", "sign_digits"}),
    "faces": ("photos_lfw.zip", "labels.csv", {"lfw"}),
}


@dataclass(frozen=True, slots=True)
class Shot:
    """A scene, and the truth about it."""

    scene: Scene
    label: str
    kind: str
    effort: Floats
    """How much of the action happens in each step of `TAKE_HZ`; it sets the shot's length.

    It is exactly zero only while another action is under way, or the person is out of view.
    """
    joints_px: Floats | None = None
    """[steps, 20, 2] in the camera at rest."""

    @property
    def duration_s(self) -> float:
        return (len(self.effort) - 1) / TAKE_HZ

    @property
    def onset_s(self) -> float:
        return float(np.searchsorted(self.effort.cumsum(), 0.03 * self.effort.sum()) / TAKE_HZ)


class Photos:
    """One split's grey photos of one subject, from the data folder's zip files."""

    def __init__(self, data: Path, split: str, subject: str) -> None:
        archive, table, sources = _PHOTOS[subject]
        self._archive = data / "faces" / archive
        rows = read_table(data / "faces" / table, ("file", "source"), split)
        self._names = sorted({row["file"] for row in rows if row["source"] in sources})
        if not self._names:
            raise ModelError(f"{data / 'faces' / table} has no {split} row of {' or '.join(sorted(sources))}")

    def pick(self, rng: np.random.Generator, width: int, height: int) -> Image:
        name = self._names[rng.integers(len(self._names))]
        photo = read_picture(self._archive, name)[:, :: rng.choice([-1, 1])]
        return (cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA) / 255).astype(np.float32)


def backdrop(photos: Photos, rng: np.random.Generator, width: int, height: int) -> Layer:
    photo = photos.pick(rng, width, height)
    image = (photo.mean() + (photo - photo.mean()) * rng.uniform(0.4, 1)) * rng.uniform(0.6, 1)
    return Layer(image.astype(np.float32), nearness=rng.uniform(0.3, 0.8))


def stage(
    take: Take, behind: Layer, rng: np.random.Generator, look: Look = "distinct", after: Take | None = None
) -> Shot:
    """Someone performs the busiest seconds of the take, seen from a random side and distance."""
    height, width = behind.image.shape
    crossing = travels(take)
    yaw = rng.choice([-1, 1]) * rng.normal(np.pi / 2, 0.35) if crossing else rng.normal(0, np.radians(40))
    px_per_m = height * (rng.uniform(0.35, 0.65) if crossing else rng.uniform(0.42, 0.85)) / _STATURE_M
    distance_m, pitch = rng.uniform(3, 6) + 4 * crossing, np.radians(rng.uniform(-5, 20))

    joints, effort = _busiest_part(take.joints, rng)
    if after:
        joints = _joined(_busiest_part(after.joints, rng)[0], joints)
        effort = np.pad(effort, (len(joints) - len(effort), 0), constant_values=0)
    joints = turned(joints - np.average(joints[:, HIPS], 0, effort + 1e-9) * (1, 0, 1), yaw) - (0, 1.0, 0)
    cos, sin = np.cos(pitch), np.sin(pitch)
    joints = joints @ np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
    scale = px_per_m * distance_m / np.maximum(distance_m + joints[..., 2:], distance_m / 2)
    joints_px = joints * scale * (1, -1, 1)
    slack_px = np.maximum((width / 2 - 0.9 * px_per_m, height / 2 - 1.05 * px_per_m), 0.03 * height)
    joints_px[..., :2] += (width / 2, height / 2) + slack_px * rng.uniform(-1, 1, 2)
    effort = effort * (abs(joints_px[:, HIPS, 0] - width / 2) < width / 2)

    columns, rows = (joints_px[..., :2].reshape(-1, 2).clip(0, (width - 1, height - 1))).astype(int).T
    body = Body(_dressed(look, float(np.median(behind.image[rows, columns])), rng))

    def scene(t_s: float) -> list[Layer]:
        step = min(int(t_s * TAKE_HZ), len(joints_px) - 2)
        now = joints_px[step] + (t_s * TAKE_HZ - step) * (joints_px[step + 1] - joints_px[step])
        return [behind, body.draw(now, float(scale[step, HIPS, 0]))]

    return Shot(scene, take.label, take.kind, effort, joints_px[..., :2])


def _dressed(look: Look, behind: float, rng: np.random.Generator) -> Physique:
    physique = random_physique(rng)
    if look == "silhouette":
        shade = 0.02 if behind > rng.uniform(0.15, 0.4) else 0.95
        return replace(
            physique, pattern=0, shading=0, skin=shade, hair=shade, top=shade, trousers=shade, shoes=shade
        )
    if look == "any":
        return physique
    tones = np.exp(np.linspace(np.log(0.04), np.log(0.95), 60))
    tones = tones[abs(np.log(tones * (1 - physique.shading / 4) / (behind + 1e-3))) > _DISTINCT_CONTRAST]
    skin, top, trousers = rng.choice(tones[tones > 0.07]), *rng.choice(tones, 2)
    return replace(physique, skin=skin, top=top, trousers=trousers)


def empty(behind: Layer, duration_s: float) -> Shot:
    return Shot(lambda t_s: [behind], "idle", "empty", np.ones(round(duration_s * TAKE_HZ) + 1))


def distraction(behind: Layer, things: Photos, faces: Photos, rng: np.random.Generator) -> Shot:
    """Movement that is no one's action: a close-up face, things that drift and swing, or a moving view."""
    height, width = behind.image.shape
    kind = rng.choice(["face", "talk", "talk", "things", "view"])
    if kind == "talk":
        talker = _talker((width, height), rng)
        return Shot(lambda t_s: [behind, talker(t_s)], "other", kind, np.ones(3 * TAKE_HZ))
    if kind == "face":
        side = round(height * rng.uniform(0.5, 1.6))
        pictures = [(faces.pick(rng, side, side), _oval(side, side))]
    elif kind == "things":
        sizes = (height * np.exp(rng.uniform(-2.5, -0.5, (rng.integers(1, 5), 2)))).astype(int)
        pictures = [(things.pick(rng, *size), _oval(*size)) for size in sizes.tolist()]
    else:
        pictures = [(things.pick(rng, 2 * width, 2 * height), _oval(2 * width, 2 * height))]
    movers = [_mover(image, alpha, (width, height), rng) for image, alpha in pictures]
    return Shot(lambda t_s: [behind, *(at(t_s) for at in movers)], "other", kind, np.ones(3 * TAKE_HZ))


def _talker(size: tuple[int, int], rng: np.random.Generator) -> Callable[[float], Layer]:
    """A face that blinks and talks, and whose head may keep quite still."""
    features, face_px = random_features(rng), round(size[1] * rng.uniform(0.3, 1.0))
    speaking = replace(features, mouth_y=features.mouth_y + rng.uniform(0.01, 0.06), smile=rng.random())
    rest, talk = draw_portrait(features, face_px), draw_portrait(speaking, face_px).image
    blink = draw_portrait(replace(features, eye_y=features.eye_y + 0.01), face_px, eyes_open=0.0).image
    head = _mover(rest.image, rest.alpha, size, rng)
    pace, talk_rad_s, (first_s, period_s) = rng.random() ** 3, rng.uniform(-8, 20), rng.uniform(0.4, 2, 2)

    def at(t_s: float) -> Layer:
        shut = max(0.0, 1 - abs((t_s + first_s) % period_s - 0.15) / 0.15)
        open_wide = max(0.0, math.sin(max(0.0, talk_rad_s) * t_s))
        image = rest.image + shut * (blink - rest.image) + open_wide * (talk - rest.image)
        return replace(head(pace * t_s), image=image.astype(np.float32))

    return at


def _mover(
    image: Image, alpha: Image, size: tuple[int, int], rng: np.random.Generator
) -> Callable[[float], Layer]:
    home = np.array(size) * rng.uniform(0.3, 0.7, 2)
    rad_s, phase = 2 * np.pi * np.exp(rng.uniform(-2.3, 0.7, (2, 4))), rng.uniform(0, 7, (2, 4))
    reach = (
        np.exp(rng.uniform(-2.5, 0, (2, 4))) * (0.4 * size[1], 0.25 * size[1], 0.15, 0.5) / (1 + rad_s / 2)
    )
    middle = np.array(image.shape[::-1]) / 2

    def at(t_s: float) -> Layer:
        x, y, zoom, angle = (reach * np.sin(rad_s * t_s + phase)).sum(axis=0)
        return Layer(image, placement(middle, np.add(home, (x, y)), 1 + zoom, angle), alpha)

    return at


def _oval(width: int, height: int) -> Image:
    radius = np.hypot(*np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height)))
    return np.asarray(np.clip((1 - radius) * min(width, height) / 2, 0, 1), np.float32)


def _busiest_part(joints: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The action with a little of what comes before and after, and the effort in each step."""
    effort = _effort(joints)
    done = np.concatenate([[0], effort.cumsum()])
    length = min(len(joints), round(_LONGEST_ACTION_S * TAKE_HZ))
    first = int((done[length:] - done[:-length]).argmax())
    start, end = np.searchsorted(done, np.interp([0.01, 0.99], [0, 1], done[[first, first + length]]))
    start_s, end_s = (
        max(first, start) / TAKE_HZ - rng.uniform(0.2, 0.7),
        min(first + length, end) / TAKE_HZ + 0.6,
    )
    joints = joints_at(joints, np.arange(start_s, max(end_s, start_s + 2.2), 1 / TAKE_HZ))
    return joints, _effort(joints)


def _joined(first: Floats, second: Floats) -> Floats:
    """A second from the middle of one movement, which then melts into another."""
    first = first[len(first) // 2 - TAKE_HZ + 6 :][: TAKE_HZ + _MELT_STEPS]
    first = first + (second[0, HIPS] - first[TAKE_HZ, HIPS]) * (1, 0, 1)
    share = np.linspace(0, 1, _MELT_STEPS)[:, None, None]
    melting = (1 - share) * first[TAKE_HZ:] + share * second[:_MELT_STEPS]
    return np.concatenate([first[:TAKE_HZ], melting, second[_MELT_STEPS:]])


def _effort(joints: Floats) -> Floats:
    speed_m_s = np.linalg.norm(np.gradient(joints, axis=0), axis=2) * TAKE_HZ
    return np.asarray((np.maximum(speed_m_s - 0.1, 0) ** 1.5).sum(axis=1) + 1e-9)
