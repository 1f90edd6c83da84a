"""Simulated clips with known faces. A seed fixes everything about one."""

import math
from dataclasses import dataclass

import numpy as np

from evlive.drivers.demo.portrait import random_portrait
from evlive.drivers.simulator import (
    SHAKE_TIERS_DEG_S,
    Layer,
    Pixels,
    Shake,
    SimulatedCamera,
    flicker,
    placement,
)
from evlive.drivers.simulator.layers import Scene, project
from evlive.models.faces.geometry import box_of, face_points
from evlive.models.tracking.boxes import share_inside

from .choreography import Choreography
from .corpus import Corpus, Photo
from .frame_scene import FrameScene
from .labels import Clip, Label
from .props import clutter, ornament
from .puppet import Puppet, rescale
from .stage import MIN_SHARE_IN_VIEW, Actor, Stage, backdrop

_MODEL_LABEL_WEIGHT = 0.3


@dataclass(frozen=True, slots=True)
class Conditions:
    """What clips are drawn from. The defaults define the test set: changing one changes every figure."""

    width: int = 480
    height: int = 360
    duration_s: float = 1.2
    step_hz: float = 240.0
    face_count_odds: tuple[float, ...] = (0.1, 0.4, 0.25, 0.15, 0.1)
    face_px: tuple[float, float] = (32.0, 340.0)
    threshold: tuple[float, float] = (0.1, 0.35)
    noise_hz: tuple[float, float] = (0.03, 1.0)
    shake_tier: str | None = None
    low_light: bool = False
    flicker_depth: float = 0.0
    profile_share: float = 0.0
    """Full profiles, on top of those that the photos hold anyway."""
    drawn_share: float = 0.0
    traveller_share: float = 0.0
    """People who walk in or out."""
    side_lit_share: float = 0.0
    small_props: int = 0


def photo_clip(corpus: Corpus, conditions: Conditions, seed: int) -> Clip:
    return film(set_stage(corpus, conditions, seed), conditions, seed)


def set_stage(corpus: Corpus, conditions: Conditions, seed: int) -> Stage:
    rng = np.random.default_rng([seed, 0])
    duration_s = conditions.duration_s
    drift = Choreography(rng, duration_s) if rng.random() < 0.5 else None
    stage = Stage(conditions.width, conditions.height, backdrop(corpus, conditions.width, rng), drift)
    faces = rng.choice(len(conditions.face_count_odds), p=conditions.face_count_odds)
    smallest_px, largest_px = conditions.face_px
    largest_px = max(smallest_px, largest_px / max(1, faces) ** 0.75)
    for is_face in rng.permutation(
        [True] * faces + [False] * rng.integers(0 if faces else 2, 4 if faces < 3 else 2)
    ):
        size_px = log_uniform(rng, smallest_px, largest_px if is_face else max(smallest_px, largest_px / 2))
        puppet = _cast_face(corpus, conditions, size_px, rng) if is_face else clutter(corpus, size_px, rng)
        # Someone who fills the frame has no room to move far.
        choreography = Choreography(rng, duration_s, reach=min(1.0, 0.25 * conditions.height / size_px))
        if rng.random() < conditions.traveller_share:
            velocity = np.array([rng.choice([-1, 1]) * log_uniform(rng, 1.5, 16), rng.normal(0, 0.7)])
            choreography.travel(rng.uniform(0.2, 0.7) * duration_s, velocity, arriving=rng.random() < 0.4)
        stage.actors.append(
            Actor(puppet, choreography, stage.free_place(size_px, rng), size_px, bool(is_face))
        )
    _add_extras(stage, corpus, conditions, np.random.default_rng([seed, 3]))
    return stage


def film(stage: Stage, conditions: Conditions, seed: int) -> Clip:
    camera = _camera(stage, conditions, seed)
    return Clip(camera, lambda t_us: stage.labels(t_us / 1e6, camera.view(t_us / 1e6)))


def video_clip(corpus: Corpus, name: str, seed: int, conditions: Conditions | None = None) -> Clip:
    """A whole video from a still camera or, given `conditions`, a random part at a random scale."""
    video, rng = corpus.video(name), np.random.default_rng([seed, 0])
    count, height, width = video.frames.shape
    first, scale, drift = 0, 1.0, None
    if conditions:
        first = int(rng.integers(max(1, count - conditions.duration_s * video.frame_hz)))
        scale = conditions.width / width * rng.uniform(0.9, 1.8)
        drift = Choreography(rng, conditions.duration_s) if rng.random() < 0.4 else None
    conditions = conditions or Conditions(width, height, (count - 1) / video.frame_hz, video.frame_hz)
    frames = FrameScene(
        (rescale(frame / np.float32(255), scale) for frame in video.frames[first:]), video.frame_hz
    )
    middle = np.array([conditions.width, conditions.height]) / 2
    anchor = np.array([width, height]) / 2 * scale

    def place(t_s: float) -> np.ndarray:
        return placement(anchor, middle + (20 * drift.at(t_s).offset if drift else 0))

    camera = _camera(lambda t_s: [Layer(layer.image, place(t_s)) for layer in frames(t_s)], conditions, seed)

    def labels_at(t_us: int) -> list[Label]:
        t_s = t_us / 1e6
        homography = camera.view(t_s) @ place(t_s) @ placement((-0.5, -0.5), (-0.5, -0.5), scale)
        labels = []
        for points in video.points[min(count - 1, first + round(t_s * video.frame_hz))]:
            points = project(homography, points)
            in_view = share_inside(box_of(points), (0, 0, conditions.width, conditions.height))
            labels.append(Label(points, _MODEL_LABEL_WEIGHT, ignored=in_view < MIN_SHARE_IN_VIEW))
        return labels

    return Clip(camera, labels_at)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _add_extras(stage: Stage, corpus: Corpus, conditions: Conditions, rng: np.random.Generator) -> None:
    for actor in stage.actors:
        if rng.random() < conditions.side_lit_share:
            across = (np.arange(actor.puppet.image.shape[1]) - actor.puppet.center[0]) / actor.size_px
            shade = rng.uniform(-0.6, 0.6) * np.tanh((across + rng.normal(0, 0.1)) / rng.uniform(0.05, 0.4))
            actor.puppet.image = (actor.puppet.image * (1 + shade) / (1 + shade.max())).astype(np.float32)
    for _ in range(rng.integers(conditions.small_props + 1)):
        size_px = log_uniform(rng, 20, 70)
        puppet = (ornament if rng.random() < 0.6 else clutter)(corpus, size_px, rng)
        choreography = Choreography(rng, conditions.duration_s)
        stage.actors.insert(
            0, Actor(puppet, choreography, stage.free_place(size_px, rng), size_px, is_face=False)
        )


def _cast_face(corpus: Corpus, conditions: Conditions, size_px: float, rng: np.random.Generator) -> Puppet:
    if rng.random() < conditions.drawn_share:
        drawn = random_portrait(rng)
        return Puppet(
            Photo(drawn.image, face_points(drawn.box, drawn.landmarks), []), size_px, rng, drawn.alpha
        )
    puppet = Puppet(corpus.photo(rng, profile=rng.random() < conditions.profile_share), size_px, rng)
    # Photos are gamma-encoded, and lit more kindly than most rooms.
    puppet.image = np.asarray(rng.uniform(0.6, 1) * puppet.image ** rng.uniform(0.9, 1.6), np.float32)
    return puppet


def _camera(scene: Scene, conditions: Conditions, seed: int) -> SimulatedCamera:
    rng = np.random.default_rng([seed, 1])
    pixels = Pixels(
        threshold=log_uniform(rng, *conditions.threshold),
        off_ratio=log_uniform(rng, 0.7, 1.4),
        threshold_spread=rng.uniform(0.05, 0.3),
        noise_hz=log_uniform(rng, *conditions.noise_hz),
        darkness=float(conditions.low_light),
        dark_noise_hz=rng.uniform(1, 5),
        hot_pixels=int(rng.integers(8)),
    )
    tier = conditions.shake_tier
    return SimulatedCamera(
        scene,
        conditions.width,
        conditions.height,
        duration_s=conditions.duration_s,
        pixels=pixels,
        shake=Shake(rng.uniform(*SHAKE_TIERS_DEG_S[tier]), seed) if tier else None,
        light=flicker(conditions.flicker_depth) if conditions.flicker_depth else None,
        step_hz=conditions.step_hz,
        seed=seed,
    )
